/* SPDX-License-Identifier: GPL-2.0-only */
/* Loads an analysis by name from those that are built in, or else from a file. */
#pragma once

#include "preset/preset.h"

struct builtin_preset {
	const char *name;
	const char *text;
};

/* Ends with an entry that has no name. */
extern const struct builtin_preset builtin_presets[];

GStrv builtin_preset_names(void);
/* The built-in analysis of that name, or else the file. @text, if not NULL, gets its bytes. */
struct preset *preset_load(const char *typed, GBytes **text, GError **error);
