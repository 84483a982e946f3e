// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/places.h"
#include "resolve/binary.h"

/* A place is the id of a location or a frame, and below it this bit. */
#define IS_LABEL 1

G_STATIC_ASSERT(PLACE_TRUNCATED == (FRAME_TRUNCATED << 1 | IS_LABEL));

static void place_add(GArray *places, u32 id, u32 kind)
{
	u32 place = id << 1 | kind;

	g_array_append_val(places, place);
}

/* A wait begins with labels, and leaves out the innermost locations, which are the scheduler's. */
void places_of_hit(struct scan *scan, const struct resolved_sample *resolved, GArray *places)
{
	bool is_cut = resolved->frames[resolved->depth - 1] == FRAME_TRUNCATED;
	u32 label_count = resolved->interval ? resolved->label_count : 0;
	u32 left = resolved->depth - is_cut - label_count;
	u32 first = resolved->stack.depth;

	for (; left && first; first--)
		left -= frames_expand(&scan->frames, resolved->stack.locations[first - 1]).count;
	g_array_set_size(places, 0);
	for (u32 i = 0; i < label_count; i++)
		place_add(places, resolved->frames[i], IS_LABEL);
	for (u32 i = first; i < resolved->stack.depth; i++)
		if (frames_expand(&scan->frames, resolved->stack.locations[i]).count)
			place_add(places, resolved->stack.locations[i], 0);
	if (is_cut)
		place_add(places, FRAME_TRUNCATED, IS_LABEL);
}

const struct location *place_location(struct scan *scan, u32 place)
{
	return place & IS_LABEL ? NULL :
				  resolver_location(scan->resolver, place >> 1, DETAIL_FUNCTION);
}

u32 place_frame_count(struct scan *scan, u32 place)
{
	return place & IS_LABEL ? 1 : frames_expand(&scan->frames, place >> 1).count;
}

const struct frame *place_frame(struct scan *scan, u32 place, u32 index)
{
	struct frames *frames = &scan->frames;
	u32 id = place >> 1;

	return frame_get(frames, place & IS_LABEL ?
					 id :
					 expansion_frame(frames, frames_expand(frames, id), index));
}

u64 location_file_offset(struct scan *scan, const struct location *location)
{
	const struct binary *binary =
		resolver_binary(scan->resolver, location->path, location->file_id);

	return binary ? binary_file_offset(binary, location->addr) : location->addr;
}
