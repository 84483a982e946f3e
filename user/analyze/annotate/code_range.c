// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/annotate/code_range.h"

/* A counter's interrupt comes late, so a costly instruction is sought this many back. */
#define COUNTER_SKID 6
#define MOST_PADDING 16

const char *const frame_phase_names[] = { "body", "prologue", "epilogue" };

u32 code_range_find(const struct code_range *range, u64 addr)
{
	const struct insn *insn = range_insn(range, 0);

	for (u32 count = range->insns->len; count > 1; count -= count / 2)
		if (insn[count / 2].disasm.addr <= addr)
			insn += count / 2;
	return addr - insn->disasm.addr < insn->disasm.does.size ?
		       (u32)(insn - range_insn(range, 0)) :
		       NO_INDEX;
}

static bool is_on_entry_line(const struct code_range *range, const struct insn *insn)
{
	const struct insn *entry = range_insn(range, 0);

	return insn->frame_count == 1 && entry->frame_count == 1 && entry->frames->line &&
	       insn->frames->line == entry->frames->line &&
	       insn->frames->file == entry->frames->file;
}

/*
 * Corrects the prologue that the disassembler found. A .cold section has none. Elsewhere it also
 * takes in the code on the line of the opening brace that stores arguments and a canary.
 */
static void prologue_adjust(struct code_range *range)
{
	struct insn *entry = range_insn(range, 0), *end = entry,
		    *last = entry + range->insns->len - 1;

	for (struct insn *insn = entry; !range->has_entry && insn <= last; insn++)
		if (insn->disasm.phase == PHASE_PROLOGUE)
			insn->disasm.phase = PHASE_BODY;
	if (entry->disasm.phase != PHASE_PROLOGUE)
		return;
	while (end < last && end->disasm.does.flow == FLOW_NEXT && is_on_entry_line(range, end))
		end++;
	/* A function written on one line has its body on that line too, so add nothing. */
	if (is_on_entry_line(range, end))
		return;
	for (struct insn *insn = entry; insn < end; insn++)
		if (insn->disasm.traits & INSN_USES_FRAME)
			insn->disasm.phase = PHASE_PROLOGUE;
}

static u32 jump_target(const struct code_range *range, const struct insn *insn)
{
	const struct instruction *does = &insn->disasm.does;

	return does->flow == FLOW_JUMP || does->flow == FLOW_BRANCH ?
		       code_range_find(range, does->target) :
		       NO_INDEX;
}

static bool insn_is_padding(const struct insn *insn)
{
	return (insn->disasm.traits & INSN_IS_PADDING) && !insn->cost.self.samples;
}

static void blocks_split(struct code_range *range)
{
	g_autofree bool *starts_block = g_new0(bool, range->insns->len + 1);
	bool is_dead = false;

	starts_block[0] = true;
	for (u32 i = 0; i < range->insns->len; i++) {
		const struct insn *insn = range_insn(range, i);
		u32 target = jump_target(range, insn);

		if (target != NO_INDEX)
			starts_block[target] = true;
		/* Padding that never runs is a block of its own: a jump table may lead past it. */
		starts_block[i] |= is_dead && !insn_is_padding(insn);
		is_dead = !insn_runs_on(&insn->disasm) || (is_dead && insn_is_padding(insn));
		starts_block[i + 1] |= insn_ends_block(&insn->disasm);
	}
	for (u32 i = 0; i < range->insns->len; i++) {
		struct basic_block block = { .first = i, .predecessor = NO_INDEX };

		if (starts_block[i])
			g_array_append_val(range->blocks, block);
		range_insn(range, i)->block = range->blocks->len - 1;
		range_block(range, range->blocks->len - 1)->count++;
	}
}

static bool block_is_dead(const struct code_range *range, const struct basic_block *block)
{
	return block->first && !insn_runs_on(&range_insn(range, block->first - 1)->disasm) &&
	       insn_is_padding(range_insn(range, block->first + block->count - 1));
}

static void predecessor_offer(struct code_range *range, const u64 *samples,
			      struct basic_block *block, u32 insn)
{
	if (block->predecessor == NO_INDEX ||
	    samples[range_insn(range, insn)->block] >
		    samples[range_insn(range, block->predecessor)->block])
		block->predecessor = insn;
}

/* Gives each block a predecessor: of the blocks that lead to it, the one with the most samples. */
static void predecessors_find(struct code_range *range)
{
	g_autofree u64 *samples = g_new0(u64, range->blocks->len);
	struct basic_block switch_target = { .predecessor = NO_INDEX };

	array_for_each(struct insn, insn, range->insns)
		samples[insn->block] += insn->cost.self.samples + !!insn->cost.calls.samples;
	for (u32 i = 0; i < range->blocks->len; i++) {
		const struct basic_block *block = range_block(range, i);
		u32 last = block->first + block->count - 1;
		struct insn *insn = range_insn(range, last);
		u32 target = jump_target(range, insn);

		if (target != NO_INDEX) {
			insn->target_block = range_insn(range, target)->block;
			predecessor_offer(range, samples, range_block(range, insn->target_block),
					  last);
		}
		if (insn->disasm.does.flow == FLOW_SWITCH)
			predecessor_offer(range, samples, &switch_target, last);
		if (i + 1 < range->blocks->len && insn_runs_on(&insn->disasm) &&
		    !block_is_dead(range, block))
			predecessor_offer(range, samples, range_block(range, i + 1), last);
	}
	array_for_each(struct basic_block, block, range->blocks)
		if (block->predecessor == NO_INDEX && block->first)
			block->predecessor = switch_target.predecessor;
}

