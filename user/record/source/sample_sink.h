/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "base/table.h"
#include "capture/writer.h"
#include "event/event.h"
#include "record/source/page_tally.h"

#define INTAKE_KERNEL_BITS 13

/* Where a source puts the samples of a ring. Each worker thread has one. */
struct intake {
	struct capture_stream *stream;
	bool discarding; /* the disk is too far behind */
	bool is_behind;	 /* a ring has come close to full */
	u32 last_pid;
	u64 samples;
	u64 lost;
	u64 dropped;	   /* those of the lost that the hardware dropped */
	u64 stackless;	   /* stored without their stacks, to keep up */
	u64 snapshot_size; /* of the module's samples that have stacks */
	u64 lost_switches_ns;
	u64 discarded[EVENT_LIST_MAX];
	u64 first_discarded_ns;
	u64 last_discarded_ns;

	/* Met since the last flush. */
	struct table pids;
	GArray *kernel_addrs;
	struct page_tally pages;

	u64 known_kernel_addrs[1 << INTAKE_KERNEL_BITS];
};

void intake_discard(struct intake *intake, const struct sample *sample);
void intake_note_pid(struct intake *intake, u32 pid);

static inline void intake_note_kernel_addr(struct intake *intake, u64 addr)
{
	u64 *known = &intake->known_kernel_addrs[hash_u64(addr) >> (64 - INTAKE_KERNEL_BITS)];

	if (G_UNLIKELY(*known != addr)) {
		*known = addr;
		g_array_append_vals(intake->kernel_addrs, known, 1);
	}
}

/* No ring becomes readable later than half full. */
static inline void intake_note_fill(struct intake *intake, u64 fill, u64 ring_size)
{
	intake->is_behind |= fill > ring_size / 8 * 5;
}

/* What must be saved for the sample to get its names. */
static inline void intake_note(struct intake *intake, const struct sample *sample)
{
	if (G_UNLIKELY(sample->pid != intake->last_pid))
		intake_note_pid(intake, sample->pid);
	if (sample->mode == MODE_KERNEL) {
		const struct sample_stack *stack = sample->stack;

		intake_note_kernel_addr(intake, sample->ip);
		/* A call can be the last instruction of its function. */
		for (u32 i = 0; stack && i < stack->kernel_chain_length; i++)
			intake_note_kernel_addr(intake, stack->kernel_chain[i] - 1);
	} else {
		page_tally_add(&intake->pages, sample->pid, sample->ip);
	}
}

/* Not for a hit in the idle task, which is only counted. @sample may point into the ring. */
static inline void intake_sample(struct intake *intake, const struct sample *sample)
{
	if (G_UNLIKELY(intake->discarding)) {
		intake_discard(intake, sample);
		return;
	}
	intake_note(intake, sample);
	intake->samples++;
	capture_stream_sample(intake->stream, sample);
}

void intake_stint(struct intake *intake, const struct record *record);
/* @type is RECORD_LOSS, RECORD_THROTTLE or RECORD_SWITCH_LOSS. */
void intake_loss(struct intake *intake, enum record_type type, const struct record_loss *loss);
