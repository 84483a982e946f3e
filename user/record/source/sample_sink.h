/* SPDX-License-Identifier: GPL-2.0-only */
/* Takes a source's samples into the capture, and notes the processes and addresses to be named. */
#pragma once

#include "base/table.h"
#include "capture/writer.h"
#include "event/event.h"
#include "record/source/page_tally.h"
#include "record/unwind/live_unwinder.h"

#define SINK_KERNEL_BITS 13

/* Each worker thread has one. */
struct sample_sink {
	struct capture_stream *stream;
	struct live_unwinder *unwinder; /* in front of @stream; or NULL */
	bool discarding;		/* the disk is too far behind */
	bool is_behind;			/* a ring has come close to full */
	u32 last_pid;
	u64 samples;
	u64 lost;
	u64 dropped;	   /* of @lost, those that the hardware dropped */
	u64 stackless;	   /* stored without their stacks, to keep up */
	u64 snapshot_size; /* of the module's samples that have stacks */
	u64 lost_switches_ns;
	u64 discarded[EVENT_LIST_MAX];
	u64 first_discarded_ns;
	u64 last_discarded_ns;

	/* Met since the last flush. */
	struct table pids;
	struct buffer kernel_addrs; /* of u64 */
	struct page_tally pages;

	u64 known_kernel_addrs[1 << SINK_KERNEL_BITS];
};

void sample_sink_discard(struct sample_sink *sink, const struct sample *sample);
void sample_sink_note_pid(struct sample_sink *sink, u32 pid);

/* For a caller that has reserved the room. */
static inline void sample_sink_put_kernel_addr(struct sample_sink *sink, u64 addr)
{
	u64 *known = &sink->known_kernel_addrs[hash_u64(addr) >> (64 - SINK_KERNEL_BITS)];

	if (G_UNLIKELY(*known != addr)) {
		*known = addr;
		sink->kernel_addrs.at = mempcpy(sink->kernel_addrs.at, &addr, sizeof(addr));
	}
}

static inline void sample_sink_note_kernel_addr(struct sample_sink *sink, u64 addr)
{
	buffer_reserve(&sink->kernel_addrs, sizeof(addr));
	sample_sink_put_kernel_addr(sink, addr);
}

/* Every ring wakes its worker by half full, so one that is well beyond that was drained late. */
static inline void sample_sink_note_fill(struct sample_sink *sink, u64 fill, u64 ring_size)
{
	sink->is_behind |= fill > ring_size / 8 * 5;
}

/* Notes the process and the addresses that must be saved for the sample to get its names. */
static inline void sample_sink_note(struct sample_sink *sink, const struct sample *sample)
{
	if (G_UNLIKELY(sample->pid != sink->last_pid))
		sample_sink_note_pid(sink, sample->pid);
	if (sample->mode == MODE_KERNEL) {
		const struct sample_stack *stack = sample->stack;

		sample_sink_note_kernel_addr(sink, sample->ip);
		/* A call can be the last instruction of its function. */
		for (u32 i = 0; stack && i < stack->kernel_chain_length; i++)
			sample_sink_note_kernel_addr(sink, stack->kernel_chain[i] - 1);
	} else {
		page_tally_reserve(&sink->pages, 1);
		page_tally_add(&sink->pages, sample->pid, sample->ip);
	}
}

/* Not for a sample of the idle task, which is only counted. @sample may point into the ring. */
static inline void sample_sink_add(struct sample_sink *sink, const struct sample *sample)
{
	if (G_UNLIKELY(sink->discarding)) {
		sample_sink_discard(sink, sample);
		return;
	}
	sample_sink_note(sink, sample);
	sink->samples++;
	if (sink->unwinder)
		live_unwinder_add_sample(sink->unwinder, sample);
	else
		capture_stream_sample(sink->stream, sample);
}

void sample_sink_add_interval(struct sample_sink *sink, const struct record *record);
/* @type is RECORD_LOSS, RECORD_THROTTLE or RECORD_SWITCH_LOSS. */
void sample_sink_add_loss(struct sample_sink *sink, enum record_type type,
			  const struct record_loss *loss);
