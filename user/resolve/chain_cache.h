/* SPDX-License-Identifier: GPL-2.0-only */
/* Gives the locations of unwound chains, and looks up only the frames that the last one lacked. */
#pragma once

#include "resolve/pc_cache.h"

/* Zero it to start. */
struct chain_cache {
	struct known_addr *known; /* recent addresses, by their hash */
	u64 stamp;		  /* of the address space of the last chain */
	u64 *addrs;		  /* of that chain, root first, like the next */
	u32 *locations;
	u32 length; /* up to its first frame in generated code, whose names change with time */
	u32 capacity;
};

/* Also before each capture. */
void chain_cache_clear(struct chain_cache *cache);

/*
 * Adds the user frames of @stack, whose sample @pc_cache has begun. Returns how many at the root's
 * end are known to be those of the call before.
 */
u32 chain_cache_add(struct chain_cache *cache, struct pc_cache *pc_cache,
		    const struct sample_stack *stack, struct backtrace *backtrace);
