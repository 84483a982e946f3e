/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "base/types.h"

enum platform {
	PLATFORM_METAL, /* as far as can be told */
	PLATFORM_VIRTUAL,
	PLATFORM_EMULATED,
};

enum platform platform_detect(void);

/* A small file of /proc or /sys without the space around it, or NULL. */
char *platform_read(const char *path);
