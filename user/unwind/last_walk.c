// SPDX-License-Identifier: GPL-2.0-only
#include "unwind/last_walk.h"

#include "base/word.h"

/* @bias leads from a stack's address to its copy. */
static inline bool words_are_same(const struct walked_frame *frame, uintptr_t bias)
{
	return !((word_at((const u8 *)(bias + frame->slots[0]), 0) ^ frame->words[0]) |
		 (word_at((const u8 *)(bias + frame->slots[1]), 0) ^ frame->words[1]));
}

/* A frame's slots lie between its stack pointer and the next frame's, so those bound the reads. */
struct walk_span last_walk_match(struct last_walk *last, u64 stamp, u64 address_mask,
				 const struct stack_extent *extent, u64 sp)
{
	const struct walked_frame *first = &last->frames[last->first];
	const struct walked_frame *end = &last->frames[LAST_WALK_FRAMES], *at;
	uintptr_t bias = (uintptr_t)extent->bytes - extent->addr;
	u64 room = extent->size - (sp - extent->addr);

	if (last->stamp != stamp || last->address_mask != address_mask) {
		last->stamp = stamp;
		last->address_mask = address_mask;
		last->first = LAST_WALK_FRAMES;
		return (struct walk_span){};
	}
	while (end > first && end->sp - sp > room)
		end--;
	while (first < end && first->sp - sp > room)
		first++;
	for (at = end; at > first && words_are_same(at - 1, bias);)
		at--;
	return (struct walk_span){ (size_t)(at - last->frames), (size_t)(end - last->frames) };
}

void last_walk_prepend(struct last_walk *last, size_t index, size_t count,
		       const struct backtrace *backtrace)
{
	last->first = count <= index ? index - count : LAST_WALK_FRAMES;
	if (!count || count > index)
		return;
	memcpy(&last->frames[last->first], last->fresh, count * sizeof(*last->frames));
	memcpy(&last->pcs[last->first], &backtrace->addrs[backtrace->depth - count],
	       count * sizeof(u64));
	memcpy(&last->locations[last->first], &backtrace->locations[backtrace->depth - count],
	       count * sizeof(u32));
}

void last_walk_copy(const struct last_walk *last, struct walk_span span, bool wants_sps,
		    struct backtrace *backtrace)
{
	size_t count = span.end - span.first;

	backtrace_reserve(backtrace, (u32)count);
	memcpy(&backtrace->addrs[backtrace->depth], &last->pcs[span.first], count * sizeof(u64));
	memcpy(&backtrace->locations[backtrace->depth], &last->locations[span.first],
	       count * sizeof(u32));
	for (size_t i = 0; wants_sps && i < count; i++)
		backtrace->sps[backtrace->depth + i] = last->frames[span.first + i].sp;
	backtrace->depth += (u32)count;
}
