// SPDX-License-Identifier: GPL-2.0-only
#include "record/sched/stack_copy.h"

static const void *copy_append(struct buffer *storage, const void *bytes, size_t size)
{
	const void *copy = storage->at;

	buffer_append(storage, bytes, size);
	return copy;
}

const struct sample_stack *stack_copy_set(struct stack_copy *copy, const struct sample_stack *from)
{
	size_t words = from->register_count + from->kernel_chain_length + from->user_chain_length;
	size_t extents_size = from->extent_count * sizeof(*from->extents);
	size_t size = words * sizeof(u64) + extents_size;
	struct buffer *storage = &copy->storage;
	struct sample_stack *to = &copy->stack;
	struct stack_extent *extents;

	for (u32 i = 0; i < from->extent_count; i++)
		size += from->extents[i].size;
	buffer_clear(storage);
	buffer_reserve(storage, size);
	*to = *from;
	to->registers = copy_append(storage, from->registers, from->register_count * sizeof(u64));
	to->kernel_chain =
		copy_append(storage, from->kernel_chain, from->kernel_chain_length * sizeof(u64));
	to->user_chain =
		copy_append(storage, from->user_chain, from->user_chain_length * sizeof(u64));
	to->extents = extents = (void *)copy_append(storage, from->extents, extents_size);
	for (u32 i = 0; i < from->extent_count; i++)
		extents[i].bytes = copy_append(storage, extents[i].bytes, extents[i].size);
	return to;
}
