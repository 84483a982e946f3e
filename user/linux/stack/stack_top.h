/* SPDX-License-Identifier: GPL-2.0-only */
/* Cuts from a sample's stack what was copied from above its first frame. */
#pragma once

#include "capture/types/sample.h"

/*
 * perf copies until a page is missing, and follows any number that is in the frame pointer: past
 * the stack's top, into the environment or whatever lies there. Shortens @stack, whose extents are
 * @extents, and marks it as whole if its top is inside. It needs only the copy; but with @is_live,
 * while recording, it may also read a little of the process's code.
 */
void stack_top_trim(const struct sample *sample, struct sample_stack *stack,
		    struct stack_extent *extents, bool is_live);
/* The same while recording, for one extent beside which a chain is of use only if it is partial. */
void stack_top_trim_snapshot(const struct sample *sample, struct sample_stack *stack,
			     struct stack_extent *extent);
