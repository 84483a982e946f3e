// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/physical_frames.h"
#include "resolve/binary.h"

void physical_frames_list(struct frames *frames, const struct resolved_sample *resolved,
			  GArray *ids)
{
	const struct call_stack *stack = &resolved->stack;
	u32 *list, count = 0;

	g_array_set_size(ids, resolved->depth);
	list = (void *)ids->data;
	for (u32 i = 0; i < resolved->wait.pseudo_count; i++)
		list[count++] = resolved->frames[i] << 1 | PHYSICAL_IS_PSEUDO;
	for (u32 i = resolved->wait.hidden_count; i < stack->depth; i++)
		if (frames_expand(frames, stack->locations[i]).count)
			list[count++] = stack->locations[i] << 1;
	if (stack_end_is_early(stack->end))
		list[count++] = PHYSICAL_TRUNCATED;
	g_array_set_size(ids, count);
}

const struct location *physical_frame_location(struct frames *frames, u32 id)
{
	if (id & PHYSICAL_IS_PSEUDO)
		return NULL;
	return resolver_location(frames->resolver, id >> 1, DETAIL_FUNCTION);
}

u32 physical_frame_depth(struct frames *frames, u32 id)
{
	return id & PHYSICAL_IS_PSEUDO ? 1 : frames_expand(frames, id >> 1).count;
}

const struct frame *physical_frame_get(struct frames *frames, u32 id, u32 index)
{
	if (id & PHYSICAL_IS_PSEUDO)
		return frame_get(frames, id >> 1);
	return frame_get(frames, expansion_frame(frames, frames_expand(frames, id >> 1), index));
}

u64 location_file_offset(struct resolver *resolver, const struct location *location)
{
	const struct binary *binary = resolver_binary(resolver, location->path, location->file_id);

	return binary ? binary_file_offset(binary, location->addr) : location->addr;
}
