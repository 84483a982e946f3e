// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "base/table.h"
#include "unwind/prune.h"

/* A stack whose copy was cut is taken to go on this far. */
#define UNCOPIED_STACK_SIZE MIB
#define ADDRESS_BITS 48
#define GRANULE_SIZE (256 * KIB)

struct pruner {
	const struct code_set *code;
	u64 code_mask; /* without the pointer-authentication code */
	u64 stack_addr;
	u64 stack_size;
};

static inline size_t filter_bit(u64 granule)
{
	return (hash_u64(granule) >> 32) % CODE_FILTER_BITS;
}

void code_set_index(struct code_set *code)
{
	memset(code->filter, 0, sizeof(code->filter));
	for (size_t i = 0; i < code->ranges.count; i++) {
		u64 first = code->ranges.items[i].addr / GRANULE_SIZE;
		u64 last = code->ranges.items[i].end_addr / GRANULE_SIZE;

		if (last - first >= CODE_FILTER_BITS) {
			memset(code->filter, 0xff, sizeof(code->filter));
			return;
		}
		for (u64 granule = first; granule <= last; granule++)
			code->filter[filter_bit(granule) / 8] |= 1 << filter_bit(granule) % 8;
	}
}

inline bool code_set_has(const struct code_set *code, u64 addr)
{
	size_t bit = filter_bit(addr / GRANULE_SIZE), rank;

	if (!(code->filter[bit / 8] >> bit % 8 & 1) || !addr)
		return false;
	rank = ranges_rank(&code->ranges, addr);
	return rank && addr <= code->ranges.items[rank - 1].end_addr;
}

/* 0 unless @word points into code. */
static inline u64 code_pointer(const struct pruner *pruner, u64 word)
{
	u64 addr = word & pruner->code_mask;

	return code_set_has(pruner->code, addr) ? addr : 0;
}

static inline u64 word_prune(const struct pruner *pruner, u64 word)
{
	return word - pruner->stack_addr <= pruner->stack_size ? word : code_pointer(pruner, word);
}

static inline void extent_prune(const struct pruner *pruner, const struct stack_extent *extent,
				size_t word_size)
{
	size_t lead = MIN((0 - extent->addr) % word_size, extent->size);
	u8 *at = (u8 *)extent->bytes, *end = at + extent->size;

	memset(at, 0, lead);
	for (at += lead; (size_t)(end - at) >= word_size; at += word_size) {
		u64 word = 0;

		memcpy(&word, at, word_size);
		word = word_prune(pruner, word);
		memcpy(at, &word, word_size);
	}
	memset(at, 0, (size_t)(end - at));
}

static struct pruner pruner_of(const struct sample_stack *stack, const struct isa *isa,
			       const struct code_set *code)
{
	struct pruner pruner = { code, .stack_addr = stack->registers[isa->sp] };

	pruner.code_mask = ~isa_signature(isa, stack);
	if (isa->signs_returns && !isa_signature(isa, stack))
		pruner.code_mask = ((u64)1 << ADDRESS_BITS) - 1;
	if (stack->extent_count) {
		const struct stack_extent *last = &stack->extents[stack->extent_count - 1];

		pruner.stack_addr = stack->extents->addr;
		pruner.stack_size = last->addr + last->size - pruner.stack_addr;
	}
	pruner.stack_size += stack->cut == STACK_WHOLE ? 0 : UNCOPIED_STACK_SIZE;
	return pruner;
}

void stack_prune(struct sample_stack *stack, const struct isa *isa, const struct code_set *code)
{
	const struct pruner pruner = pruner_of(stack, isa, code);
	u64 *registers = (u64 *)stack->registers, *chain = (u64 *)stack->user_chain;

	stack->form = STACK_PRUNED;
	stack->register_count = isa->register_count;
	for (u8 reg = 0; reg < isa->register_count; reg++)
		if (reg != isa->pc && reg != isa->sp)
			registers[reg] = word_prune(&pruner, registers[reg]);
	for (u32 i = 0; i < stack->user_chain_length; i++) {
		chain[i] = code_pointer(&pruner, chain[i]);
		if (!chain[i])
			stack->user_chain_length = i;
	}
	for (u32 i = 0; i < stack->extent_count; i++) {
		if (isa->word_size == sizeof(u64))
			extent_prune(&pruner, &stack->extents[i], sizeof(u64));
		else
			extent_prune(&pruner, &stack->extents[i], sizeof(u32));
	}
}
