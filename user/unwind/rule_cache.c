// SPDX-License-Identifier: GPL-2.0-only
#include "unwind/rule_cache.h"

#include "base/table.h"
#include "base/word.h"
#include "unwind/crossing/task_stack.h"

static s16 offset_of(const struct frame_rule *rule, u8 reg)
{
	int index = rule_find(rule, reg);

	return index < 0 ? 0 : (s16)rule->registers[index].offset;
}

static void step_fill(struct cached_rule *cached, const struct isa *isa,
		      const struct frame_rule *rule)
{
	if (rule->kind != RULE_STATED || (rule->flags & ~RULE_KEEPS_FP) != RULE_IS_PLAIN ||
	    rule->saved_size > INT16_MAX ||
	    (rule->cfa.base != isa->sp && rule->cfa.base != isa->fp))
		return;
	cached->is_from_fp = rule->cfa.base == isa->fp;
	if (!cached->is_from_fp && rule->cfa.offset < rule->saved_size)
		return;
	cached->cfa_offset = rule->cfa.offset;
	cached->saved_size = (u16)rule->saved_size;
	cached->return_offset = offset_of(rule, rule->return_register);
	cached->fp_offset = offset_of(rule, isa->fp) ?: cached->return_offset;
	if (cached->return_offset)
		cached->kind = CACHED_STEP;
	else if (isa_has_link(isa) && rule->return_register == isa->link && !cached->fp_offset)
		cached->kind = CACHED_LEAF_STEP;
}

static __attribute__((noinline)) void entry_fill(struct cached_rule *cached, const struct isa *isa,
						 const struct pc_lookup *lookup, u64 pc,
						 enum pc_kind kind)
{
	struct pc_info found;

	*cached = (struct cached_rule){ .pc = pc, .kind = CACHED_NONE };
	/* 0, which marks a root, and an address that may still be signed are for the full walk. */
	if (!pc || pc >> 48)
		return;
	found = lookup->find(lookup->context, pc, kind);
	if (!found.rule)
		return;
	cached->location = found.location;
	/* This entry stays free, since the rules may yet come. */
	if (found.rule->kind == RULE_NO_BINARY) {
		cached->kind = CACHED_NO_BINARY;
		return;
	}
	cached->stamp = lookup->stamp;
	if (found.rule->kind == RULE_ROOT && !rule_is_trampoline(found.rule))
		cached->kind = CACHED_ROOT;
	else
		step_fill(cached, isa, found.rule);
}

/* What stays the same during a walk. */
struct cached_walk {
	const struct isa *isa;
	const struct pc_lookup *lookup;
	struct cached_rule *entries;
	u64 stamp;
	u64 address_mask;
	u64 addr; /* this and the next two: the extent */
	const u8 *bytes;
	u64 size;
};

static inline const struct cached_rule *entry_find(const struct cached_walk *walk, u64 pc,
						   enum pc_kind kind)
{
	size_t index = kind == PC_RETURN ?
			       hash_u64(pc) >> (64 - RULE_CACHE_BITS) :
			       (1 << RULE_CACHE_BITS) + (hash_u64(pc) >> (64 - LEAF_CACHE_BITS));
	struct cached_rule *entry = &walk->entries[index];

	if (G_UNLIKELY(entry->pc != pc) || G_UNLIKELY(entry->stamp != walk->stamp))
		entry_fill(entry, walk->isa, walk->lookup, pc, kind);
	return entry;
}

/* Here the stack pointer is an offset into the extent. False if the frame is not all inside it. */
static inline bool cfa_find(const struct cached_walk *walk, const struct cached_rule *cached,
			    struct cached_frame *frame)
{
	u64 callee_sp = frame->sp;

	if (!cached->is_from_fp) {
		frame->sp += (u64)cached->cfa_offset;
		return G_LIKELY(frame->sp <= walk->size);
	}
	frame->sp = frame->fp - walk->addr + (u64)cached->cfa_offset;
	return G_LIKELY(frame->sp <= walk->size) &&
	       G_LIKELY(frame->sp >= callee_sp + cached->saved_size);
}

static inline void slots_read(const struct cached_walk *walk, const struct cached_rule *cached,
			      struct cached_frame *frame)
{
	const u8 *top = walk->bytes + frame->sp;
	/* Loaded in any case, since a branch would be mispredicted. */
	u64 saved_fp = word_at(top + cached->fp_offset, 0);

