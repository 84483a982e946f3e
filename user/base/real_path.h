/* SPDX-License-Identifier: GPL-2.0-only */
/* Tells where an open file really lies, whatever links and ".." have led to it. */
#pragma once

#include "base/types.h"

/* NULL if /proc does not tell. */
char *real_path_of(int fd);
/* Whether @real_path is the file @top, or lies below that directory. */
bool real_path_is_within(const char *real_path, const char *top);
/*
 * Whether the file is part of the project that the user works in: below the current directory, and
 * not hidden. The home directory and those above it are no project.
 */
bool real_path_is_in_project(const char *real_path);
