/* SPDX-License-Identifier: GPL-2.0-only */
/* Makes names safe to print, interns them, and matches typed words against a list of choices. */
#pragma once

#include "base/types.h"

/*
 * A copy of @name that is safe on a terminal and in a line-based format: valid UTF-8, with control,
 * line-breaking and direction-changing characters spelled as escapes such as \x1b.
 */
char *text_printable(const char *name);

/* Edits between two words, ignoring ASCII case; swapping two neighbours is one edit. */
size_t text_distance(const char *a, const char *b);

/* Whether @typed could be a typo for a word that is @distance edits away. */
bool text_is_near(const char *typed, size_t distance);

/*
 * The index of @typed among the NULL-terminated @names, ignoring ASCII case and surrounding space.
 * Otherwise -1, with a usage error that calls it an unknown @what and lists the names.
 */
int text_choose(const char *typed, const char *const *names, const char *what, GError **error);

/* Frees @text, and returns an equal string that lives as long as @storage. */
const char *text_intern(GStringChunk *storage, char *text);
