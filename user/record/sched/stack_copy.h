/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "base/buffer.h"
#include "capture/sample.h"

/* A stack that outlives its ring. Zero it to start, and end it with its storage. */
struct stack_copy {
	struct sample_stack stack;
	struct buffer storage;
};

/* Replaces what @copy held. */
const struct sample_stack *stack_copy_set(struct stack_copy *copy, const struct sample_stack *from);
