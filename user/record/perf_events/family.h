/* SPDX-License-Identifier: GPL-2.0-only */
/* Which processes belonged to a target, and when: the filter for system-wide events. */
#pragma once

#include "record/source/source.h"

struct pid_filter;

/* One reader's access, with the last answer. Zero all but @family. */
struct family_view {
	struct pid_filter *family;
	u32 pid;
	u64 from_ns;
	u64 until_ns;
	u64 known_ns; /* later forks may change the answer */
};

struct pid_filter *family_open(const struct target *target, GError **error);
void family_close(struct pid_filter *family);
/* The held process of a command joins at its exec. */
void family_await_exec(struct pid_filter *family, u32 pid);
bool family_rejoin(struct pid_filter *family, const struct cpu_list *cpus, GError **error);

/* The rings of forks, as struct perf_cpu_event. One that is readable needs family_catch_up(). */
const GPtrArray *family_cpu_events(const struct pid_filter *family);
void family_catch_up(struct pid_filter *family);

/* Since when forks were lost, and so members may have been taken for strangers; then 0 again. */
u64 family_take_loss(struct pid_filter *family);
void family_look_up(struct family_view *view, u32 pid, u64 time_ns);

/* For any thread. @time_ns is that of a record, and so in the past. */
static inline bool family_has(struct family_view *view, u32 pid, u64 time_ns)
{
	if (pid != view->pid || time_ns > view->known_ns)
		family_look_up(view, pid, time_ns);
	return time_ns >= view->from_ns && time_ns < view->until_ns;
}
