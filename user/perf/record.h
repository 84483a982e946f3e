/* SPDX-License-Identifier: GPL-2.0-only */
/* The layouts of the perf records that several readers of rings have in common. */
#pragma once

#include <linux/perf_event.h>

#include "base/types.h"

/* Follows the address in a sample, and ends every other record. */
struct perf_ids {
	u32 pid;
	u32 tid;
	u64 time_ns;
	u64 id;
};

/* A fork or an exit. */
struct perf_task {
	struct perf_event_header header;
	u32 pid;
	u32 parent_pid;
	u32 tid;
	u32 parent_tid;
	u64 time_ns;
};

struct perf_lost {
	struct perf_event_header header;
	union {
		u64 id;
		u64 since_ns; /* in a lane that the forwarder writes */
	};
	u64 count;
	struct perf_ids ids;
};

static inline const struct perf_ids *perf_ids_of(const struct perf_event_header *record)
{
	if (record->type == PERF_RECORD_SAMPLE)
		return (const struct perf_ids *)((const u64 *)(record + 1) + 1);
	return (const struct perf_ids *)((const u8 *)record + record->size) - 1;
}
