/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "base/quantity.h"
#include "record/source/sample_sink.h"

/*
 * The present state of every target thread. It is told of switches in the order of time, and writes
 * a stint whenever a state ends, and about once a second while one lasts. For one thread.
 */
struct ledger;

struct ledger_options {
	const struct cpu_list *cpus; /* the stints of others are not written */
	u64 min_wait_ns;
	enum call_graph call_graph;
	u32 stack_size;
	bool expects_stacks; /* a switch without one has lost it */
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
	/* SWITCH_OUT: its event is the new state. SWITCH_WAKE: it needs no PID. */
	struct sample sample;
	u64 argument;  /* SWITCH_STACK */
	u32 waker_pid; /* this and the next two: as in a stint */
	u32 waker_tid;
	struct blob waker_chain;
	bool by_interrupt;
};

struct ledger *ledger_new(const struct ledger_options *options);
void ledger_free(struct ledger *ledger);
/* Where stints go. Before any of the following. */
void ledger_connect(struct ledger *ledger, struct intake *intake);

/*
 * Events count from @time_ns on. With @has_strangers, threads exist that no event introduces, and
 * one that turns up is taken to have been there since, until ledger_end_survey().
 */
void ledger_open(struct ledger *ledger, u64 time_ns, bool has_strangers);
/* Ends every stint as unfinished, and forgets all threads. */
void ledger_close(struct ledger *ledger, u64 time_ns);
/* Switches are missing from a span. An open ledger starts afresh after it. */
void ledger_lose(struct ledger *ledger, u64 from_ns, u64 until_ns, enum loss_cause cause);
void ledger_count_lost(struct ledger *ledger, u64 count);

void ledger_take(struct ledger *ledger, const struct switch_event *event);
/* No event before @time_ns is still to come. */
void ledger_settle(struct ledger *ledger, u64 time_ns);

/* From when the present survey counts, or 0 if none is needed. */
u64 ledger_survey_ns(const struct ledger *ledger);
/* Looks up in /proc those threads of a process that no event has told of. */
void ledger_survey(struct ledger *ledger, u32 pid);
void ledger_end_survey(struct ledger *ledger);
/* Looks in /proc for the stacks of threads that have been blocked without one for a while. */
void ledger_peek(struct ledger *ledger);
