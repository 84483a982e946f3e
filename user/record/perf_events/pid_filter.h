/* SPDX-License-Identifier: GPL-2.0-only */
/* Follows the forks of the whole system, to pick the target's records out of everybody's. */
#pragma once

#include "record/target.h"

struct pid_filter;

/* One reader's access, with the last answer. Zero all but @filter. */
struct pid_filter_view {
	struct pid_filter *filter;
	u32 pid;
	u64 from_ns;
	u64 until_ns;
	u64 known_ns; /* later forks may change the answer */
};

struct pid_filter *pid_filter_open(const struct target *target, GError **error);
void pid_filter_close(struct pid_filter *filter);
/* The held process of a command joins at its exec. */
void pid_filter_await_exec(struct pid_filter *filter, u32 pid);
bool pid_filter_rejoin(struct pid_filter *filter, const struct cpu_list *cpus, GError **error);

/* The rings of forks, as struct cpu_event. One that is readable needs pid_filter_catch_up(). */
const GPtrArray *pid_filter_cpu_events(const struct pid_filter *filter);
void pid_filter_catch_up(struct pid_filter *filter);

/* When forks began to be lost, so that records may be wrongly rejected; or 0. Clears that time. */
u64 pid_filter_take_loss(struct pid_filter *filter);
void pid_filter_look_up(struct pid_filter_view *view, u32 pid, u64 time_ns);

/* For any thread. @time_ns is that of a record, and so in the past. Without a filter, all pass. */
static inline bool pid_filter_rejects(struct pid_filter_view *view, u32 pid, u64 time_ns)
{
	if (G_LIKELY(!view->filter))
		return false;
	if (pid != view->pid || time_ns > view->known_ns)
		pid_filter_look_up(view, pid, time_ns);
	return time_ns < view->from_ns || time_ns >= view->until_ns;
}
