// SPDX-License-Identifier: GPL-2.0-only
#include "unwind/rule_cache.h"

#include "base/table.h"

static u16 distance_of(const struct frame_rule *rule, u8 reg)
{
	u16 distance = 0;

	for (u8 i = 0; i < rule->count; i++)
		if (rule->recipes[i].reg == reg)
			distance = (u16)-rule->recipes[i].offset;
	return distance;
}

static struct shortcut shortcut_of(const struct isa *isa, const struct site_map *map, u64 pc)
{
	struct shortcut shortcut = { .pc = pc, .stamp = map->stamp };
	const struct frame_rule *rule;
	struct site site;

	/* The mark of a root, and what may still be signed, are for the full walk. */
	if (!pc || pc >> 48)
		return shortcut;
	site = map->find(map->context, pc, SITE_RETURN);
	rule = site.rule;
	shortcut.location = site.location;
	if (rule && rule->kind == RULE_ROOT)
		shortcut.kind = SHORTCUT_ROOT;
	if (!rule || rule->kind != RULE_STATED || !(rule->flags & RULE_IS_PLAIN) ||
	    rule->saved_size > UINT16_MAX)
		return shortcut;
	shortcut.cfa_offset = rule->cfa.offset;
	shortcut.saved_size = (u16)rule->saved_size;
	shortcut.return_distance = distance_of(rule, rule->return_register);
	shortcut.fp_distance = distance_of(rule, isa->fp);
	if (shortcut.return_distance && rule->cfa.base == isa->sp)
		shortcut.kind = SHORTCUT_FROM_SP;
	if (shortcut.return_distance && rule->cfa.base == isa->fp)
		shortcut.kind = SHORTCUT_FROM_FP;
	return shortcut;
}

static inline const struct shortcut *shortcut_find(const struct isa *isa,
						   const struct site_map *map, u64 pc)
{
	struct shortcut *entry = &map->shortcuts->entries[hash_u64(pc) >> (64 - SHORTCUT_BITS)];

	if (G_UNLIKELY(entry->pc != pc || entry->stamp != map->stamp))
		*entry = shortcut_of(isa, map, pc);
	return entry;
}

static u64 word_at(const u8 *bytes)
{
	u64 word;

	memcpy(&word, bytes, sizeof(word));
	return word;
}

bool shortcut_walk(const struct frame *frame, const struct stack_extent *extent, u64 signature,
		   const struct site_map *map, struct trail *trail)
{
	const struct isa *isa = frame->isa;
	u64 sp = frame->registers[isa->sp], fp;
	const struct shortcut *shortcut;
	u32 depth = trail->depth;

	if (!map->stamp || frame->interrupted || frame->sp_is_floor ||
	    isa->word_size != sizeof(u64) || sp < extent->addr || !frame_get(frame, isa->fp, &fp))
		return false;
	shortcut = shortcut_find(isa, map, frame->registers[isa->pc]);
	while (shortcut->kind == SHORTCUT_FROM_SP || shortcut->kind == SHORTCUT_FROM_FP) {
		u64 cfa =
			(shortcut->kind == SHORTCUT_FROM_FP ? fp : sp) + (u64)shortcut->cfa_offset;
		const u8 *top;
		u64 saved_fp;

		if (cfa <= sp || cfa - sp < shortcut->saved_size ||
		    cfa - extent->addr > extent->size)
			break;
		top = extent->bytes + (cfa - extent->addr);
		/* Loaded in any case, since a branch would be mispredicted. */
		saved_fp = word_at(top - MAX(shortcut->fp_distance, sizeof(u64)));
		fp = shortcut->fp_distance ? saved_fp : fp;
		sp = cfa;
		shortcut = shortcut_find(isa, map,
					 word_at(top - shortcut->return_distance) & ~signature);
		trail_add(trail, shortcut->location);
	}
	if (shortcut->kind == SHORTCUT_ROOT)
		return true;
	trail->depth = depth;
	return false;
}
