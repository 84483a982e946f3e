/* SPDX-License-Identifier: GPL-2.0-only */
/* Parses the records that the kernel's perf events write, in a live ring or in a perf.data. */
#pragma once

#include <linux/perf_event.h>

#include "base/cursor.h"
#include "linux/file_identity.h"

/* PERF_FORMAT_LOST, which the headers of Linux 5 may lack. */
#define PERF_READ_LOST (1ULL << 4)
/* The kernel lifts a throttle at the next tick, but says so only when the task runs again. */
#define PERF_LONGEST_THROTTLE_NS (10 * NS_PER_MS)

struct perf_record {
	u32 type;
	u16 misc;
	struct cursor body; /* all after the header */
};

static inline struct perf_record perf_record_take(struct cursor *bytes)
{
	struct perf_record record;
	u16 size;

	record.type = cursor_u32(bytes);
	record.misc = cursor_u16(bytes);
	size = cursor_u16(bytes);
	record.body = cursor_split(bytes, (u64)size - sizeof(struct perf_event_header));
	return record;
}

static inline struct perf_record perf_record_of(const struct perf_event_header *header)
{
	return (struct perf_record){ header->type, header->misc,
				     cursor_over(header + 1, header->size - sizeof(*header)) };
}

/*
 * Once Linux has written a mapping for an event that asks for build IDs, it flags that mapping as
 * having one for all further events too, although they get the inode.
 */
static inline struct perf_record perf_record_without_build_id(struct perf_record record)
{
	if (record.type == PERF_RECORD_MMAP2)
		record.misc &= ~PERF_RECORD_MISC_MMAP_BUILD_ID;
	return record;
}

static inline enum sample_mode perf_sample_mode(u16 misc)
{
	static const u8 modes[PERF_RECORD_MISC_CPUMODE_MASK + 1] = {
		[PERF_RECORD_MISC_KERNEL] = MODE_KERNEL,
		[PERF_RECORD_MISC_HYPERVISOR] = MODE_HYPERVISOR,
		[PERF_RECORD_MISC_GUEST_KERNEL] = MODE_GUEST_KERNEL,
		[PERF_RECORD_MISC_GUEST_USER] = MODE_GUEST_USER,
	};

	return modes[misc & PERF_RECORD_MISC_CPUMODE_MASK];
}

/* The state in which a SWITCH record leaves its thread. */
static inline enum thread_state perf_switch_state(u16 misc)
{
	if (!(misc & PERF_RECORD_MISC_SWITCH_OUT))
		return STATE_RUNNING;
	return misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? STATE_READY : STATE_BLOCKED;
}

/* Who caused a record, when, and which event wrote it. */
struct perf_ids {
	u32 pid;
	u32 tid;
	u64 time_ns;
	u64 id;
};

/* Parses the trailer of a record that is no sample. What @attr or the record lacks is 0. */
struct perf_ids perf_trailer_parse(const struct perf_event_attr *attr, struct perf_record record);

/* A side-band record, which is any but a sample, in the terms of a capture. */
struct perf_sideband {
	/* A FORK, EXIT, EXEC, NAME, MAPPING, KERNEL_SYMBOL, LOSS or THROTTLE; or of type 0. */
	struct record record;
	struct file_claim claim; /* MAPPING */
	bool is_code;		 /* MAPPING */
	bool is_over;		 /* a THROTTLE is lifted, or a KERNEL_SYMBOL withdrawn */
	u64 id;			 /* LOSS to a full ring, THROTTLE: of the event */
	bool is_cut;		 /* the record was too short, and the rest reads as 0 */
};

/* @time_ns is the trailer's. Texts point into @record. */
struct perf_sideband perf_sideband_parse(struct perf_record record, u64 time_ns);

/* The fields that blip's own events ask for, so that their samples can be read in place. */
#define PERF_OWN_FIELDS (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID)

struct perf_sample {
	struct perf_event_header header;
	u64 ip;
	struct perf_ids ids;
	u64 rest[]; /* the fields that were asked for besides */
};

/* The IDs in any record of blip's own events. @cpu_size is 8 with PERF_SAMPLE_CPU, else 0. */
static inline const struct perf_ids *perf_own_ids(const struct perf_event_header *record,
						  size_t cpu_size)
{
	if (record->type == PERF_RECORD_SAMPLE)
		return &((const struct perf_sample *)record)->ids;
	return (const struct perf_ids *)((const u8 *)record + record->size - cpu_size) - 1;
}