	frame->fp = cached->fp_offset != cached->return_offset ? saved_fp : frame->fp;
	frame->pc = word_at(top + cached->return_offset, 0) & walk->address_mask;
}

static inline void frame_add(const struct cached_walk *walk, const struct cached_rule *cached,
			     const struct cached_frame *frame, struct backtrace *backtrace)
{
	backtrace_add(backtrace, cached->location);
	backtrace->addrs[backtrace->depth - 1] = frame->pc;
	backtrace->sps[backtrace->depth - 1] = walk->addr + frame->sp;
}

/* Goes on from @frame, which has been added, and whose CFA is not in the extent. */
static __attribute__((noinline)) enum cached_rule_kind
last_callers_add(const struct cached_walk *walk, const struct cached_rule *cached,
		 struct cached_frame frame, struct backtrace *backtrace)
{
	while (cached->kind == CACHED_STEP) {
		u64 least = frame.sp + cached->saved_size, slot;

		cfa_find(walk, cached, &frame);
		slot = frame.sp + (u64)cached->return_offset;
		if (frame.sp < least || frame.sp >= walk->size + MAX_FRAME_SIZE)
			break;
		if (slot >= walk->size)
			return CACHED_CUT;
		if (slot + sizeof(u64) > walk->size || cached->fp_offset > cached->return_offset)
			break;
		slots_read(walk, cached, &frame);
		cached = entry_find(walk, frame.pc, PC_RETURN);
		frame_add(walk, cached, &frame, backtrace);
	}
	return cached->kind == CACHED_STEP ? CACHED_NONE : cached->kind;
}

/* Adds @frame, notes it in @note, and turns it into its caller; or does nothing. */
static inline bool step_take(const struct cached_walk *walk, const struct cached_rule *cached,
			     struct cached_frame *frame, struct walked_frame *note,
			     struct backtrace *backtrace)
{
	struct cached_frame caller = *frame;
	u64 return_slot, fp_slot;

	if (G_UNLIKELY(cached->kind != CACHED_STEP) || !cfa_find(walk, cached, &caller))
		return false;
	slots_read(walk, cached, &caller);
	return_slot = caller.sp + (u64)cached->return_offset;
	fp_slot = caller.sp + (u64)cached->fp_offset;
	*note = (struct walked_frame){
		walk->addr + frame->sp,
		frame->fp,
		{ walk->addr + return_slot, walk->addr + fp_slot },
		{ word_at(walk->bytes + return_slot, 0), word_at(walk->bytes + fp_slot, 0) },
	};
	frame_add(walk, cached, frame, backtrace);
	*frame = caller;
	return true;
}

/* Moves @span up to @frame. True if that is its first. */
static inline bool has_joined(const struct cached_walk *walk, const struct last_walk *last,
			      struct walk_span *span, const struct cached_frame *frame)
{
	u64 sp = walk->addr + frame->sp;

	while (span->first < span->end && last->frames[span->first].sp < sp)
		span->first++;
	return span->first < span->end && last->frames[span->first].sp == sp &&
	       last->pcs[span->first] == frame->pc && last->frames[span->first].fp == frame->fp;
}

/* Adds the frames from @frame on that the last walk has, or that the next one may want. */
static inline void known_callers_add(const struct cached_walk *walk, struct cached_frame *frame,
				     struct backtrace *backtrace)
{
	struct last_walk *last = &walk->lookup->rule_cache->last;
	struct stack_extent extent = { walk->addr, walk->bytes, (u32)walk->size };
	struct walk_span span = last_walk_match(last, walk->stamp, walk->address_mask, &extent,
						walk->addr + frame->sp);
	size_t count = 0;

	for (; !has_joined(walk, last, &span, frame); count++) {
		if (count < LAST_WALK_FRAMES &&
		    step_take(walk, entry_find(walk, frame->pc, PC_RETURN), frame,
			      &last->fresh[count], backtrace))
			continue;
		last->frames[LAST_WALK_FRAMES] =
			(struct walked_frame){ walk->addr + frame->sp, frame->fp };
		last->pcs[LAST_WALK_FRAMES] = frame->pc;
		last_walk_prepend(last, LAST_WALK_FRAMES, count, backtrace);
		return;
	}
	last_walk_prepend(last, span.first, count, backtrace);
	last_walk_copy(last, span, walk->lookup->wants_sps, backtrace);
	*frame = (struct cached_frame){ last->pcs[span.end], last->frames[span.end].sp - walk->addr,
					last->frames[span.end].fp };
}

