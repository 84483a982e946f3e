/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Finds the instructions in which an OpenMP library spins. They are those of a loop that pauses or
 * yields, and can go round without doing anything: without an atomic update, a system call or a
 * task. Functions that only serve such loops belong to them, as far as they do nothing either.
 */
#pragma once

#include "runtime/openmp/routines.h"

/* Sets @spins, @has_loop, @seeks_task and @is_helper of the routines. */
void spin_loops_find(struct routines *routines);

/* Whether the instruction at @addr of @routine spins. */
bool routine_spins_at(const struct routine *routine, u64 addr);
/* Whether all that @step calls is spinning too, so that its return address tells as much. */
bool step_callee_spins(const struct routines *routines, const struct code_step *step);
