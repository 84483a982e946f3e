/* SPDX-License-Identifier: GPL-2.0-only */
/* Follows the target's forks, execs, exits, names and mappings through a dummy perf event. */
#pragma once

#include "linux/task_tracker.h"
#include "record/loop.h"
#include "record/source/source.h"

struct sideband;

/* Passes each record to @tracker as it arrives, from @loop. */
struct sideband *sideband_open(const struct source_request *request, struct task_tracker *tracker,
			       struct loop *loop, GError **error);
void sideband_close(struct sideband *sideband);

/* With --repeat: follows @pid, the next run's held process. */
bool sideband_add_command(struct sideband *sideband, u32 pid, GError **error);
/* @pid is about to exec. Its exec is dated @time_ns, as samples start before the exec's record. */
void sideband_expect_exec(struct sideband *sideband, u32 pid, u64 time_ns);

/* @cpus have come online. If their records since @since_ns are missing, that is a gap. */
bool sideband_rejoin(struct sideband *sideband, const struct cpu_list *cpus, u64 since_ns,
		     GError **error);
/* About how many threads the target has; for a machine or a cgroup, how many it has gained. */
u64 sideband_thread_count(const struct sideband *sideband);

/* The size that each CPU's ring would have with a --buffer-size (0 for none), and its real size. */
u64 sideband_ring_size_with(const struct source_request *request, u64 buffer_size);
u64 sideband_ring_size(const struct sideband *sideband);
bool sideband_was_full(const struct sideband *sideband);

void sideband_drain(struct sideband *sideband);
/*
 * From any thread: the tracker has had every record up to the result. The second is as late as now
 * while the rings are empty, but leaves out what /proc has yet to tell of a late thread.
 */
u64 sideband_passed_ns(const struct sideband *sideband);
u64 sideband_quiet_ns(const struct sideband *sideband);
/* The end of the last span in which records may have been lost, or 0. */
u64 sideband_gap_end(const struct sideband *sideband);

/*
 * With a forwarder, new threads get their events late. These functions find in /proc the threads
 * and mappings that they made until then. A survey does nothing before its deadline.
 */
u64 sideband_survey_deadline(const struct sideband *sideband);
void sideband_survey(struct sideband *sideband);
void sideband_reread_mappings(struct sideband *sideband);
