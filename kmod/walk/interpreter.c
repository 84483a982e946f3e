// SPDX-License-Identifier: GPL-2.0-only
/*
 * The profiled process chooses the values that a walk computes with, and can train the branch
 * predictor. So each index is masked as well as checked.
 */
#ifdef __KERNEL__
#include <linux/build_bug.h>
#include <linux/nospec.h>
#include <linux/string.h>
#endif

#include "interpreter.h"

#define HASH_FACTOR 0x9e3779b97f4a7c15ULL
/* In the owner of a note, whose second word is its value. */
#define IS_NOTE (1ULL << 63)

/* The fields that an operation uses. */
enum {
	SETS_REG = 1 << 0,
	READS_REG = 1 << 1,
	HAS_OPERAND = 1 << 2,
	HAS_TARGET = 1 << 3,
	HAS_SIZE = 1 << 4,
};

static unsigned int fields_of(enum blip_walk_op op)
{
	switch (op) {
	case BLIP_WALK_MOVE ... BLIP_WALK_USER_REGISTER:
	case BLIP_WALK_RECALL:
		return SETS_REG | HAS_OPERAND;
	case BLIP_WALK_THREAD_POINTER:
	case BLIP_WALK_THREAD_ID:
		return SETS_REG;
	case BLIP_WALK_JUMP_IF_EQUAL ... BLIP_WALK_JUMP_IF_NOT_BELOW:
	case BLIP_WALK_JUMP_IF_SEEN:
	case BLIP_WALK_COPY:
		return READS_REG | HAS_OPERAND | HAS_TARGET;
	case BLIP_WALK_LOAD:
		return SETS_REG | HAS_OPERAND | HAS_TARGET | HAS_SIZE;
	case BLIP_WALK_HASH:
		return SETS_REG | HAS_OPERAND | HAS_TARGET;
	case BLIP_WALK_EMIT:
		return HAS_OPERAND;
	case BLIP_WALK_REMEMBER:
	case BLIP_WALK_NOTE:
		return READS_REG | HAS_OPERAND;
	default:
		return 0;
	}
}

static bool instruction_is_valid(const struct blip_walk_instruction *at, u32 count)
{
	unsigned int fields = fields_of(at->op);

	if (at->op > BLIP_WALK_RECALL || at->reg >= BLIP_WALK_REGISTERS ||
	    at->base >= BLIP_WALK_REGISTERS || at->target >= count)
		return false;
	if (at->reg ? !(fields & (SETS_REG | READS_REG)) : fields & SETS_REG)
		return false;
	if (((at->base || at->value) && !(fields & HAS_OPERAND)) ||
	    (at->target && !(fields & HAS_TARGET)))
		return false;
	if (!(fields & HAS_SIZE))
		return !at->size;
	return at->size == 1 || at->size == 2 || at->size == 4 || at->size == 8;
}

bool walk_is_valid(const struct blip_walk_instruction *instructions, u32 count)
{
	if (!count || count > BLIP_WALK_MAX_INSTRUCTIONS)
		return false;
	for (u32 i = 0; i < count; i++) {
		if (!instruction_is_valid(&instructions[i], count))
			return false;
	}
	return instructions[count - 1].op == BLIP_WALK_STOP;
}

static struct seen_key *seen_set(const struct walk_run *run, u64 first, u64 second)
{
	u64 hash = ((run->owner * HASH_FACTOR + first) * HASH_FACTOR + second) * HASH_FACTOR;

	return run->seen->sets[hash >> (64 - SEEN_SET_BITS)];
}

static bool is_seen(const struct walk_run *run, u64 first, u64 second)
{
	const struct seen_key *set;

	if (!run->seen)
		return false;
	set = seen_set(run, first, second);
	for (const struct seen_key *key = set; key < set + SEEN_WAYS; key++) {
		if (key->words[0] == first && key->words[1] == second && key->owner == run->owner)
			return true;
	}
	return false;
}

static void push(struct seen_key *set, struct seen_key key)
{
	memmove(set + 1, set, (SEEN_WAYS - 1) * sizeof(*set));
	*set = key;
}

static void remember(const struct walk_run *run, u64 first, u64 second)
{
	if (run->seen && !is_seen(run, first, second))
		push(seen_set(run, first, second),
		     (struct seen_key){ run->owner, { first, second } });
}

static struct seen_key *find_note(const struct walk_run *run, u64 name)
{
	struct seen_key *set;

	if (!run->seen)
		return NULL;
	set = seen_set(run, name, 0);
	for (struct seen_key *key = set; key < set + SEEN_WAYS; key++) {
		if (key->words[0] == name && key->owner == (run->owner | IS_NOTE))
			return key;
	}
	return NULL;
}

static void note(const struct walk_run *run, u64 name, u64 value)
{
	struct seen_key *old = find_note(run, name);

	if (old)
		old->words[1] = value;
	else if (run->seen)
		push(seen_set(run, name, 0),
		     (struct seen_key){ run->owner | IS_NOTE, { name, value } });
}

static u64 recall(const struct walk_run *run, u64 name)
{
	const struct seen_key *key = find_note(run, name);

	return key ? key->words[1] : 0;
}

