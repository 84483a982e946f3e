// SPDX-License-Identifier: GPL-2.0-only
#include "unwind/rule_cache.h"

#include "base/table.h"

static u16 distance_of(const struct frame_rule *rule, u8 reg)
{
	int index = rule_find(rule, reg);

	return index < 0 ? 0 : (u16)-rule->registers[index].offset;
}

static struct cached_rule cached_rule_of(const struct isa *isa, const struct pc_lookup *lookup,
					 u64 pc)
{
	struct cached_rule cached = { .pc = pc, .stamp = lookup->stamp };
	const struct frame_rule *rule;
	struct pc_info found;

	/* 0, which marks a root, and an address that may still be signed are for the full walk. */
	if (!pc || pc >> 48)
		return cached;
	found = lookup->find(lookup->context, pc, PC_RETURN);
	rule = found.rule;
	cached.location = found.location;
	if (rule && rule->kind == RULE_ROOT)
		cached.kind = CACHED_ROOT;
	if (!rule || rule->kind != RULE_STATED || !(rule->flags & RULE_IS_PLAIN) ||
	    rule->saved_size > UINT16_MAX)
		return cached;
	cached.cfa_offset = rule->cfa.offset;
	cached.saved_size = (u16)rule->saved_size;
	cached.return_distance = distance_of(rule, rule->return_register);
	cached.fp_distance = distance_of(rule, isa->fp);
	if (cached.return_distance && rule->cfa.base == isa->sp)
		cached.kind = CACHED_FROM_SP;
	if (cached.return_distance && rule->cfa.base == isa->fp)
		cached.kind = CACHED_FROM_FP;
	return cached;
}

static inline const struct cached_rule *rule_cache_find(const struct isa *isa,
							const struct pc_lookup *lookup, u64 pc)
{
	struct cached_rule *entry =
		&lookup->rule_cache->entries[hash_u64(pc) >> (64 - RULE_CACHE_BITS)];

	if (G_UNLIKELY(entry->pc != pc || entry->stamp != lookup->stamp))
		*entry = cached_rule_of(isa, lookup, pc);
	return entry;
}

static u64 word_at(const u8 *bytes)
{
	u64 word;

	memcpy(&word, bytes, sizeof(word));
	return word;
}

bool rule_cache_walk(const struct unwind_frame *frame, const struct stack_extent *extent,
		     u64 signature, const struct pc_lookup *lookup, struct backtrace *backtrace)
{
	const struct isa *isa = frame->isa;
	u64 sp = frame->registers[isa->sp], fp;
	const struct cached_rule *cached;
	u32 depth = backtrace->depth;

	if (!lookup->stamp || frame->interrupted || frame->sp_is_floor ||
	    isa->word_size != sizeof(u64) || sp < extent->addr || !frame_get(frame, isa->fp, &fp))
		return false;
	cached = rule_cache_find(isa, lookup, frame->registers[isa->pc]);
	while (cached->kind == CACHED_FROM_SP || cached->kind == CACHED_FROM_FP) {
		u64 cfa = (cached->kind == CACHED_FROM_FP ? fp : sp) + (u64)cached->cfa_offset;
		const u8 *top;
		u64 saved_fp;

		if (cfa <= sp || cfa - sp < cached->saved_size || cfa - extent->addr > extent->size)
			break;
		top = extent->bytes + (cfa - extent->addr);
		/* Loaded in any case, since a branch would be mispredicted. */
		saved_fp = word_at(top - MAX(cached->fp_distance, sizeof(u64)));
		fp = cached->fp_distance ? saved_fp : fp;
		sp = cfa;
		cached = rule_cache_find(isa, lookup,
					 word_at(top - cached->return_distance) & ~signature);
		backtrace_add(backtrace, cached->location);
	}
	if (cached->kind == CACHED_ROOT)
		return true;
	backtrace->depth = depth;
	return false;
}
