/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "base/types.h"

#define INI_MAX_SIZE (64 * KIB)

/* Its strings are UTF-8, without comments, outer quotes or runs of space. */
struct ini_entry {
	char *section;
	char *key;
	GString *value;
	u32 line;
};

/*
 * The entries of an INI file as editors save it: UTF-8, or UTF-16 with its mark; any line ends.
 * NULL with an error that starts with "@origin:LINE: ".
 */
GArray *ini_text_parse(const char *origin, const void *bytes, size_t size, GError **error);