static u64 room_of(const struct walk_run *run)
{
	return (run->limit - run->to) * sizeof(u64);
}

/* There is room for @size. */
static bool copy(struct walk_run *run, u64 addr, u64 size)
{
	u32 words;

	size = array_index_nospec(size, room_of(run) + 1);
	if (!size)
		return true;
	words = (size + sizeof(u64) - 1) / sizeof(u64);
	run->to[words - 1] = 0;
	if (!walk_read(run, run->to, addr, size))
		return false;
	run->to += words;
	return true;
}

/* Each round is reversible, so bytes that differ in only one word never collide. */
static bool hash(struct walk_run *run, u64 *reg, u64 addr)
{
	u64 words[BLIP_WALK_MAX_HASHED / sizeof(u64) + 1];
	u64 size = *reg < BLIP_WALK_MAX_HASHED ? *reg : BLIP_WALK_MAX_HASHED;
	u64 state = *reg * HASH_FACTOR;

	size = array_index_nospec(size, BLIP_WALK_MAX_HASHED + 1);
	words[size / sizeof(u64)] = 0;
	if (size && !walk_read(run, words, addr, size))
		return false;
	for (u32 i = 0; i <= size / sizeof(u64); i++) {
		state = (state ^ words[i]) * HASH_FACTOR;
		state = (state ^ state >> 32) * HASH_FACTOR;
		state ^= state >> 29;
	}
	*reg = state;
	return true;
}

static bool try_read(struct walk_run *run, const struct blip_walk_instruction *at, u64 *reg,
		     u64 addr)
{
	if (at->op == BLIP_WALK_LOAD)
		return walk_read_number(run, reg, addr, at->size);
	return at->op == BLIP_WALK_COPY ? copy(run, addr, *reg) : hash(run, reg, addr);
}

static u64 compute(struct walk_run *run, enum blip_walk_op op, u64 value, u64 operand)
{
	switch (op) {
	case BLIP_WALK_MOVE:
		return operand;
	case BLIP_WALK_ADD:
		return value + operand;
	case BLIP_WALK_SUBTRACT:
		return value - operand;
	case BLIP_WALK_MULTIPLY:
		return value * operand;
	case BLIP_WALK_AND:
		return value & operand;
	case BLIP_WALK_OR:
		return value | operand;
	case BLIP_WALK_XOR:
		return value ^ operand;
	case BLIP_WALK_SHIFT_LEFT:
		return value << operand % 64;
	case BLIP_WALK_SHIFT_RIGHT:
		return value >> operand % 64;
	case BLIP_WALK_SHIFT_RIGHT_SIGNED:
		return (s64)value >> operand % 64;
	case BLIP_WALK_RECALL:
		return recall(run, operand);
	default:
		return walk_ask(run, op, operand);
	}
}

enum blip_walk_end walk_interpret(struct walk_run *run)
{
	const struct blip_walk_instruction *instructions = run->instructions;
	u32 mask = run->mask, next = 0, reads = 0, faults = 0;
	u64 registers[BLIP_WALK_REGISTERS] = {};

	for (u32 steps = BLIP_WALK_MAX_STEPS; steps; steps--) {
		const struct blip_walk_instruction *at = &instructions[next++ & mask];
		u64 operand = registers[at->base % BLIP_WALK_REGISTERS] + at->value;
		u64 *reg = &registers[at->reg % BLIP_WALK_REGISTERS];
		bool jumps = false;

		switch (at->op) {
		case BLIP_WALK_STOP:
			return BLIP_WALK_END_STOP;
		case BLIP_WALK_JUMP_IF_EQUAL:
			jumps = *reg == operand;
			break;
		case BLIP_WALK_JUMP_IF_NOT_EQUAL:
			jumps = *reg != operand;
			break;
		case BLIP_WALK_JUMP_IF_BELOW:
			jumps = *reg < operand;
			break;
		case BLIP_WALK_JUMP_IF_NOT_BELOW:
			jumps = *reg >= operand;
			break;
		case BLIP_WALK_JUMP_IF_SEEN:
			jumps = is_seen(run, *reg, operand);
			break;
		case BLIP_WALK_REMEMBER:
			remember(run, *reg, operand);
			break;
		case BLIP_WALK_NOTE:
			note(run, operand, *reg);
			break;
		case BLIP_WALK_EMIT:
			if (run->to >= run->limit)
				return BLIP_WALK_END_OUTPUT;
			*run->to++ = operand;
			break;
		case BLIP_WALK_COPY:
			if (*reg > room_of(run))
				return BLIP_WALK_END_OUTPUT;
			fallthrough;
		case BLIP_WALK_LOAD:
		case BLIP_WALK_HASH:
			if (++reads > BLIP_WALK_MAX_READS)
				return BLIP_WALK_END_BUDGET;
			if (try_read(run, at, reg, operand))
				break;
			if (!at->target)
				return BLIP_WALK_END_FAULT;
			if (++faults == BLIP_WALK_MAX_FAULTS)
				return BLIP_WALK_END_BUDGET;
			jumps = true;
			break;
		default:
			*reg = compute(run, at->op, *reg, operand);
		}
		if (jumps)
			next = at->target;
	}
	return BLIP_WALK_END_BUDGET;
}
