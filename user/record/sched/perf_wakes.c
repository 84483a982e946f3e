// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>

#include "linux/proc.h"
#include "record/sched/perf_wakes.h"

/* Every tracepoint begins with these fields. */
#define TRACE_FLAGS_OFFSET 2
#define TRACE_TID_OFFSET 4
#define TRACE_HARD_INTERRUPT 0x48 /* or NMI */
#define TRACE_SOFT_INTERRUPT 0x10
#define IN_INTERRUPT "(common_flags & 0x58)"
/* In the state of a task that leaves its CPU: dead or a zombie. */
#define TRACE_STATE_GONE 0x30

struct raw_fields {
	u32 size;
	u8 bytes[];
};

u32 perf_wakes_init(struct perf_wakes *wakes)
{
	int errnum = tracepoint_field_find(&wakes->woken, "sched/sched_waking", "pid");

	if (!errnum && !proc_is_in_first_namespace()) {
		errnum = tracepoint_field_find(&wakes->state, "sched/sched_switch", "prev_state");
		wakes->local_tids = g_hash_table_new(NULL, NULL);
	}
	if (errnum)
		return errnum == ENOENT ? SWITCHES_NO_TRACEFS : SWITCHES_NO_TRACE_PERMISSION;
	return 0;
}

void perf_wakes_deinit(struct perf_wakes *wakes)
{
	g_clear_pointer(&wakes->local_tids, g_hash_table_unref);
}

const char *perf_wakes_request(const struct perf_wakes *wakes, enum wake_event event,
			       struct perf_event_attr *attr)
{
	attr->config = event == WAKES_TIDS ? wakes->state.id : wakes->woken.id;
	attr->sample_type |= PERF_SAMPLE_RAW;
	if (event == WAKES_TIDS)
		return NULL;
	attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	attr->exclude_callchain_user = 1;
	attr->exclude_callchain_kernel = event == WAKES_BY_THREADS;
	return event == WAKES_BY_THREADS ? "!" IN_INTERRUPT : IN_INTERRUPT;
}

/* 0 beyond the end. */
static u32 raw_u32(const struct raw_fields *raw, u32 offset)
{
	u32 value = 0;

	if ((u64)offset + sizeof(value) <= raw->size)
		memcpy(&value, raw->bytes + offset, sizeof(value));
	return value;
}

static void tid_learn(struct perf_wakes *wakes, const struct raw_fields *raw, u32 local_tid)
{
	void *key = GUINT_TO_POINTER(raw_u32(raw, TRACE_TID_OFFSET));

	if (!local_tid || raw_u32(raw, wakes->state.offset) & TRACE_STATE_GONE)
		g_hash_table_remove(wakes->local_tids, key);
	else
		g_hash_table_insert(wakes->local_tids, key, GUINT_TO_POINTER(local_tid));
}

/* @chain is a length and, unless that is 0, a context marker and the addresses. */
static void wake_decode(const struct perf_wakes *wakes, const u64 *chain,
			struct switch_event *event)
{
	const struct raw_fields *raw = (const void *)(chain + 1 + *chain);
	u8 flags = (u8)raw_u32(raw, TRACE_FLAGS_OFFSET);
	u32 tid = raw_u32(raw, wakes->woken.offset);

	event->type = SWITCH_WAKE;
	event->by_interrupt = flags & (TRACE_HARD_INTERRUPT | TRACE_SOFT_INTERRUPT);
	if (!(flags & TRACE_HARD_INTERRUPT)) {
		event->waker_pid = event->sample.pid;
		event->waker_tid = event->sample.tid;
	}
	if (*chain)
		event->waker_chain = (struct blob){ chain + 2, (*chain - 1) * sizeof(*chain) };
	if (wakes->local_tids)
		tid = GPOINTER_TO_UINT(
			g_hash_table_lookup(wakes->local_tids, GUINT_TO_POINTER(tid)));
	event->sample.tid = tid;
}

bool perf_wakes_decode(struct perf_wakes *wakes, u64 id, const u64 *fields,
		       struct switch_event *event)
{
	if (id == wakes->woken.id)
		wake_decode(wakes, fields, event);
	else
		tid_learn(wakes, (const void *)fields, event->sample.tid);
	return id == wakes->woken.id;
}