static u32 insn_before(const struct code_range *range, u32 index)
{
	const struct basic_block *block = range_block(range, range_insn(range, index)->block);

	return index == block->first ? block->predecessor : index - 1;
}

static u32 non_padding_before(const struct code_range *range, u32 index)
{
	for (int i = 0; i < MOST_PADDING; i++) {
		index = insn_before(range, index);
		if (index == NO_INDEX ||
		    !(range_insn(range, index)->disasm.traits & INSN_IS_PADDING))
			break;
	}
	return index;
}

static enum cause_reason insn_reason(const struct insn *insn)
{
	if (insn->disasm.does.flow == FLOW_CALL)
		return CAUSED_BY_CALLEE;
	if (insn->disasm.traits & INSN_IS_SLOW)
		return CAUSED_BY_SLOW;
	if (insn->disasm.traits & INSN_USES_MEMORY)
		return CAUSED_BY_MEMORY;
	return insn_ends_block(&insn->disasm) ? CAUSED_BY_BRANCH : CAUSED_BY_PREVIOUS;
}

/* A comparison and the branch on it mostly retire as one. */
static bool is_fused(const struct code_range *range, u32 index)
{
	const struct insn *insn = range_insn(range, index);

	return insn->disasm.does.flow == FLOW_BRANCH && index && insn[-1].block == insn->block &&
	       (insn[-1].disasm.traits & INSN_COMPARES);
}

/*
 * An interrupt waits for the oldest instruction to retire, and records the address of the next.
 * So the cause is what ran just before, unless something costly is within the reach of the skid.
 */
static void cause_find(const struct code_range *range, u32 index, bool is_timer)
{
	struct insn *insn = range_insn(range, index);
	u32 at = insn->cause = non_padding_before(range, index);

	if (insn->disasm.traits & INSN_REPEATS) {
		insn->cause = index;
		insn->reason = CAUSED_BY_ITSELF;
		return;
	}
	if (at == NO_INDEX) {
		insn->reason =
			range->has_entry && !insn->block ? CAUSED_BY_CALLER : CAUSED_BY_UNKNOWN;
		return;
	}
	insn->reason = insn_reason(range_insn(range, at));
	for (int reach = is_timer ? 1 + (is_fused(range, at) || is_fused(range, index)) :
				    COUNTER_SKID;
	     reach && at != NO_INDEX; reach--, at = non_padding_before(range, at)) {
		enum cause_reason reason = insn_reason(range_insn(range, at));

		if (reason >= CAUSED_BY_MEMORY) {
			insn->cause = at;
			insn->reason = reason;
			return;
		}
	}
}

static enum frame_phase cause_phase(const struct code_range *range, const struct insn *insn)
{
	if (insn->reason == CAUSED_BY_CALLER)
		return PHASE_PROLOGUE;
	return (insn->cause == NO_INDEX ? insn : range_insn(range, insn->cause))->disasm.phase;
}

static void causes_find(struct code_range *range, bool is_timer)
{
	for (u32 i = 0; i < range->insns->len; i++) {
		struct insn *insn = range_insn(range, i);
		struct tally inexact = insn_inexact(insn);

		tally_add(&insn->cost.cause, insn->cost.exact);
		tally_add(&insn->cost.phases[insn->disasm.phase], insn->cost.exact);
		if (inexact.samples && range->has_code)
			cause_find(range, i, is_timer);
		tally_add(&insn->cost.phases[cause_phase(range, insn)], inexact);
		if (insn->cause != NO_INDEX)
			tally_add(&range_insn(range, insn->cause)->cost.cause, inexact);
	}
}

void code_range_analyze(struct code_range *range, bool is_timer)
{
	prologue_adjust(range);
	blocks_split(range);
	predecessors_find(range);
	causes_find(range, is_timer);
	array_for_each(struct insn, insn, range->insns) {
		struct basic_block *block = range_block(range, insn->block);

		if (!insn->frame_count)
			continue;
		block->is_own = true;
		cost_add(&block->cost, &insn->cost);
		cost_add(&range->cost, &insn->cost);
	}
}

void code_range_clear(void *data)
{
	struct code_range *range = data;

	array_for_each(struct insn, insn, range->insns)
		g_free((void *)insn->frames);
	g_array_unref(range->insns);
	g_array_unref(range->blocks);
}
