/* SPDX-License-Identifier: GPL-2.0-only */
/* Cuts from a sample's stack what was copied from above its first frame. */
#pragma once

#include "capture/types/sample.h"

/*
 * perf copies until a page is missing, and follows any number that is in the frame pointer: past
 * the stack's top, into the environment or whatever lies there. Shortens @stack, whose extents are
 * @extents, and marks it as whole if its top is inside. Only the copy has to be there still,
 * but with @is_live, for samples that are being taken, a little of the process's code may be read.
 */
void stack_top_trim(const struct sample *sample, struct sample_stack *stack,
		    struct stack_extent *extents, bool is_live);
