/* SPDX-License-Identifier: GPL-2.0-only */
/* Matches the names of functions against what a user has typed, or against tables of patterns. */
#pragma once

#include "analyze/frames.h"

/*
 * @typed is [MODULE:]NAME, where a name may lack its parameters and scope, and * and ? are
 * wildcards. "NAME [FILE]" picks one of several functions of one name. The closest kind of match
 * that finds anything wins.
 * Returns whether each frame matches, or NULL with an error that offers the nearest names.
 */
bool *function_match(const struct frames *frames, const char *typed, GError **error);

struct name_rule {
	u32 value;
	const char *patterns; /* shell patterns between spaces; NULL in a table's last rule */
};

/* The value of the first rule that matches @name, or else of the table's last rule. */
u32 name_rules_apply(const struct name_rule *rule, const char *name);
