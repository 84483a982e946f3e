/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include "base/types.h"

static inline void fd_close(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

/* `auto_close int fd = ...` closes at the end of the scope; g_steal_fd() keeps it open. */
#define auto_close __attribute__((cleanup(fd_close)))

/*
 * Opens a regular file for reading and fills @status, which may be NULL. A pipe or a device is
 * never opened, so a path from outside can neither block nor trigger a driver. Returns -1 with
 * errno set: EISDIR for a directory, ENODEV for anything else that is not a regular file.
 */
int file_open_regular(const char *path, struct stat *status);

/* False if the file ends or fails before @size bytes. */
bool file_read_at(int fd, void *bytes, size_t size, u64 offset);
