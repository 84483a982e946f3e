/* SPDX-License-Identifier: GPL-2.0-only */
/* What the module's walk fetches with a sample of a runtime whose tasks have stacks of
 * their own. */
#pragma once

#include "capture/types/sample.h"

/*
 * A flag in the tag of a walk that appends: a struct saved_context; any number of struct
 * chain_link, and a zero; an address, and the bytes from there on. It may stop anywhere.
 */
#define TASK_STACK_TAG 0x8000

/* Where the task has left its stack; all zero if the thread is on that stack. */
struct saved_context {
	u64 sp;
	u64 fp;
	u64 pc;
	u64 link;
};

/* A frame record. Each is the caller's of the one before. */
struct chain_link {
	u64 fp;
	u64 return_addr;
};

struct task_stack {
	struct saved_context saved;
	const struct chain_link *links;
	u32 link_count;
	struct stack_extent other; /* of the task's stack and the thread's, the one not in use */
};

/* Empty if @stack has no such output. */
struct task_stack task_stack_of(const struct sample_stack *stack);
