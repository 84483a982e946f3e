/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads the keys and values of an INI file, in the form that docs/analyses.md describes. */
#pragma once

#include "base/types.h"

/* Its strings are UTF-8, without comments, outer quotes or runs of space. */
struct ini_entry {
	const char *section;
	const char *key;
	const char *value;
	u32 line;
};

typedef bool ini_entry_taker(void *context, const struct ini_entry *entry, GError **error);

/* @size is above 0. Stops at the first error, which it starts with "@origin:LINE: ". */
bool ini_text_parse(const char *origin, const char *bytes, size_t size, ini_entry_taker *take,
		    void *context, GError **error);
