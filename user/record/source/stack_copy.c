// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "record/source/stack_copy.h"

size_t stack_copy_size(const struct sample_stack *stack)
{
	size_t words = stack->register_count + stack->kernel_chain_length +
		       stack->user_chain_length + stack->walked_count;
	size_t size = sizeof(*stack) + words * sizeof(u64);

	for (u32 i = 0; i < stack->extent_count; i++)
		size += sizeof(struct stack_extent) + stack->extents[i].size;
	return size;
}

static void *append(u8 **at, const void *bytes, size_t size)
{
	void *copy = *at;

	if (size)
		*at = mempcpy(copy, bytes, size);
	return copy;
}

struct sample_stack *stack_copy(void *storage, const struct sample_stack *stack)
{
	u8 *at = storage;
	struct sample_stack *copy = append(&at, stack, sizeof(*stack));
	struct stack_extent *extents;

	copy->registers = append(&at, stack->registers, stack->register_count * sizeof(u64));
	copy->kernel_chain =
		append(&at, stack->kernel_chain, stack->kernel_chain_length * sizeof(u64));
	copy->user_chain = append(&at, stack->user_chain, stack->user_chain_length * sizeof(u64));
	copy->walked = append(&at, stack->walked, stack->walked_count * sizeof(u64));
	extents = append(&at, stack->extents, stack->extent_count * sizeof(*extents));
	for (u32 i = 0; i < stack->extent_count; i++)
		extents[i].bytes = append(&at, extents[i].bytes, extents[i].size);
	copy->extents = extents;
	return copy;
}
