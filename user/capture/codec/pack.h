/* SPDX-License-Identifier: GPL-2.0-only */
/* Turns the samples of a chunk into columns. */
#pragma once

#include "capture/codec/ip_numbers.h"
#include "capture/codec/stack_codec.h"
#include "capture/types/record.h"

struct packer {
	u8 *fixed; /* FIXED_COLUMN_COUNT columns of PACKER_MAX_SAMPLES */
	u32 count;
	struct buffer columns[COLUMN_COUNT]; /* the columns that are not fixed */
	struct table predictors;
	struct predictor *predictor;
	struct ip_numbers *ip_numbers;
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

void packer_add(struct packer *packer, const struct sample *sample);

/*
 * Consecutive samples that differ only in time, address and the low bit of the mode. Adding one
 * calls no function and passes the run's address to none, so that a loop keeps it in registers.
 */
struct packer_run {
	struct packer *packer;
	u8 *row;
	const u8 *after_wide; /* the row after the last one with a wide time */
	u8 slot;
	u8 first_head; /* the bits that only the first sample has */
	u64 time_ns;
	u64 expected_ns;
};

/* Stores what is new in @first's context and weight, and makes room. Returns the head's bits. */
u8 packer_prepare(struct packer *packer, const struct sample *first, size_t room);

/* Starts a run of up to @room samples like @first, which packer_run_add() must add next. */
static inline struct packer_run packer_run_begin(struct packer *packer, const struct sample *first,
						 size_t room)
{
	u8 head = packer_prepare(packer, first, room);
	u8 *row = packer->fixed + packer->count;

	return (struct packer_run){
		.packer = packer,
		.row = row,
		.after_wide = packer->predictor->was_wide ? row : NULL,
		.slot = head & HEAD_SLOT,
		.first_head = head & ~HEAD_SLOT,
		.time_ns = packer->predictor->time_ns,
		.expected_ns = packer->predictor->periods[head & HEAD_SLOT].expected_ns,
	};
}

static inline void row_put_halves(u8 *row, enum column low, u64 value)
{
	row[low * PACKER_MAX_SAMPLES] = (u8)value;
	row[(low + 1) * PACKER_MAX_SAMPLES] = (u8)(value >> 8);
}

static inline void column_put(struct packer *packer, enum column column, u64 value)
{
	packer->columns[column].at = put_varint(packer->columns[column].at, value);
}

static inline void head_and_time_pack(struct packer_run *run, u64 time_ns, bool mode_low)
{
	u64 error_ns = time_ns - run->time_ns - run->expected_ns, time = zigzag(error_ns);

	run->row[COLUMN_HEAD * PACKER_MAX_SAMPLES] = run->slot | mode_low * HEAD_MODE_LOW;
	if (RARELY(time >= TIME_IS_WIDE)) {
		column_put(run->packer, COLUMN_WIDE, time);
		time = TIME_IS_WIDE;
		run->expected_ns = interval_after_wide(run->expected_ns, error_ns,
						       run->after_wide == run->row);
		run->after_wide = run->row + 1;
	} else {
		run->expected_ns = interval_adapt(run->expected_ns, error_ns);
	}
	run->time_ns = time_ns;
	row_put_halves(run->row, COLUMN_TIME_LOW, time);
}

static inline void ip_pack(struct packer *packer, u8 *row, u64 ip, bool mode_low)
{
	u64 number = ip_numbers_take(packer->ip_numbers, ip);

	if (RARELY(!number)) {
		column_put(packer, COLUMN_NEW_IP, zigzag(ip - packer->new_ip[mode_low]));
		packer->new_ip[mode_low] = ip;
	}
	row_put_halves(row, COLUMN_IP_LOW, number);
}

/* Without stacks, this is most of what a sample costs before compression. */
static inline void packer_run_add(struct packer_run *run, u64 time_ns, u64 ip, bool mode_low)
{
	head_and_time_pack(run, time_ns, mode_low);
	ip_pack(run->packer, run->row, ip, mode_low);
	run->row++;
}

/* Returns the number of the run's samples. */
static inline u32 packer_run_end(const struct packer_run *run)
{
	struct packer *packer = run->packer;
	struct predictor *predictor = packer->predictor;
	u8 *first_row = packer->fixed + packer->count;
	u32 count = (u32)(run->row - first_row);

	predictor->time_ns = run->time_ns;
	predictor->was_wide = run->after_wide == run->row;
	predictor->periods[run->slot].expected_ns = run->expected_ns;
	packer->count += count;
	first_row[COLUMN_HEAD * PACKER_MAX_SAMPLES] |= run->first_head;
	return count;
}
