/* SPDX-License-Identifier: GPL-2.0-only */
/* Where a walk has got to, and the small moves that each kind of step is made of. */
#pragma once

#include "unwind/crossing/crossing.h"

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
	bool is_at_entry;     /* whatever its rule says, @frame has only a return address */
	bool has_read_return; /* the last rule that was applied gave a program counter */
};

static inline bool walk_stop(struct walk *walk, enum stack_end end)
{
	walk->end = end;
	return false;
}

static inline bool stack_is_pruned(const struct sample_stack *stack)
{
	return stack->form == STACK_PRUNED;
}

static inline u64 walk_pc(const struct walk *walk)
{
	return walk->frame.registers[walk->isa->pc];
}

static inline u64 walk_sp(const struct walk *walk)
{
	return walk->frame.registers[walk->isa->sp];
}

static inline enum call_kind walk_call_before(const struct walk *walk, u64 addr)
{
	return walk->lookup->call_before(walk->lookup->context, addr);
}

static inline struct pc_info walk_look_up(const struct walk *walk, u64 pc, enum pc_kind kind)
{
	return walk->lookup->find(walk->lookup->context, pc, kind);
}

static inline enum pc_kind walk_pc_kind(const struct walk *walk)
{
	return walk->frame.interrupted ? PC_INTERRUPTED : PC_RETURN;
}

static inline bool walk_read_word(struct walk *walk, u64 addr, u64 *value)
{
	return snapshot_read(&walk->snapshot, addr, walk->isa->word_size, value);
}

static inline u64 walk_copy_start(const struct walk *walk)
{
	return walk->stack->registers[walk->isa->sp];
}

/* The end of the stack that was copied, with its absent pages. */
u64 walk_copy_end(const struct walk *walk);
/* Takes the pointer-authentication code off a return address. */
u64 walk_strip(const struct walk *walk, u64 addr);
/* @was_stated: the address came from call-frame information, and so is no wild guess. */
bool walk_stop_at_miss(struct walk *walk, bool was_stated);
/* Only a signal or a switch of stacks leads anywhere but up. */
bool walk_has_advanced(const struct walk *walk, u64 old_sp, u64 old_pc);
bool walk_enter_caller(struct walk *walk);
bool walk_return_to(struct walk *walk, u64 pc, u64 sp);
