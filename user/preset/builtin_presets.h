/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "preset/preset.h"

/* An analysis that is built in. */
struct shelf_item {
	const char *name;
	const char *text;
};

/* Ends with a nameless one. */
extern const struct shelf_item shelf[];

GStrv shelf_names(void);
/* The built-in analysis of that name, or else the file. @text, if not NULL, gets its bytes. */
struct recipe *shelf_load(const char *typed, GBytes **text, GError **error);
