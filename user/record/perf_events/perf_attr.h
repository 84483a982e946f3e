/* SPDX-License-Identifier: GPL-2.0-only */
/* Describes a perf event for a target, asks whether the kernel takes it, and explains a refusal. */
#pragma once

#include "perf/record.h"
#include "record/target.h"

/* What reading an event gives. */
struct perf_counts {
	u64 count;
	u64 enabled_ns;
	u64 running_ns;
	u64 lost; /* after perf_attr_count_lost() */
};

/* The target of an event that runs on a whole CPU, whoever is there. */
extern const struct target everybody;

bool perf_may_sample_everybody(void);
/* Whether @target's events go along with its tasks, rather than run on whole CPUs. */
bool perf_follows_tasks(const struct target *target);

/* What all of blip's events have in common: disabled, on the capture's clock, for @target. */
struct perf_event_attr perf_attr_for(const struct target *target);
/* As perf_attr_for(), for an event that counts nothing. */
struct perf_event_attr perf_attr_dummy(const struct target *target);
/* As perf_attr_for(), for an event that counts what @sampler does, and takes no samples. */
struct perf_event_attr perf_attr_counter(const struct perf_event_attr *sampler,
					 const struct target *target);
void perf_attr_copy_code(struct perf_event_attr *attr, const struct perf_event_attr *from);

/* 0 if the kernel takes @attr, opened as it will be for @target on @cpu; or else its errno. */
int perf_attr_try(const struct perf_event_attr *attr, const struct target *target, u32 cpu);
/*
 * Makes a read of the event give its losses, which a ring announces only with its next record.
 * False before Linux 6.0, where losses at the very end of a recording go untold.
 */
bool perf_attr_count_lost(struct perf_event_attr *attr, const struct target *target, u32 cpu);
int perf_open(const struct perf_event_attr *attr, int pid, int cpu, unsigned long flags);
/* Opens @attr on this thread, in the group of @leader_fd; with -1, as the leader. */
int perf_open_member(const struct perf_event_attr *attr, int leader_fd);
/* Whether there are descriptors to spare for @count optional events. */
bool perf_files_suffice(u64 count);

/* Explains an errno of perf_event_open() that has nothing to do with the event. */
bool fail_perf(GError **error, int errnum, const struct target *target);
