// SPDX-License-Identifier: GPL-2.0-only
#include "unwind/walk.h"

#include "unwind/crossing/crossing.h"
#include "unwind/rule_cache.h"

#define STACK_ALIGNMENT 16
/* Frames that keep their return address in a register take no stack. */
#define MAX_STACKLESS_FRAMES 16
#define MAX_SEARCHED_WORDS 4096
#define MAX_SKIPPED_RECORDS 16
#define MIN_CODE_ADDR (4 * KIB)
#define MAX_CODE_ADDR ((u64)1 << 56)
#define NEW_STACK_SEARCHED_SIZE 512

struct walk {
	const struct sample_stack *stack;
	const struct isa *isa;
	const struct pc_lookup *lookup;
	struct backtrace *backtrace;
	struct snapshot snapshot;
	struct unwind_frame frame;
	struct pc_info current; /* of @frame */
	enum stack_end end;
	struct crossing crossing;
	bool is_at_entry; /* whatever its rule says, @frame has only its return address on the stack
			   */
	bool has_read_return; /* the last rule that was applied gave a program counter */
};

static bool stop(struct walk *walk, enum stack_end end)
{
	walk->end = end;
	return false;
}

static bool is_pruned(const struct sample_stack *stack)
{
	return stack->form == STACK_PRUNED;
}

static u64 pc_of(const struct walk *walk)
{
	return walk->frame.registers[walk->isa->pc];
}

static u64 sp_of(const struct walk *walk)
{
	return walk->frame.registers[walk->isa->sp];
}

static enum call_kind call_before(const struct walk *walk, u64 addr)
{
	return walk->lookup->call_before(walk->lookup->context, addr);
}

static struct pc_info look_up(const struct walk *walk, u64 pc, enum pc_kind kind)
{
	return walk->lookup->find(walk->lookup->context, pc, kind);
}

/* Without the kernel's mask, tries the address sizes that arm64 kernels are built for. */
static u64 strip_by_trial(const struct walk *walk, u64 addr)
{
	static const u8 widths[] = { 48, 52, 47, 42, 39, 36 };

	for (size_t i = 0; i < G_N_ELEMENTS(widths); i++) {
		u64 stripped = addr & (((u64)1 << widths[i]) - 1);

		if (call_before(walk, stripped))
			return stripped;
	}
	return addr;
}

static u64 signature_of(const struct walk *walk)
{
	return isa_signature(walk->isa, walk->stack);
}

/* Takes the pointer-authentication code off a return address. */
static u64 strip(const struct walk *walk, u64 addr)
{
	if (!walk->isa->signs_returns || signature_of(walk))
		return addr & ~signature_of(walk);
	return addr >> 48 ? strip_by_trial(walk, addr) : addr;
}

/* The bounds of the stack that was copied, with its absent pages. */
static u64 copy_start(const struct walk *walk)
{
	return walk->stack->registers[walk->isa->sp];
}

static u64 copy_end(const struct walk *walk)
{
	const struct sample_stack *stack = walk->stack;
	const struct stack_extent *last;

	if (!stack->extent_count)
		return copy_start(walk);
	last = &stack->extents[stack->extent_count - 1];
	return last->addr + last->size;
}

/* @was_stated: the address came from call-frame information, and so is no wild guess. */
static bool stop_at_miss(struct walk *walk, bool was_stated)
{
	u64 addr = walk->snapshot.missed_addr;

	if (addr >= copy_start(walk) && addr < copy_end(walk))
		return stop(walk, STACK_END_ABSENT_PAGE);
	if (addr - copy_end(walk) < MAX_FRAME_SIZE && walk->stack->cut != STACK_WHOLE)
		return stop(walk, stack_end_of_cut(walk->stack->cut));
	return stop(walk, was_stated ? STACK_END_OTHER_STACK : STACK_END_NO_RULE);
}

/* Only a signal or a switch of stacks leads anywhere but up. */
static bool has_advanced(const struct walk *walk, u64 old_sp, u64 old_pc)
{
	if (G_LIKELY(sp_of(walk) > old_sp))
		return true;
	if (sp_of(walk) == old_sp)
		return pc_of(walk) != old_pc;
	return sp_of(walk) < copy_start(walk);
}

/* The result of a derived rule is believed only if it returns to just after a call. */
static bool is_credible(const struct walk *walk, const struct frame_rule *rule)
{
	return call_before(walk, pc_of(walk)) &&
	       (rule->kind != RULE_GUESSED || sp_of(walk) % STACK_ALIGNMENT == 0);
}

