/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "unwind/stack_end.h"
#include "unwind/unwind_info.h"

/* What is known of a program counter. */
struct site {
	const struct frame_rule *rule; /* NULL outside executable memory */
	u32 location;
};

/* The code of the sampled process. */
struct site_map {
	struct site (*find)(void *context, u64 pc, enum site_use use);
	enum call_kind (*call_before)(void *context, u64 addr);
	void *context;
	u64 stamp;		       /* maps with one stamp answer alike; 0 promises nothing */
	struct rule_cache *rule_cache; /* with a stamp */
};

/* Locations, leaf first. Zero it to start. */
struct trail {
	u32 *locations;
	u32 depth;
	u32 capacity;
};

static inline void trail_add(struct trail *trail, u32 location)
{
	if (G_UNLIKELY(trail->depth == trail->capacity)) {
		trail->capacity = MAX(256, 2 * trail->capacity);
		trail->locations = g_renew(u32, trail->locations, trail->capacity);
	}
	trail->locations[trail->depth++] = location;
}

/*
 * Adds the callers of @leaf, the site of the user program counter, from the snapshot or the
 * frame-pointer chain in @stack. It does no I/O, and its work is bounded by the size of @stack.
 */
enum stack_end walk_snapshot(const struct sample_stack *stack, const struct isa *isa,
			     struct site leaf, const struct site_map *map, struct trail *trail);
enum stack_end walk_chain(const struct sample_stack *stack, const struct isa *isa, struct site leaf,
			  const struct site_map *map, struct trail *trail);
