/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Keeps every blip command away from a file that a running recording writes. The recording holds a
 * lock on it, which the kernel drops however the process ends.
 */
#pragma once

#include <errno.h>

#include "base/types.h"

/* The errno of a file that a running recording writes. */
#define ERECORDING EALREADY

/* Each function here returns false with errno set. */

/* Marks the file as being recorded, until the process closes any descriptor of it. */
bool running_file_mark(int fd);
/* True unless another process is recording into the file. */
bool running_file_check(int fd);
bool running_file_check_at(int dir_fd, const char *name);

/* Renames within a directory, unless a recording is writing @from. @to is a spare name. */
bool name_vacate(int dir_fd, const char *from, const char *to);
/* Renames over @to, unless a recording is writing @to. @from is the caller's own file. */
bool name_replace(int dir_fd, const char *from, const char *to);
/* Renames, unless @to exists: EEXIST. */
bool name_take(int dir_fd, const char *from, const char *to);
