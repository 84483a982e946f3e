/* SPDX-License-Identifier: GPL-2.0-only */
/* Compares what a user has typed with the name of a function, of whatever language. */
#pragma once

#include "base/types.h"

/* How a typed name may match a function's name, strictest first. */
enum name_match {
	MATCH_SAME,
	MATCH_STEM,	  /* without the parameters */
	MATCH_INNER_STEM, /* and without outer scopes, or what a JIT's log puts around the name */
	MATCH_PLAIN,	  /* and with any separators, and without the arguments of templates */
	MATCH_GLOB,
	MATCH_ANY_CASE, /* as MATCH_PLAIN */
	MATCH_COUNT,
};

bool function_name_matches(enum name_match strictness, const char *typed, const char *name);

#define NEAREST_COUNT 3

/* Set @typed, zero the rest, and offer every name. The names must outlive it. */
struct nearest_names {
	const char *typed;
	struct near_name {
		const char *name;
		size_t distance;
		bool is_near;
	} best[NEAREST_COUNT];
};

void nearest_names_offer(struct nearest_names *nearest, const char *name);

/* Whether the user may have meant one of them. */
static inline bool nearest_names_are_near(const struct nearest_names *nearest)
{
	return nearest->best[0].is_near;
}

/* "'a'? Or else 'b' or 'c'?" if any is near, and otherwise "'a', 'b' or 'c'". NULL without any. */
char *nearest_names_list(const struct nearest_names *nearest);