static enum pc_kind kind_of(const struct walk *walk)
{
	return walk->frame.interrupted ? PC_INTERRUPTED : PC_RETURN;
}

static bool enter_caller(struct walk *walk)
{
	walk->current = look_up(walk, pc_of(walk), kind_of(walk));
	return walk->current.rule && !(walk->current.rule->flags & RULE_FOLLOWS_NO_CALL);
}

static bool is_stated(const struct frame_rule *rule, const struct unwind_frame *frame)
{
	return rule->kind == RULE_SIGNAL || (rule->kind == RULE_STATED && !frame->sp_is_floor);
}

static bool step_by_rule(struct walk *walk, const struct frame_rule *rule)
{
	struct unwind_frame *frame = &walk->frame;
	bool was_stated = is_stated(rule, frame);
	u64 old_sp = sp_of(walk), old_pc = pc_of(walk);
	enum step_result result = rule_apply(rule, frame, &walk->snapshot);

	walk->has_read_return = !result;
	if (result == STEP_NOT_COPIED)
		return stop_at_miss(walk, was_stated);
	if (result)
		return stop(walk, STACK_END_NO_RULE);
	frame->registers[walk->isa->pc] = strip(walk, pc_of(walk));
	if (!was_stated && !is_credible(walk, rule))
		return stop(walk, STACK_END_NO_RULE);
	if (!has_advanced(walk, old_sp, old_pc))
		return stop(walk, STACK_END_BAD_FRAME);
	return enter_caller(walk) || stop(walk, STACK_END_BAD_FRAME);
}

/* What a step that failed has found in the place of a return address. */
enum return_word {
	WORD_UNREAD,
	WORD_UNKNOWN, /* it may be one, into code whose mapping is not known */
	WORD_PRUNED,
	WORD_NO_ADDRESS,
	WORD_PLANTED, /* zero, or code that made no call, as a fiber's first function is given */
};

static enum return_word return_word_of(const struct walk *walk)
{
	u64 word = pc_of(walk);
	const struct frame_rule *rule;

	if (!walk->has_read_return)
		return WORD_UNREAD;
	if (!word)
		return is_pruned(walk->stack) ? WORD_PRUNED : WORD_PLANTED;
	if (word < MIN_CODE_ADDR || word >= MAX_CODE_ADDR ||
	    word - copy_start(walk) <= copy_end(walk) - copy_start(walk))
		return WORD_NO_ADDRESS;
	rule = look_up(walk, word, PC_RETURN).rule;
	return rule && rule->flags & RULE_FOLLOWS_NO_CALL ? WORD_PLANTED : WORD_UNKNOWN;
}

/*
 * A rule has led from @frame to no caller. Either it is wrong, as hand-written code may move the
 * stack pointer untold, or nothing called the function. A rule from other evidence tells which.
 */
static __attribute__((noinline)) bool
step_again(struct walk *walk, const struct unwind_frame *frame, const struct frame_rule *first)
{
	enum pc_kind kind = frame->interrupted ? PC_MISSTATED : PC_MISSTATED_RETURN;
	const struct frame_rule *second = look_up(walk, frame->registers[walk->isa->pc], kind).rule;
	enum return_word word = return_word_of(walk);
	enum stack_end end =
		word == WORD_PRUNED && is_stated(first, frame) ? STACK_END_PRUNED : walk->end;
	u64 cfa = sp_of(walk);

	if (second && second->kind == RULE_ROOT) {
		/* The frame itself was planted, and only seemed to follow a call. */
		if (second->flags & RULE_FOLLOWS_NO_CALL && !frame->interrupted &&
		    walk->backtrace->depth > 1)
			walk->backtrace->depth--;
		return stop(walk, STACK_END_ROOT);
	}
	if (second && second->kind < RULE_ROOT && second->flags & RULE_IS_SECOND_OPINION &&
	    (second->kind != RULE_GUESSED || end == STACK_END_BAD_FRAME || word == WORD_PLANTED ||
	     word == WORD_PRUNED)) {
		walk->frame = *frame;
		if (step_by_rule(walk, second))
			return true;
		if (walk->has_read_return && sp_of(walk) == cfa &&
		    word >= (second->flags & RULE_NEVER_RETURNS ? WORD_PRUNED : WORD_NO_ADDRESS))
			return stop(walk, STACK_END_ROOT);
	} else if (word == WORD_PLANTED && !frame->interrupted && is_stated(first, frame)) {
		/* At a call, stated rules are reliable. */
		return stop(walk, STACK_END_ROOT);
	}
	return stop(walk, end);
}

