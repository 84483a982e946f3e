/* SPDX-License-Identifier: GPL-2.0-only */
/* Turns the samples of a chunk into columns. */
#pragma once

#include "capture/codec/stack_codec.h"
#include "capture/types/record.h"

struct packer {
	u8 *fixed; /* FIXED_COLUMN_COUNT columns of PACKER_MAX_SAMPLES */
	u32 count;
	struct buffer columns[COLUMN_COUNT]; /* the columns that are not fixed */
	struct table predictors;
	struct predictor *predictor;
	struct table ip_numbers;
	u64 new_ip[2]; /* the last new address, by the low bit of the mode */
	struct stack_packer stacks;
};

/* Not a multiple of the page size, so that the columns do not share cache sets. */
#define PACKER_MAX_SAMPLES ((size_t)65000)

void packer_init(struct packer *packer);
void packer_deinit(struct packer *packer);
/* Forgets all earlier samples, for a new chunk. */
void packer_restart(struct packer *packer);
/* Empties the columns, for a new block. */
void packer_clear(struct packer *packer);
/* Completes the columns, at the end of a block. */
void packer_finish(struct packer *packer);

struct blob packer_column(const struct packer *packer, enum column column);
/* The size of all columns; before packer_finish(), an estimate. */
size_t packer_size(const struct packer *packer);

/*
 * Adds samples that differ only in time and address from the block's last, which has no stack.
 * Stops at a new address, or a time that goes back or is far from the expected one. Returns how
 * many.
 */
size_t packer_repeat(struct packer *packer, struct point_run run);

/* The rare cases of packer_add(). */
void packer_add_context(struct packer *packer, const struct sample *sample);
u8 packer_add_weight(struct packer *packer, u64 weight);
void packer_add_ip(struct packer *packer, const struct sample *sample);

static inline u8 period_slot(u64 weight)
{
	return (u8)(hash_u64(weight) >> 60);
}

static inline void row_fill(u8 *row, u64 time, u64 ip_number)
{
	row[COLUMN_TIME_LOW * PACKER_MAX_SAMPLES] = (u8)time;
	row[COLUMN_TIME_HIGH * PACKER_MAX_SAMPLES] = (u8)(time >> 8);
	row[COLUMN_IP_LOW * PACKER_MAX_SAMPLES] = (u8)ip_number;
	row[COLUMN_IP_HIGH * PACKER_MAX_SAMPLES] = (u8)(ip_number >> 8);
}

static inline void packer_add(struct packer *packer, const struct sample *sample)
{
	u8 head = (sample->mode & 1) * HEAD_MODE_LOW | period_slot(sample->weight);
	struct predictor *predictor = packer->predictor;
	u8 *row = packer->fixed + packer->count++;
	u64 number = table_get(&packer->ip_numbers, sample->ip);
	struct period *period;
	u64 error_ns, time;

	if (G_UNLIKELY(predictor->tid != sample->tid || predictor->pid != sample->pid ||
		       predictor->key != ((u32)sample->cpu << 8 | sample->event) ||
		       predictor->traits != sample_traits(sample))) {
		packer_add_context(packer, sample);
		predictor = packer->predictor;
		head |= HEAD_NEW_CONTEXT;
	}
	if (G_UNLIKELY(predictor->periods[head & HEAD_SLOT].weight != sample->weight))
		head = (head & ~HEAD_SLOT) | packer_add_weight(packer, sample->weight);

	period = &predictor->periods[head & HEAD_SLOT];
	error_ns = sample->time_ns - predictor->time_ns - period->expected_ns;
	time = zigzag(error_ns);
	if (G_UNLIKELY(time >= TIME_IS_WIDE)) {
		buffer_varint(&packer->columns[COLUMN_WIDE], time);
		time = TIME_IS_WIDE;
	}
	predictor_advance(predictor, period, error_ns, time == TIME_IS_WIDE);

	if (G_UNLIKELY(!number))
		packer_add_ip(packer, sample);
	if (sample->stack) {
		stack_pack(&packer->stacks, sample, packer->columns);
		head |= HEAD_STACK;
	}
	row[COLUMN_HEAD * PACKER_MAX_SAMPLES] = head;
	row_fill(row, time, number);
}
