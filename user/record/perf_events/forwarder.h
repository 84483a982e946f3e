/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Runs a thread that moves records from the rings of a target's threads to rings by CPU, in the
 * order of time, and gives each new thread its ring.
 */
#pragma once

#include "record/perf_events/thread_set.h"

struct forwarder *forwarder_new(const struct target *target, u64 ring_size, u64 file_limit);
void forwarder_free(struct forwarder *forwarder);
/* The first size of each thread's ring, which all its events share. */
u64 forwarder_ring_size(const struct forwarder *forwarder);

/*
 * Opens @event on every thread. The first event opened must follow forks and execs, and closing it
 * stops the records of all others. Closing frees an event, and is needed after a failure too.
 */
bool forwarder_open_event(struct forwarded_event *event, GError **error);
void forwarder_close_event(struct forwarded_event *event);
/* After disabling, the CPUs' rings have every record and every loss. */
void forwarder_enable_event(struct forwarded_event *event, bool enable);
/* Ask for the CPUs in their order: the kernel is read only for the first. */
struct perf_counts forwarder_count_event(struct forwarded_event *event, u32 cpu);

/* From any thread: the CPUs' rings have what the kernel wrote before the result. */
u64 forwarder_done_ns(const struct forwarder *forwarder);
/* Returns when the CPUs' rings have what the kernel wrote before @time_ns. */
void forwarder_await(struct forwarder *forwarder, u64 time_ns);
/* Whether threads may have been started unseen. A survey looks for them in /proc. */
bool forwarder_needs_survey(const struct forwarder *forwarder);
void forwarder_survey(struct forwarder *forwarder);
/* The next thread that got its events late, for g_free(); or NULL. */
struct late_thread *forwarder_take_late_thread(struct forwarder *forwarder);
/* A warning about the threads that could not be given a ring, or NULL. */
char *forwarder_describe_missed(struct forwarder *forwarder);
