/* SPDX-License-Identifier: GPL-2.0-only */
/* Copies a sample's stack, so that it outlives the ring that it came in. */
#pragma once

#include "base/buffer.h"
#include "capture/sample.h"

/* Zero it to start, and end it with its storage. */
struct stack_copy {
	struct sample_stack stack;
	struct buffer storage;
};

/* Replaces what @copy held. */
const struct sample_stack *stack_copy_set(struct stack_copy *copy, const struct sample_stack *from);
