// SPDX-License-Identifier: GPL-2.0-only
#include "resolve/chain_cache.h"

#define KNOWN_BITS 15

struct known_addr {
	u64 addr;  /* as in a chain */
	u32 stamp; /* 0 in a free entry */
	u32 location;
};

void chain_cache_clear(struct chain_cache *cache)
{
	g_free(cache->known);
	g_free(cache->addrs);
	g_free(cache->locations);
	*cache = (struct chain_cache){};
}

static __attribute__((noinline)) void chain_cache_grow(struct chain_cache *cache, u32 length)
{
	cache->known = cache->known ?: g_new0(struct known_addr, 1 << KNOWN_BITS);
	cache->capacity = length + length / 2 + 64;
	cache->addrs = g_renew(u64, cache->addrs, cache->capacity);
	cache->locations = g_renew(u32, cache->locations, cache->capacity);
}

/* The result has a stamp unless the location holds only for this sample. */
static __attribute__((noinline)) struct known_addr addr_learn(struct pc_cache *pc_cache, u64 addr)
{
	struct pc_info info;

	if (addr == CHAIN_UNKNOWN_CALLERS)
		return (struct known_addr){ addr, .location = LOCATION_ID_UNKNOWN_CALLERS };
	pc_cache->wants_rules = false;
	info = pc_cache_find(pc_cache, addr & ~CHAIN_NOT_A_CALL,
			     addr & CHAIN_NOT_A_CALL ? PC_INTERRUPTED : PC_RETURN);
	pc_cache->wants_rules = true;
	return (struct known_addr){ addr,
				    pc_cache->stamp > UINT32_MAX || pc_cache_may_be_jit(pc_cache) ?
					    0 :
					    (u32)pc_cache->stamp,
				    info.location };
}

static inline struct known_addr *known_slot(struct known_addr *table, u64 addr)
{
	return &table[hash_u64(addr) >> (64 - KNOWN_BITS)];
}

static inline struct known_addr addr_find(struct known_addr *table, struct pc_cache *pc_cache,
					  u64 addr)
{
	struct known_addr *known = known_slot(table, addr);

	if (G_UNLIKELY(known->addr != addr || known->stamp != pc_cache->stamp || !known->stamp))
		*known = addr_learn(pc_cache, addr);
	return *known;
}

u32 chain_cache_add(struct chain_cache *cache, struct pc_cache *pc_cache,
		    const struct sample_stack *stack, struct backtrace *backtrace)
{
	u32 length = stack->user_chain_length, level = 0, shared, stable = length, *root;
	u32 most = cache->stamp == pc_cache->stamp ? MIN(cache->length, length) : 0;
	const u64 *addr = stack->user_chain + length;
	u32 *locations, *leaf;
	u64 *addrs;

	if (G_UNLIKELY(length >= cache->capacity))
		chain_cache_grow(cache, length);
	addrs = cache->addrs;
	locations = cache->locations;
	backtrace_reserve(backtrace, length + 1);
	leaf = backtrace->locations + backtrace->depth;
	/* A large program's leaves are in no CPU's cache, so they are looked up last. */
	__builtin_prefetch(known_slot(cache->known, stack->user_pc | CHAIN_NOT_A_CALL));
	pc_cache_expect_leaf(pc_cache, stack->user_pc);
	backtrace->depth += length + 1;
	root = backtrace->locations + backtrace->depth;
	for (; level < most && addrs[level] == addr[-1]; level++, addr--)
		*--root = locations[level];
	for (shared = level; level < length; level++) {
		struct known_addr known = addr_find(cache->known, pc_cache, *--addr);

		addrs[level] = known.addr;
		*--root = locations[level] = known.location;
		if (G_UNLIKELY(!known.stamp))
			stable = MIN(stable, level);
	}
	*leaf = addr_find(cache->known, pc_cache, stack->user_pc | CHAIN_NOT_A_CALL).location;
	cache->length = stable;
	cache->stamp = pc_cache->stamp;
	return shared;
}
