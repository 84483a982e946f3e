// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/annotate/stages.h"

/* How many instructions back a costly one is sought, since a counter's interrupt comes late. */
#define COUNTER_SKID 6
#define MOST_PADDING 16

static u32 jump_target(const struct piece *piece, const struct step *step)
{
	const struct instruction *does = &step->opcode.does;

	return does->flow == FLOW_JUMP || does->flow == FLOW_BRANCH ?
		       piece_find(piece, does->target) :
		       NO_INDEX;
}

static bool step_is_padding(const struct step *step)
{
	return (step->opcode.traits & OPCODE_IS_PADDING) && !step->heat.self.samples;
}

static void blocks_split(struct piece *piece)
{
	g_autofree bool *leads = g_new0(bool, piece->steps->len + 1);
	bool is_dead = false;

	leads[0] = true;
	for (u32 i = 0; i < piece->steps->len; i++) {
		const struct step *step = piece_step(piece, i);
		u32 target = jump_target(piece, step);

		if (target != NO_INDEX)
			leads[target] = true;
		/* Padding that never runs is a block of its own: a jump table may lead past it. */
		leads[i] |= is_dead && !step_is_padding(step);
		is_dead = !opcode_runs_on(&step->opcode) || (is_dead && step_is_padding(step));
		leads[i + 1] |= opcode_ends_block(&step->opcode);
	}
	for (u32 i = 0; i < piece->steps->len; i++) {
		struct block block = { .first = i, .feeder = NO_INDEX };

		if (leads[i])
			g_array_append_val(piece->blocks, block);
		piece_step(piece, i)->block = piece->blocks->len - 1;
		piece_block(piece, piece->blocks->len - 1)->count++;
	}
}

static bool block_is_dead(const struct piece *piece, const struct block *block)
{
	return block->first && !opcode_runs_on(&piece_step(piece, block->first - 1)->opcode) &&
	       step_is_padding(piece_step(piece, block->first + block->count - 1));
}

static void feeder_offer(struct piece *piece, const u64 *warmths, struct block *block, u32 step)
{
	if (block->feeder == NO_INDEX || warmths[piece_step(piece, step)->block] >
						 warmths[piece_step(piece, block->feeder)->block])
		block->feeder = step;
}

/* Of the blocks that lead to one, that with the most samples is taken to do so most often. */
static void feeders_find(struct piece *piece)
{
	g_autofree u64 *warmths = g_new0(u64, piece->blocks->len);
	struct block tabled = { .feeder = NO_INDEX };

	array_for_each(struct step, step, piece->steps)
		warmths[step->block] += step->heat.self.samples + !!step->heat.calls.samples;
	for (u32 i = 0; i < piece->blocks->len; i++) {
		const struct block *block = piece_block(piece, i);
		u32 last = block->first + block->count - 1;
		struct step *step = piece_step(piece, last);
		u32 target = jump_target(piece, step);

		if (target != NO_INDEX) {
			step->target_block = piece_step(piece, target)->block;
			feeder_offer(piece, warmths, piece_block(piece, step->target_block), last);
		}
		if (step->opcode.does.flow == FLOW_SWITCH)
			feeder_offer(piece, warmths, &tabled, last);
		if (i + 1 < piece->blocks->len && opcode_runs_on(&step->opcode) &&
		    !block_is_dead(piece, block))
			feeder_offer(piece, warmths, piece_block(piece, i + 1), last);
	}
	array_for_each(struct block, block, piece->blocks)
		if (block->feeder == NO_INDEX && block->first)
			block->feeder = tabled.feeder;
}

static u32 step_before(const struct piece *piece, u32 index)
{
	const struct block *block = piece_block(piece, piece_step(piece, index)->block);

	return index == block->first ? block->feeder : index - 1;
}

static u32 working_step_before(const struct piece *piece, u32 index)
{
	for (int i = 0; i < MOST_PADDING; i++) {
		index = step_before(piece, index);
		if (index == NO_INDEX ||
		    !(piece_step(piece, index)->opcode.traits & OPCODE_IS_PADDING))
			break;
	}
	return index;
}

static enum blame step_cost(const struct step *step)
{
	if (step->opcode.does.flow == FLOW_CALL)
		return BLAME_CALLEE;
	if (step->opcode.traits & OPCODE_IS_SLOW)
		return BLAME_SLOW;
	if (step->opcode.traits & OPCODE_USES_MEMORY)
		return BLAME_MEMORY;
	return opcode_ends_block(&step->opcode) ? BLAME_BRANCH : BLAME_PREVIOUS;
}

/* A comparison and the branch on it mostly retire as one. */
static bool is_fused(const struct piece *piece, u32 index)
{
	const struct step *step = piece_step(piece, index);

	return step->opcode.does.flow == FLOW_BRANCH && index && step[-1].block == step->block &&
	       (step[-1].opcode.traits & OPCODE_COMPARES);
}

/*
 * An interrupt waits for the oldest instruction to retire, and records the address of the next.
 * So the culprit is what ran just before, unless something costly is within the reach of the skid.
 */
static void culprit_find(const struct piece *piece, u32 index, bool is_timer)
{
	struct step *step = piece_step(piece, index);
	u32 at = step->culprit = working_step_before(piece, index);

	if (step->opcode.traits & OPCODE_REPEATS) {
		step->culprit = index;
		step->blame = BLAME_ITSELF;
		return;
	}
	if (at == NO_INDEX) {
		step->blame = piece->has_entry && !step->block ? BLAME_CALLER : BLAME_UNKNOWN;
		return;
	}
	step->blame = step_cost(piece_step(piece, at));
	for (int reach = is_timer ? 1 + (is_fused(piece, at) || is_fused(piece, index)) :
				    COUNTER_SKID;
	     reach && at != NO_INDEX; reach--, at = working_step_before(piece, at)) {
		enum blame cost = step_cost(piece_step(piece, at));

		if (cost >= BLAME_MEMORY) {
			step->culprit = at;
			step->blame = cost;
			return;
		}
	}
}

static enum frame_part culprit_part(const struct piece *piece, const struct step *step)
{
	if (step->blame == BLAME_CALLER)
		return PART_PROLOGUE;
	return (step->culprit == NO_INDEX ? step : piece_step(piece, step->culprit))->opcode.part;
}

static void causes_find(struct piece *piece, bool is_timer)
{
	for (u32 i = 0; i < piece->steps->len; i++) {
		struct step *step = piece_step(piece, i);
		struct tally inexact = step_inexact(step);

		tally_add(&step->heat.cause, step->exact);
		tally_add(&step->parts[step->opcode.part], step->exact);
		if (inexact.samples && piece->has_code)
			culprit_find(piece, i, is_timer);
		tally_add(&step->parts[culprit_part(piece, step)], inexact);
		if (step->culprit != NO_INDEX)
			tally_add(&piece_step(piece, step->culprit)->heat.cause, inexact);
	}
}

void piece_flow_trace(struct piece *piece, bool is_timer)
{
	blocks_split(piece);
	feeders_find(piece);
	causes_find(piece, is_timer);
	array_for_each(struct step, step, piece->steps) {
		struct block *block = piece_block(piece, step->block);

		if (!step->frame_count)
			continue;
		block->is_own = true;
		heat_add(&block->heat, &step->heat);
		heat_add(&piece->heat, &step->heat);
	}
}
