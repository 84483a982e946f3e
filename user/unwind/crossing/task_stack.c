// SPDX-License-Identifier: GPL-2.0-only
#include "unwind/crossing/task_stack.h"

#include <blip/abi.h>

#include "base/cursor.h"

struct task_stack task_stack_of(const struct sample_stack *stack)
{
	struct cursor words = cursor_over(stack->walked, stack->walked_count * sizeof(u64));
	const struct blip_walk_output *head = (const void *)cursor_take(&words, sizeof(*head));
	const struct saved_context *saved = (const void *)cursor_take(&words, sizeof(*saved));
	struct task_stack task = { .links = (const void *)words.at };

	if (words.failed || !(head->tag & TASK_STACK_TAG))
		return (struct task_stack){};
	task.saved = *saved;
	while (cursor_u64(&words) && cursor_take(&words, sizeof(u64)))
		task.link_count++;
	task.other.addr = cursor_u64(&words);
	task.other.bytes = words.at;
	task.other.size = (u32)cursor_left(&words);
	return task;
}
