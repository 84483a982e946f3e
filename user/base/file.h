/* SPDX-License-Identifier: GPL-2.0-only */
/* Opens, reads and writes files, without blocking on a special file or missing a shortage. */
#pragma once

#include <stdio.h>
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

static inline bool file_is_same(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/*
 * Opens a regular file for reading and fills @status, which may be NULL. A pipe, a device or a file
 * of /proc or /sys is never opened, so a path from outside can neither block nor trigger a driver.
 * Returns -1 with errno set: EISDIR for a directory, ENODEV for the other kinds.
 */
int file_open_regular(const char *path, struct stat *status);
/* @flags is 0 or O_NOFOLLOW. */
int file_open_regular_at(int dir_fd, const char *path, int flags, struct stat *status);

/*
 * For paths of blip's own choice, such as those in /proc and /sys. Each fails with errno set, and
 * takes note of a shortage (see shortage.h). @contents end with a NUL, and @size may be NULL.
 */
bool file_read_whole(const char *path, char **contents, size_t *size);
FILE *file_open_stream(const char *path);
GDir *directory_open(const char *path);

/* The stranger who owns the file, or 0; the user nobody if all may write to it. */
u32 file_claimant(const struct stat *status);
/* Whether @uid could reach and read the file, without the help of any group. */
bool file_is_open_to(int fd, uid_t uid);

/* False if the file ends or fails before @size bytes. */
bool file_read_at(int fd, void *bytes, size_t size, u64 offset);

/* False with errno set. */
bool fd_write_whole(int fd, const void *bytes, size_t size);