static bool read_word(struct walk *walk, u64 addr, u64 *value)
{
	return snapshot_read(&walk->snapshot, addr, walk->isa->word_size, value);
}

static bool return_to(struct walk *walk, u64 pc, u64 sp)
{
	struct unwind_frame *frame = &walk->frame;

	frame->known &= ~REGISTER_BIT(walk->isa->link);
	frame_set(frame, walk->isa->pc, pc);
	frame_set(frame, walk->isa->sp, sp);
	frame->interrupted = false;
	return (call_before(walk, pc) && enter_caller(walk)) || stop(walk, STACK_END_NO_RULE);
}

/* If the frame pointer is really a caller's, the return address to that caller lies below it. */
static bool may_hide_caller(struct walk *walk, u64 fp)
{
	u64 size = walk->isa->word_size, word;

	if (fp - sp_of(walk) > MAX_SEARCHED_WORDS * size)
		return true;
	for (u64 addr = sp_of(walk); addr < fp; addr += size)
		if (read_word(walk, addr, &word) && call_before(walk, strip(walk, word)))
			return true;
	return false;
}

/* Where an interrupted function has its return address for as long as it has no frame. */
static bool find_loose_return(struct walk *walk, u64 fp, u64 *addr, u64 *sp)
{
	const struct isa *isa = walk->isa;
	u64 recorded;

	*sp = sp_of(walk);
	if (isa_has_link(isa)) {
		if (!frame_read(&walk->frame, isa->link, addr))
			return false;
		*addr = strip(walk, *addr);
		if (read_word(walk, fp + isa->word_size, &recorded) &&
		    strip(walk, recorded) == *addr)
			return false;
		return call_before(walk, *addr) &&
		       look_up(walk, *addr, PC_RETURN).location != walk->current.location;
	}
	/* Between the push of the frame pointer and the move into it. */
	if (read_word(walk, *sp, &recorded) && recorded == fp)
		*sp += isa->word_size;
	*sp += isa->word_size;
	return read_word(walk, *sp - isa->word_size, addr) && call_before(walk, *addr);
}

/* JIT compilers keep frame pointers. Code in a binary has to show that it does. */
static bool step_by_frame_pointer(struct walk *walk)
{
	const struct isa *isa = walk->isa;
	bool is_jit = walk->current.rule->kind == RULE_JIT;
	u64 fp, caller_fp, pc, sp;

	if (!frame_read(&walk->frame, isa->fp, &fp))
		return stop(walk, STACK_END_NO_RULE);
	if (walk->frame.interrupted && find_loose_return(walk, fp, &pc, &sp)) {
		/* The address may be stale, unless it follows a call from a binary into a JIT. */
		if (is_jit && call_before(walk, pc) == CALL_INDIRECT)
			return return_to(walk, pc, sp);
		if (!is_jit || call_before(walk, pc) == CALL_UNSEEN)
			return stop(walk, is_jit ? STACK_END_JIT_FRAME : STACK_END_NO_RULE);
	}
	if (fp < sp_of(walk) || fp - sp_of(walk) > MAX_FRAME_SIZE || fp % isa->word_size ||
	    (!is_jit && may_hide_caller(walk, fp)))
		return stop(walk, STACK_END_NO_RULE);
	if (!read_word(walk, fp, &caller_fp) || !read_word(walk, fp + isa->word_size, &pc))
		return stop_at_miss(walk, false);
	frame_set(&walk->frame, isa->fp, caller_fp);
	walk->frame.known &= REGISTER_BIT(isa->fp);
	walk->frame.sp_is_floor = isa_has_link(isa);
	return return_to(walk, strip(walk, pc), fp + 2 * (u64)isa->word_size);
}

/* Pruning leaves no result to tell by. But the parent's stack has callers, and a new one none. */
static bool is_new_thread(struct walk *walk)
{
	const struct sample_stack *stack = walk->stack;
	u64 result;

	if (!(walk->current.rule->flags & RULE_ROOT_IF_CHILD))
		return false;
	if (frame_read(&walk->frame, walk->isa->syscall_result, &result))
		return !result;
	return is_pruned(stack) && (stack->cut == STACK_WHOLE || stack->extent_count) &&
	       !may_hide_caller(walk, sp_of(walk) + NEW_STACK_SEARCHED_SIZE);
}

