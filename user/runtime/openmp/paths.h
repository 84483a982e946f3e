/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds the steps of one function that lie on a loop, or on a way from its entry to its return. */
#pragma once

#include "runtime/openmp/machine_code.h"

/* Whether control may go through @step. For a jump out of the function: whether that returns. */
typedef bool step_test(void *context, const struct code_step *step);

/*
 * Each sets the flags in @found, which has one for each of @steps, of the steps on such a path.
 * They return false if there is none. A path has only steps that pass @test.
 */
bool loops_find(const GArray *steps, u32 through, step_test *test, void *context, bool *found);
bool returns_find(const GArray *steps, step_test *test, void *context, bool *found);