/* Adds @frame, which is at a call, and its callers. Returns the kind of the last one's rule. */
static enum cached_rule_kind callers_add(const struct cached_walk *given, struct cached_frame frame,
					 struct backtrace *backtrace)
{
	const struct cached_walk walk = *given;
	const struct cached_rule *cached;
	struct walked_frame unused;

	known_callers_add(&walk, &frame, backtrace);
	do
		cached = entry_find(&walk, frame.pc, PC_RETURN);
	while (step_take(&walk, cached, &frame, &unused, backtrace));
	frame_add(&walk, cached, &frame, backtrace);
	return cached->kind == CACHED_STEP ? last_callers_add(given, cached, frame, backtrace) :
					     cached->kind;
}

static inline struct cached_walk walk_of(const struct isa *isa, const struct stack_extent *extent,
					 u64 signature, const struct pc_lookup *lookup)
{
	return (struct cached_walk){ isa,	    lookup,	 lookup->rule_cache->entries,
				     lookup->stamp, ~signature,	 extent->addr,
				     extent->bytes, extent->size };
}

/* Takes the backtrace back to @depth unless the last rule was of a @kind that ends a stack. */
static bool conclude(const struct sample_stack *stack, enum cached_rule_kind kind,
		     struct backtrace *backtrace, u32 depth, enum stack_end *end)
{
	if (kind == CACHED_ROOT || kind == CACHED_NO_BINARY) {
		*end = kind == CACHED_ROOT ? STACK_END_ROOT : STACK_END_NO_BINARY;
		return true;
	}
	if (kind == CACHED_CUT && stack->cut != STACK_WHOLE && stack->extent_count == 1 &&
	    !stack->user_chain_length && !task_stack_of(stack).link_count) {
		*end = stack_end_of_cut(stack->cut);
		return true;
	}
	backtrace->depth = depth;
	return false;
}

bool rule_cache_walk(const struct sample_stack *stack, const struct isa *isa,
		     struct cached_frame frame, const struct stack_extent *extent,
		     const struct pc_lookup *lookup, struct backtrace *backtrace,
		     enum stack_end *end)
{
	u32 depth = backtrace->depth;
	const struct cached_rule *cached;
	struct cached_walk walk;

	frame.sp -= extent->addr;
	if (!lookup->stamp || isa->word_size != sizeof(u64) || frame.sp > extent->size)
		return false;
	walk = walk_of(isa, extent, isa_signature(isa, stack), lookup);
	cached = entry_find(&walk, frame.pc, PC_RETURN);
	if (cached->kind != CACHED_STEP || !cfa_find(&walk, cached, &frame))
		return conclude(stack, cached->kind, backtrace, depth, end);
	slots_read(&walk, cached, &frame);
	return conclude(stack, callers_add(&walk, frame, backtrace), backtrace, depth, end);
}

bool rule_cache_walk_all(const struct sample_stack *stack, const struct isa *isa,
			 const struct pc_lookup *lookup, struct backtrace *backtrace,
			 enum stack_end *end)
{
	const u64 *registers = stack->registers;
	struct cached_frame frame = { registers[isa->pc], 0, registers[isa->fp] };
	u32 depth = backtrace->depth;
	const struct cached_rule *cached;
	struct cached_walk walk;

	if (!lookup->stamp || isa->word_size != sizeof(u64) || stack->is_from_proc ||
	    !stack->extent_count || stack->extents->addr != registers[isa->sp])
		return false;
	walk = walk_of(isa, stack->extents, isa_signature(isa, stack), lookup);
	cached = entry_find(&walk, frame.pc, PC_INTERRUPTED);
	backtrace_add(backtrace, cached->location);
	backtrace->sps[depth] = walk.addr;
	if (cached->kind > CACHED_LEAF_STEP || !cfa_find(&walk, cached, &frame))
		return conclude(stack, cached->kind, backtrace, depth, end);
	if (cached->kind == CACHED_STEP)
		slots_read(&walk, cached, &frame);
	else if (frame.pc != (registers[isa->link] & walk.address_mask))
		frame.pc = registers[isa->link] & walk.address_mask;
	else
		return conclude(stack, CACHED_NONE, backtrace, depth, end);
	return conclude(stack, callers_add(&walk, frame, backtrace), backtrace, depth, end);
}
