/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "analyze/frames.h"

/* How a typed name may stand for a function's, from the closest on. */
enum name_reading {
	READ_AS_SAME,
	READ_AS_STEM,
	READ_AS_INNER_STEM,
	READ_AS_GLOB,
	READ_IN_ANY_CASE,
	READING_COUNT,
};

bool function_name_matches(enum name_reading reading, const char *typed, const char *name);

/*
 * Finds the functions that a user means by @typed: [MODULE:]NAME, where a C++ name may lack its
 * parameters and scope, and * and ? are wildcards. "NAME [FILE]" picks one of several twins.
 * The closest reading that matches anything wins.
 * Returns whether each frame matches, or NULL with an error that offers a near name.
 */
bool *function_match(const struct frames *frames, const char *typed, GError **error);
