// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "analyze/iterator/frame_list.h"

void frame_list_deinit(struct frame_list *list)
{
	g_free(list->frames);
	g_free(list->depths);
}

/* Makes room for @depth frames, and keeps those that are there. */
static __attribute__((noinline)) void frames_grow(struct frame_list *list, u32 depth)
{
	u32 capacity = 2 * depth + 64, *frames = g_new(u32, capacity);

	frames[capacity - 1] = FRAME_TRUNCATED;
	if (list->frames)
		memcpy(frames + capacity - list->capacity, list->frames,
		       list->capacity * sizeof(u32));
	g_free(list->frames);
	list->frames = frames;
	list->capacity = capacity;
}

/* Returns the first of @depth frames. */
static inline u32 *frames_reach(struct frame_list *list, u32 depth)
{
	if (G_UNLIKELY(depth >= list->capacity))
		frames_grow(list, depth);
	return list->frames + list->capacity - 1 - depth;
}

static __attribute__((noinline)) void depths_grow(struct frame_list *list, u32 count)
{
	list->depths_capacity = 2 * count + 64;
	list->depths = g_renew(u32, list->depths, list->depths_capacity);
	list->depths[0] = 0;
}

/* Frames are numbered as they are met, from the leaf on. */
static __attribute__((noinline)) struct expansion
locations_learn(struct frames *frames, const u32 *location, const u32 *last)
{
	for (; location < last; location++)
		frames_expand(frames, *location);
	return frames_expand(frames, *last);
}

static inline u32 frames_prepend(struct frame_list *list, u32 depth, const u32 *ids, u32 count)
{
	if (G_LIKELY(count == 1))
		*frames_reach(list, depth + 1) = *ids;
	else
		memcpy(frames_reach(list, depth + count), ids, count * sizeof(*ids));
	return depth + count;
}

bool frame_list_fill(struct frame_list *list, struct frames *frames,
		     struct resolved_sample *resolved, const u32 *pseudo_frames)
{
	const struct call_stack *stack = &resolved->stack;
	u32 hidden = MIN(resolved->wait.hidden_count, stack->depth), count = stack->depth - hidden;
	bool is_cut = stack_end_is_early(stack->end), has_frames;
	bool follows = list->stack_number && stack->number == list->stack_number + 1 &&
		       is_cut == list->was_cut;
	u32 level = follows ? MIN(stack->shared, count) : 0, depth;

	if (G_UNLIKELY(count >= list->depths_capacity))
		depths_grow(list, count);
	depth = list->depths[level];
	resolved->likeness = (struct likeness){ ++list->count, level ? depth + is_cut : 0 };
	for (; level < count; list->depths[++level] = depth) {
		const u32 *location = &stack->locations[stack->depth - 1 - level];
		struct expansion expansion = frames_known(frames, *location);

		if (G_UNLIKELY(!expansion.first))
			expansion = locations_learn(frames, stack->locations + hidden, location);
		depth = frames_prepend(list, depth,
				       &g_array_index(frames->expanded, u32, expansion.first),
				       expansion.count);
	}
	has_frames = depth;
	if (pseudo_frames)
		depth = frames_prepend(list, depth, pseudo_frames, resolved->wait.pseudo_count);
	resolved->frames = frames_reach(list, depth);
	resolved->depth = depth + is_cut;
	list->stack_number = hidden ? 0 : stack->number;
	list->was_cut = is_cut;
	return has_frames;
}
