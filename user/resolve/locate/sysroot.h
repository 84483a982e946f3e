/* SPDX-License-Identifier: GPL-2.0-only */
/* Resolves a path as a process would whose root is another directory. */
#pragma once

#include "base/types.h"

/* Neither an absolute link nor ".." leads out of @root. NULL if the links form a loop. */
char *sysroot_resolve(const char *root, const char *path);
