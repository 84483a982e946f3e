// SPDX-License-Identifier: GPL-2.0-only
#include "unwind/step/walk_state.h"

/* Without the kernel's mask, tries the address sizes that arm64 kernels are built for. */
static u64 strip_by_trial(const struct walk *walk, u64 addr)
{
	static const u8 widths[] = { 48, 52, 47, 42, 39, 36 };

	for (size_t i = 0; i < G_N_ELEMENTS(widths); i++) {
		u64 stripped = addr & (((u64)1 << widths[i]) - 1);

		if (walk_call_before(walk, stripped))
			return stripped;
	}
	return addr;
}

static u64 signature_of(const struct walk *walk)
{
	return isa_signature(walk->isa, walk->stack);
}

u64 walk_strip(const struct walk *walk, u64 addr)
{
	if (!walk->isa->signs_returns || signature_of(walk))
		return addr & ~signature_of(walk);
	return addr >> 48 ? strip_by_trial(walk, addr) : addr;
}

u64 walk_copy_end(const struct walk *walk)
{
	const struct sample_stack *stack = walk->stack;
	const struct stack_extent *last;

	if (!stack->extent_count)
		return walk_copy_start(walk);
	last = &stack->extents[stack->extent_count - 1];
	return last->addr + last->size;
}

bool walk_stop_at_miss(struct walk *walk, bool was_stated)
{
	u64 addr = walk->snapshot.missed_addr;

	if (addr >= walk_copy_start(walk) && addr < walk_copy_end(walk))
		return walk_stop(walk, STACK_END_ABSENT_PAGE);
	if (addr - walk_copy_end(walk) < MAX_FRAME_SIZE && walk->stack->cut != STACK_WHOLE)
		return walk_stop(walk, stack_end_of_cut(walk->stack->cut));
	return walk_stop(walk, was_stated ? STACK_END_OTHER_STACK : STACK_END_NO_RULE);
}

bool walk_has_advanced(const struct walk *walk, u64 old_sp, u64 old_pc)
{
	if (G_LIKELY(walk_sp(walk) > old_sp))
		return true;
	if (walk_sp(walk) == old_sp)
		return walk_pc(walk) != old_pc;
	return walk_sp(walk) < walk_copy_start(walk);
}

bool walk_enter_caller(struct walk *walk)
{
	walk->current = walk_look_up(walk, walk_pc(walk), walk_pc_kind(walk));
	return walk->current.rule && !(walk->current.rule->flags & RULE_FOLLOWS_NO_CALL);
}

bool walk_return_to(struct walk *walk, u64 pc, u64 sp)
{
	struct unwind_frame *frame = &walk->frame;

	frame->known &= ~REGISTER_BIT(walk->isa->link);
	frame_set(frame, walk->isa->pc, pc);
	frame_set(frame, walk->isa->sp, sp);
	frame->interrupted = false;
	return (walk_call_before(walk, pc) && walk_enter_caller(walk)) ||
	       walk_stop(walk, STACK_END_NO_RULE);
}
