/* SPDX-License-Identifier: GPL-2.0-only */
/* Takes from a sample's stack what was copied from above its first frame. */
#pragma once

#include "capture/sample.h"
#include "linux/stack/root_code.h"

/* Zero it to start, and set @codes.may_read for samples that are being taken. */
struct stack_tops {
	struct root_codes codes;
};

/*
 * perf copies until a page is missing, and follows any number that is in the frame pointer: past
 * the stack's top, into the environment or whatever lies there. Shortens @stack, whose extents are
 * @extents, and marks it as whole if its top is inside. Only the copy has to be there still.
 */
void stack_top_trim(struct stack_tops *tops, const struct sample *sample,
		    struct sample_stack *stack, struct stack_extent *extents);