/* The frame pointer, as @rule leaves it, if that points at a frame which is yet to be built. */
static const struct register_rule *unbuilt_frame(const struct frame_rule *rule,
						 const struct isa *isa)
{
	int index =
		rule->kind == RULE_DERIVED && !isa_has_link(isa) ? rule_find(rule, isa->fp) : -1;
	const struct register_rule *how = &rule->registers[MAX(index, 0)];

	return index >= 0 && how->kind == REGISTER_IN_REGISTER && how->base == isa->sp ? how : NULL;
}

/* A prologue that is out of line, as V8 has, is called by a function that has no frame so far. */
static bool step_out_of_prologue(struct walk *walk, const struct register_rule *built)
{
	const struct isa *isa = walk->isa;
	u64 sp = sp_of(walk) + (u64)(s64)built->offset + isa->word_size, fp;

	if (!frame_read(&walk->frame, isa->fp, &fp) || !step_by_rule(walk, walk->current.rule))
		return stop(walk, STACK_END_NO_RULE);
	frame_set(&walk->frame, isa->fp, fp);
	frame_set(&walk->frame, isa->sp, sp);
	walk->is_at_entry = true;
	return true;
}

static bool step_from_entry(struct walk *walk)
{
	u64 pc;

	walk->is_at_entry = false;
	if (!read_word(walk, sp_of(walk), &pc))
		return stop_at_miss(walk, false);
	return return_to(walk, pc, sp_of(walk) + walk->isa->word_size);
}

/* Whether the frame pointer leads up the stack to a record of a call, maybe through others. */
static bool has_record_above(struct walk *walk)
{
	u64 floor = sp_of(walk), fp, pc;

	if (!frame_read(&walk->frame, walk->isa->fp, &fp))
		return false;
	for (int i = 0; i < MAX_SKIPPED_RECORDS && fp >= floor &&
			read_word(walk, fp + walk->isa->word_size, &pc);
	     i++) {
		if (call_before(walk, pc))
			return true;
		floor = fp + 1;
		if (!read_word(walk, fp, &fp))
			break;
	}
	return false;
}

static bool step_by_rules(struct walk *walk)
{
	const struct unwind_frame frame = walk->frame;
	const struct pc_info current = walk->current;
	const struct frame_rule *rule = current.rule;
	const struct register_rule *built = unbuilt_frame(rule, walk->isa);
	enum stack_end end;

	if (G_UNLIKELY(built))
		return step_out_of_prologue(walk, built);
	if (step_by_rule(walk, rule))
		return true;
	if (rule->kind == RULE_SIGNAL ||
	    (walk->end != STACK_END_BAD_FRAME && walk->end != STACK_END_NO_RULE &&
	     walk->end != STACK_END_OTHER_STACK))
		return false;
	if (step_again(walk, &frame, rule))
		return true;
	if (rule->kind == RULE_STATED || isa_has_link(walk->isa))
		return false;
	/* Code that is entered by a jump, or left by a return to another function, fools the
	 * analysis. */
	end = walk->end;
	walk->frame = frame;
	walk->current = current;
	if (end == STACK_END_ROOT && has_record_above(walk))
		end = STACK_END_NO_RULE;
	return step_by_frame_pointer(walk) || stop(walk, end);
}

static bool step_by_own_means(struct walk *walk, const struct frame_rule *derived)
{
	if (derived) {
		const struct unwind_frame frame = walk->frame;
		const struct pc_info current = walk->current;

		if (step_by_rule(walk, derived))
			return true;
		if (stack_end_is_short_of_bytes(walk->end))
			return false;
		walk->frame = frame;
		walk->current = current;
	}
	return step_by_frame_pointer(walk) ||
	       stop(walk, walk->end == STACK_END_NO_RULE ? STACK_END_JIT_NO_CHAIN : walk->end);
}

