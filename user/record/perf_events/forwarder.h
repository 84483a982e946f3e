/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A thread that moves records from the rings of a target's threads to the lanes of the CPUs, in the
 * order of time. The kernel hands no such ring on to a new thread, so it also attaches to those.
 */
#pragma once

#include "record/perf_events/thread_set.h"

struct forwarder *forwarder_new(const struct target *target, u64 ring_size, u64 file_limit);
void forwarder_free(struct forwarder *forwarder);
/* What each thread's ring has at first, for all its events together. */
u64 forwarder_ring_size(const struct forwarder *forwarder);

/*
 * Makes a channel of the first lane of each CPU, one of the second, and so on. The first channel
 * of all must follow forks and execs, and no other has records once it is closed.
 */
bool forwarder_attach(struct forwarder *forwarder, GPtrArray *cpu_events, GError **error);
void channel_close(struct channel *channel);
/* After disabling, the lanes have every record and every loss. */
void channel_enable(struct channel *channel, bool enable);
/* Ask for the CPUs in their order: the kernel is read only for the first. */
struct perf_counts channel_count(struct channel *channel, u32 cpu);

/* Returns when the lanes have what the kernel wrote before @time_ns. */
void forwarder_await(struct forwarder *forwarder, u64 time_ns);
/* Whether threads may have been started unseen. A survey looks for them in /proc. */
bool forwarder_needs_survey(const struct forwarder *forwarder);
void forwarder_survey(struct forwarder *forwarder);
/* The next one, for g_free(), or NULL. */
struct latecomer *forwarder_take_latecomer(struct forwarder *forwarder);
/* A warning about the threads that could not be given a ring, or NULL. */
char *forwarder_describe_missed(struct forwarder *forwarder);
