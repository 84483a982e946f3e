/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads and writes as much of the ustar format as archives use: plain files, stored as they are. */
#pragma once

#include "base/types.h"

#define TAR_BLOCK_SIZE ((size_t)512)

struct tar_member {
	char name[258];
	u64 offset; /* of its contents */
	u64 size;
};

/* Steps to the next member, whose size is not checked against the file's. Zero @member to start. */
bool tar_next(int fd, struct tar_member *member);

/* Each fails with errno set. @name has at most 99 bytes after its last slash, and 155 before. */
bool tar_append(int fd, const char *name, GBytes *contents);
bool tar_finish(int fd);