static bool step_in_generated(struct walk *walk)
{
	struct generated_frame generated = { walk->stack, &walk->snapshot, &walk->frame,
					     walk->backtrace };
	const struct pc_lookup *lookup = walk->lookup;
	u64 old_sp = sp_of(walk), old_pc = pc_of(walk);

	switch (lookup->leave_generated ? lookup->leave_generated(lookup->context, &generated) :
					  GENERATED_UNKNOWN) {
	case GENERATED_LEFT:
		walk->frame.registers[walk->isa->pc] = strip(walk, pc_of(walk));
		return (has_advanced(walk, old_sp, old_pc) && enter_caller(walk)) ||
		       stop(walk, STACK_END_JIT_FRAME);
	case GENERATED_STOPPED:
		/* A runtime need not work out which kind of miss it has met. */
		return generated.end == STACK_END_ABSENT_PAGE ? stop_at_miss(walk, true) :
								stop(walk, generated.end);
	default:
		return step_by_own_means(walk, generated.rule);
	}
}

static bool step(struct walk *walk)
{
	if (G_UNLIKELY(walk->is_at_entry))
		return step_from_entry(walk);
	switch ((enum rule_kind)walk->current.rule->kind) {
	case RULE_ROOT:
		return stop(walk, STACK_END_ROOT);
	case RULE_NO_BINARY:
		return stop(walk, STACK_END_NO_BINARY);
	case RULE_SWITCH:
		return stop(walk, STACK_END_SWITCH);
	case RULE_NONE:
		return step_by_frame_pointer(walk);
	case RULE_JIT:
		return step_in_generated(walk);
	default:
		if (walk->frame.interrupted && is_new_thread(walk))
			return stop(walk, STACK_END_ROOT);
		return step_by_rules(walk);
	}
}

static u64 most_frames(const struct sample_stack *stack, const struct isa *isa)
{
	u64 size = 0;

	for (u32 i = 0; i < stack->extent_count; i++)
		size += stack->extents[i].size;
	return size / isa->word_size + stack->walked_count + MAX_STACKLESS_FRAMES;
}

static u64 known_registers(const struct sample_stack *stack, const struct isa *isa)
{
	u64 all = REGISTER_BIT(isa->register_count) - 1;
	u64 unseen = isa->preserved | (isa_has_link(isa) ? REGISTER_BIT(isa->link) : 0);
	u64 pointers = REGISTER_BIT(isa->sp) | REGISTER_BIT(isa->fp) | REGISTER_BIT(isa->pc) |
		       REGISTER_BIT(isa->link);

	/* In one of the @pointers, a value that was pruned would have led nowhere either. */
	for (u8 reg = 0; is_pruned(stack) && reg < isa->register_count; reg++)
		if (!stack->registers[reg])
			all &= ~REGISTER_BIT(reg) | pointers;
	return stack->is_from_proc ? all & ~unseen : all;
}

/* A stack from /proc has no frame pointer, so a stop for want of it is no fault of the code. */
static enum stack_end end_of_walk(const struct walk *walk)
{
	bool lacks_rule = walk->end == STACK_END_NO_RULE || walk->end == STACK_END_JIT_NO_CHAIN;
	u64 fp;

	if (lacks_rule && walk->stack->is_from_proc &&
	    !frame_read(&walk->frame, walk->isa->fp, &fp))
		return STACK_END_FROM_PROC;
	return walk->end;
}

/* Goes on from the last frame whose caller was not found, which a failed step has spoilt. */
static bool cross(struct walk *walk, const struct chain_joint *joint)
{
	struct crossed_frame to = { &walk->frame, &walk->snapshot, &walk->current };

	walk->end = end_of_walk(walk);
	return crossing_step(&walk->crossing, *joint, to, &walk->end);
}

static struct chain_joint joint_of(const struct walk *walk)
{
	struct chain_joint joint = { walk->current.rule, .pc = pc_of(walk),
				     .interrupted = walk->frame.interrupted };

	frame_read(&walk->frame, walk->isa->link, &joint.link);
	frame_read(&walk->frame, walk->isa->fp, &joint.fp);
	if (!walk->frame.sp_is_floor)
		joint.sp = sp_of(walk);
	return joint;
}

/* After the first step, which may need any register. */
static bool walk_on_by_cache(const struct walk *walk, struct backtrace *backtrace,
			     enum stack_end *end)
{
	const struct unwind_frame *frame = &walk->frame;
	struct cached_frame start = { .pc = pc_of(walk), .sp = sp_of(walk) };

	return !frame->interrupted && !frame->sp_is_floor && !walk->is_at_entry &&
	       frame_read(frame, walk->isa->fp, &start.fp) &&
	       rule_cache_walk(walk->stack, walk->isa, start, &walk->snapshot.current, walk->lookup,
			       backtrace, end);
}

