/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "base/types.h"

/*
 * Where @path is for a process whose root is @root: neither an absolute link nor ".." leads out.
 * NULL if the links form a loop.
 */
char *sysroot_resolve(const char *root, const char *path);
