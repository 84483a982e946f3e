/* SPDX-License-Identifier: GPL-2.0-only */
/* Pairs each switch-out with the thread's next switch-in, and writes the intervals between them. */
#pragma once

#include "base/quantity.h"
#include "record/source/sample_sink.h"

/*
 * The present state of every target thread. It is told of switches in the order of time, and writes
 * an interval whenever a state ends, and about once a second while one lasts. Not thread-safe.
 */
struct thread_states;

struct thread_states_options {
	const struct cpu_list *cpus; /* intervals on other CPUs are not written */
	u64 min_wait_ns;
	enum call_graph call_graph;
	u32 stack_size;
	bool expects_stacks; /* a switch without a stack has lost it */
	bool misses_starts;  /* the first switches of a new thread may not come */
};

enum switch_type {
	SWITCH_STACK, /* of the SWITCH_OUT that follows */
	SWITCH_OUT,
	SWITCH_IN,
	SWITCH_WAKE,
	SWITCH_NEW,
	SWITCH_EXEC, /* it runs, maybe as a target only from now on */
	SWITCH_EXIT,
};

struct switch_event {
	enum switch_type type;
	/* For SWITCH_OUT, sample.event is the new state. SWITCH_WAKE needs no PID. */
	struct sample sample;
	u64 argument;  /* SWITCH_STACK */
	u32 waker_pid; /* this and the next two: as in an interval */
	u32 waker_tid;
	struct blob waker_chain;
	bool by_interrupt;
};

struct thread_states *thread_states_new(const struct thread_states_options *options);
void thread_states_free(struct thread_states *states);
/* Sets where intervals go. Call it before any of the functions below. */
void thread_states_connect(struct thread_states *states, struct sample_sink *sink);

/*
 * Events count from @time_ns on. With @has_unknown, threads exist that no event introduces: until
 * thread_states_end_survey(), a thread that turns up is taken to have existed since @time_ns.
 */
void thread_states_open(struct thread_states *states, u64 time_ns, bool has_unknown);
/* Ends every interval as unfinished, and forgets all threads. */
void thread_states_close(struct thread_states *states, u64 time_ns);
/* Switches are missing from a span: ends all intervals at its start, and starts afresh after it. */
void thread_states_lose(struct thread_states *states, u64 from_ns, u64 until_ns,
			enum loss_cause cause);
void thread_states_count_lost(struct thread_states *states, u64 count);

void thread_states_take(struct thread_states *states, const struct switch_event *event);
/* No event before @time_ns is still to come. */
void thread_states_settle(struct thread_states *states, u64 time_ns);

/* From when the present survey counts, or 0 if none is needed. */
u64 thread_states_survey_ns(const struct thread_states *states);
/* Looks up in /proc those threads of a process that no event has told of. */
void thread_states_survey(struct thread_states *states, u32 pid);
void thread_states_end_survey(struct thread_states *states);
/* Looks in /proc for the stacks of threads that have been blocked without one for a while. */
void thread_states_poll_proc(struct thread_states *states);