enum stack_end walk_snapshot(const struct sample_stack *stack, const struct isa *isa,
			     struct pc_info leaf, const struct pc_lookup *lookup,
			     struct backtrace *backtrace)
{
	struct walk walk = {
		.stack = stack,
		.isa = isa,
		.lookup = lookup,
		.backtrace = backtrace,
		.snapshot = snapshot_of(stack),
		.frame = { isa, known_registers(stack, isa), .interrupted = true },
		.current = leaf,
		.crossing.chain = { stack, isa, lookup, backtrace, backtrace->depth },
	};

	if (!leaf.rule)
		return STACK_END_NO_MAPPING;
	memcpy(walk.frame.registers, stack->registers, isa->register_count * sizeof(u64));
	if (stack->extent_count)
		walk.snapshot.current = *stack->extents;
	for (u64 done = 0, most = most_frames(stack, isa); done < most; done++) {
		struct chain_joint joint = joint_of(&walk);

		if (!step(&walk) && !cross(&walk, &joint))
			return walk.end;
		backtrace_add_caller(backtrace, pc_of(&walk), kind_of(&walk), walk.current);
		backtrace->sps[backtrace->depth - 1] = sp_of(&walk);
		if (!done && !walk.crossing.has_begun &&
		    walk_on_by_cache(&walk, backtrace, &walk.end))
			return walk.end;
	}
	return STACK_END_BAD_FRAME;
}

enum stack_end walk_from_leaf(const struct sample_stack *stack, const struct isa *isa,
			      const struct pc_lookup *lookup, struct backtrace *backtrace)
{
	struct pc_info leaf;
	enum stack_end end;

	if (rule_cache_walk_all(stack, isa, lookup, backtrace, &end))
		return end;
	leaf = lookup->find(lookup->context, stack->registers[isa->pc], PC_INTERRUPTED);
	backtrace_add(backtrace, leaf.location);
	backtrace->sps[backtrace->depth - 1] = stack->registers[isa->sp];
	return walk_snapshot(stack, isa, leaf, lookup, backtrace);
}

/* Adds the caller of a function without a frame record, which only the link register has. */
static void add_link_caller(struct walk *walk, struct backtrace *backtrace)
{
	const struct isa *isa = walk->isa;
	const struct frame_rule *rule = walk->current.rule;
	const struct sample_stack *stack = walk->stack;
	struct pc_info caller;
	u64 pc;

	if (!rule || rule->kind >= RULE_ROOT || rule->kind == RULE_SIGNAL || !isa_has_link(isa) ||
	    stack->register_count < isa->register_count ||
	    rule_find(rule, rule->return_register) >= 0)
		return;
	pc = strip(walk, stack->registers[rule->return_register]);
	caller = look_up(walk, pc, PC_RETURN);
	if (caller.rule) {
		walk->current = caller;
		backtrace_add(backtrace, caller.location);
	}
}

enum stack_end walk_chain(const struct sample_stack *stack, const struct isa *isa,
			  struct pc_info leaf, const struct pc_lookup *lookup,
			  struct backtrace *backtrace)
{
	struct walk walk = { .stack = stack, .isa = isa, .lookup = lookup, .current = leaf };
	struct chain_walk chain = { stack, isa, lookup, backtrace, backtrace->depth };

	add_link_caller(&walk, backtrace);
	for (u32 i = 0; !walk.current.rule || walk.current.rule->kind != RULE_ROOT; i++) {
		if (i == stack->user_chain_length)
			return stack->cut == STACK_WHOLE || stack->cut == STACK_CUT_FAULT ?
				       STACK_END_CHAIN :
				       stack_end_of_cut(stack->cut);
		if (walk.current.rule && walk.current.rule->kind == RULE_SWITCH &&
		    !frame_chain_cross_at(&chain, walk.current.rule, i))
			return STACK_END_SWITCH;
		walk.current = look_up(&walk, strip(&walk, stack->user_chain[i]), PC_RETURN);
		/* Code without frame pointers ends most chains, with whatever the register held. */
		if (!walk.current.rule)
			return STACK_END_CHAIN;
		backtrace_add(backtrace, walk.current.location);
	}
	return chain.has_gap ? STACK_END_SWITCH_GAP : STACK_END_ROOT;
}
