/* SPDX-License-Identifier: GPL-2.0-only */
/* A comparison of two captures as text, whose opening and closing the HTML page reuses. */
#pragma once

#include "analyze/diff/diff.h"
#include "output/printer.h"

/* The items that open the text, and those that close it by saying how noise was judged. */
void diff_subject_print(const struct printer *out, const struct diff *diff);
void diff_method_print(const struct printer *out, const struct diff *diff);

/* "+12.5 ms (+20.1%; 95% interval +9.10 ms to +15.9 ms)" */
char *change_describe(const struct diff *diff, const struct change *change);
