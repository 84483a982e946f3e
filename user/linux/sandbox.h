/* SPDX-License-Identifier: GPL-2.0-only */
/* Takes from a process every right but to compute, and to use the descriptors that it is given. */
#pragma once

#include <sys/stat.h>

#include "base/types.h"

/*
 * For a process of one thread, which then dies with its parent and may allocate @memory_size more
 * bytes. False if it could give up neither root's user ID nor its system calls.
 */
bool sandbox_enter(u64 memory_size);
/* The C library's fstat() uses a system call that also takes paths, and so is refused. */
bool sandbox_fstat(int fd, struct stat *status);
