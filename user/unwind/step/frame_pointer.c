// SPDX-License-Identifier: GPL-2.0-only
#include "unwind/step/frame_pointer.h"

#define MAX_SEARCHED_WORDS 4096
#define MAX_SKIPPED_RECORDS 16

bool frame_pointer_may_hide_caller(struct walk *walk, u64 fp)
{
	u64 size = walk->isa->word_size, word;

	if (fp - walk_sp(walk) > MAX_SEARCHED_WORDS * size)
		return true;
	for (u64 addr = walk_sp(walk); addr < fp; addr += size)
		if (walk_read_word(walk, addr, &word) &&
		    walk_call_before(walk, walk_strip(walk, word)))
			return true;
	return false;
}

/* Where an interrupted function has its return address for as long as it has no frame. */
static bool find_loose_return(struct walk *walk, u64 fp, u64 *addr, u64 *sp)
{
	const struct isa *isa = walk->isa;
	u64 recorded;

	*sp = walk_sp(walk);
	if (isa_has_link(isa)) {
		if (!frame_read(&walk->frame, isa->link, addr))
			return false;
		*addr = walk_strip(walk, *addr);
		if (walk_read_word(walk, fp + isa->word_size, &recorded) &&
		    walk_strip(walk, recorded) == *addr)
			return false;
		return walk_call_before(walk, *addr) &&
		       walk_look_up(walk, *addr, PC_RETURN).location != walk->current.location;
	}
	/* Between the push of the frame pointer and the move into it. */
	if (walk_read_word(walk, *sp, &recorded) && recorded == fp)
		*sp += isa->word_size;
	*sp += isa->word_size;
	return walk_read_word(walk, *sp - isa->word_size, addr) && walk_call_before(walk, *addr);
}

bool step_by_frame_pointer(struct walk *walk)
{
	const struct isa *isa = walk->isa;
	bool is_jit = walk->current.rule->kind == RULE_JIT;
	u64 fp, caller_fp, pc, sp;

	if (!frame_read(&walk->frame, isa->fp, &fp))
		return walk_stop(walk, STACK_END_NO_RULE);
	if (walk->frame.interrupted && find_loose_return(walk, fp, &pc, &sp)) {
		/* The address may be stale, unless it follows a call from a binary into a JIT. */
		if (is_jit && walk_call_before(walk, pc) == CALL_INDIRECT)
			return walk_return_to(walk, pc, sp);
		if (!is_jit || walk_call_before(walk, pc) == CALL_UNSEEN)
			return walk_stop(walk, is_jit ? STACK_END_JIT_FRAME : STACK_END_NO_RULE);
	}
	if (fp < walk_sp(walk) || fp - walk_sp(walk) > MAX_FRAME_SIZE || fp % isa->word_size ||
	    (!is_jit && frame_pointer_may_hide_caller(walk, fp)))
		return walk_stop(walk, STACK_END_NO_RULE);
	if (!walk_read_word(walk, fp, &caller_fp) ||
	    !walk_read_word(walk, fp + isa->word_size, &pc))
		return walk_stop_at_miss(walk, false);
	frame_set(&walk->frame, isa->fp, caller_fp);
	walk->frame.known &= REGISTER_BIT(isa->fp);
	walk->frame.sp_is_floor = isa_has_link(isa);
	return walk_return_to(walk, walk_strip(walk, pc), fp + 2 * (u64)isa->word_size);
}

bool frame_pointer_leads_on(struct walk *walk)
{
	u64 floor = walk_sp(walk), fp, pc;

	if (!frame_read(&walk->frame, walk->isa->fp, &fp))
		return false;
	for (int i = 0; i < MAX_SKIPPED_RECORDS && fp >= floor &&
			walk_read_word(walk, fp + walk->isa->word_size, &pc);
	     i++) {
		if (walk_call_before(walk, pc))
			return true;
		floor = fp + 1;
		if (!walk_read_word(walk, fp, &fp))
			break;
	}
	return false;
}
