/* SPDX-License-Identifier: GPL-2.0-only */
/* Tells a capture that was recorded into a file from one that was copied or sent there. */
#pragma once

#include "capture/types/record.h"

/* The @inode_hash for the setup record of a capture written to @fd; 0 if that is no file. */
u64 inode_hash_of(int fd);
/* Whether @setup, read from @path or with "-" from standard input, was recorded into that file. */
bool inode_hash_matches(const struct record_setup *setup, const char *path);
