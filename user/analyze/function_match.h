/* SPDX-License-Identifier: GPL-2.0-only */
/* Matches the names of functions against what a user has typed, or against tables of patterns. */
#pragma once

#include "analyze/frames.h"

/* How a typed name may match a function's name, strictest first. */
enum name_match {
	MATCH_SAME,
	MATCH_STEM,	  /* without the parameters */
	MATCH_INNER_STEM, /* without the parameters and the scope */
	MATCH_GLOB,
	MATCH_ANY_CASE,
	MATCH_COUNT,
};

bool function_name_matches(enum name_match strictness, const char *typed, const char *name);

/*
 * @typed is [MODULE:]NAME, where a C++ name may lack its parameters and scope, and * and ? are
 * wildcards. "NAME [FILE]" picks one of several functions of one name. The closest kind of match
 * that finds anything wins.
 * Returns whether each frame matches, or NULL with an error that offers a near name.
 */
bool *function_match(const struct frames *frames, const char *typed, GError **error);

struct name_rule {
	u32 value;
	const char *patterns; /* shell patterns between spaces; NULL in a table's last rule */
};

/* The value of the first rule that matches @name, or else of the table's last rule. */
u32 name_rules_apply(const struct name_rule *rule, const char *name);
