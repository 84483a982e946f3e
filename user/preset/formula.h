/* SPDX-License-Identifier: GPL-2.0-only */
/* Parses and evaluates the formulas of metrics: + - * /, parentheses, min(a, b) and max(a, b). */
#pragma once

#include "base/types.h"

#define FORMULA_MAX_LENGTH 4096
#define FORMULA_MAX_DEPTH 32

struct formula {
	char *text;
	GPtrArray *names; /* in the order of the text, once for each use */
	GArray *steps;
};

/* Tells the name "branch-misses" from the subtraction "issued-retired". */
struct formula_names {
	bool (*knows)(const void *context, const char *name);
	const void *context;
};

/* @known may be NULL. A name of any characters but '}' can be written in braces. */
struct formula *formula_parse(const char *text, const struct formula_names *known, GError **error);
void formula_free(struct formula *formula);

typedef struct formula Formula;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Formula, formula_free)

/* @values has a value for each of @formula->names. NaN after a division by zero. */
double formula_evaluate(const struct formula *formula, const double *values);
/* The text with each name replaced by its member of @texts. */
char *formula_substitute(const struct formula *formula, char *const *texts);
