/* SPDX-License-Identifier: GPL-2.0-only */
/* The columns in which samples are stored, and the predictors of their times and weights. */
#pragma once

#include "base/buffer.h"
#include "base/table.h"
#include "capture/types/sample.h"

/*
 * All of this is the format, so packer and unpacker must agree; see docs/capture-format.md. The
 * numbers of the columns are stored: add, never renumber.
 */
enum column {
	/* One byte per sample each. */
	COLUMN_HEAD,
	COLUMN_TIME_LOW,
	COLUMN_TIME_HIGH,
	COLUMN_IP_LOW,
	COLUMN_IP_HIGH,
	/* Entries only for the samples whose bytes above call for them. */
	COLUMN_CONTEXT,
	COLUMN_WIDE,
	COLUMN_NEW_IP,
	/* Snapshots. */
	COLUMN_SHAPE,
	COLUMN_RUNS,
	COLUMN_WORDS,
	COLUMN_BASES,
	COLUMN_BULK,
	COLUMN_DISTANCE_BITS,
	COLUMN_LITERAL_BITS,
	COLUMN_NARROW_BULK,
	/* From format 2 on. */
	COLUMN_PARTS,
	COLUMN_TURNS,
	COLUMN_LONG_TURNS,
	COLUMN_RANKS,
	COLUMN_NEW_FRAMES,
	COLUMN_USER_PC,
	COLUMN_COUNT,
};

#define FIXED_COLUMN_COUNT COLUMN_CONTEXT

#define PERIOD_SLOTS 16

enum head_bits {
	HEAD_SLOT = PERIOD_SLOTS - 1,
	HEAD_NEW_WEIGHT = 1 << 4,
	HEAD_NEW_CONTEXT = 1 << 5,
	HEAD_MODE_LOW = 1 << 6,
	HEAD_PARTS = 1 << 7,
};

/* What a sample with HEAD_PARTS has. A new part takes the next bit, and columns of its own. */
enum sample_part {
	PARTS_AS_BEFORE = 0, /* and so is the stack's shape */
	PART_STACK = 1 << 0,
	PART_USER_CHAIN = 1 << 1,
	PART_LONG_CHAIN = 1 << 2, /* in place of PART_USER_CHAIN */
	PART_KERNEL_CHAIN = 1 << 3,
	PART_SNAPSHOT = 1 << 4, /* extents, registers or both */
	PART_PC_IS_LEAF =
		1 << 5, /* an unwound stack's user program counter is the sample's address */
};

/* A time too far from the expected one is in COLUMN_WIDE. */
#define TIME_IS_WIDE 0xffff
/* Addresses are numbered from 1 as they appear in a chunk; 0 means one in COLUMN_NEW_IP. */
#define IP_MAX_NUMBER 0xffff
#define MAX_PREDICTORS 65536

struct period {
	u64 weight;
	u64 expected_ns; /* between two samples with this weight */
};

/* What is expected of the next sample of one event on one CPU. */
struct predictor {
	u32 key;    /* cpu << 8 | event */
	u32 traits; /* the high bits of the mode, and the exact flag */
	u32 pid;
	u32 tid;
	u64 time_ns;
	bool was_wide;
	u8 slot; /* of the last new weight */
	struct period periods[PERIOD_SLOTS];
};

/* @predictors maps keys to struct predictor, and can be used again after its deinit. */
void predictors_deinit(struct table *predictors);
struct predictor *predictors_get(struct table *predictors, u32 key);

static inline u32 predictor_key(const struct sample *sample)
{
	return (u32)sample->cpu << 8 | sample->event;
}

static inline u32 sample_traits(const struct sample *sample)
{
	return (sample->mode & ~1U) | sample->exact;
}

static inline void predictor_set_weight(struct predictor *predictor, u8 slot, u64 weight)
{
	u64 expected_ns = predictor->periods[predictor->slot].expected_ns;

	predictor->periods[slot] = (struct period){ weight, expected_ns };
	predictor->slot = slot;
}

/* The interval to expect after one that was @error_ns longer, as two's complement. */
static inline u64 interval_adapt(u64 expected_ns, u64 error_ns)
{
	return expected_ns + (u64)((s64)error_ns >> 2);
}

/* The same for a wide error. One is a sleep or a switch; a second in a row is a new rate. */
static inline u64 interval_after_wide(u64 expected_ns, u64 error_ns, bool is_second)
{
	return is_second ? expected_ns + error_ns : expected_ns;
}
