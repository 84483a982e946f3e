/* SPDX-License-Identifier: GPL-2.0-only */
/* Defines what a source of samples is asked for and must do; source_table.c lists the sources. */
#pragma once

#include "base/notice.h"
#include "record/source/sample_sink.h"
#include "record/target.h"

struct walk_program;

struct source_request {
	const struct record_settings *settings; /* for call_graph, stack_size, start_paused */
	const struct target *target;
	struct event_list events;      /* never empty: without -e, event_default(true) */
	u64 interval_ns;	       /* for the events whose period is 0 */
	u64 frequency_hz;	       /* @interval_ns as a rate, at least 1 */
	const struct notices *notices; /* NULL for a mere trial */
};

/* About how many samples a second a busy CPU can give. */
u64 source_rate_estimate(const struct source_request *request);
/*
 * A power of two for one CPU's ring, if a sample takes up to @sample_size bytes of it: what the
 * user asked for, or what suits the rate and the machine's memory.
 */
u64 source_ring_size(const struct source_request *request, u64 sample_size);
/* The fill at which a ring of that size should become readable. */
u64 source_watermark(const struct source_request *request, u64 ring_size);

/* Whether sampling starts with the exec of a held command. */
static inline bool source_starts_at_exec(const struct source_request *request)
{
	return request->target->scope == SCOPE_COMMAND && !request->settings->start_paused;
}

/* Whether masking interrupts holds up the samples of @event: only x86 counters send an NMI. */
static inline bool source_is_maskable(const struct event *event)
{
	return ELF_MACHINE != EM_X86_64 || event->is_time;
}

struct source_ring {
	int fd; /* POLLIN at the watermark. Every ring is also drained about once a second */
	u32 cpu;
};

/* The time for which the counters have run through a process's own pause. */
struct overrun {
	u64 past_ns;
	u64 since_ns; /* 0 unless they are running through one now */
};

static inline u64 overrun_until(struct overrun overrun, u64 time_ns)
{
	return overrun.past_ns + (overrun.since_ns ? time_ns - MIN(time_ns, overrun.since_ns) : 0);
}

/* An open source, embedded first in each source's own structure. open() fills all but @ops. */
struct source {
	const struct source_ops *ops;
	struct source_ring *rings; /* ascending by CPU; a CPU may have several */
	u32 ring_count;
	struct event_list events; /* as sampled: the default made CPU time or precise, and so on */
	u32 precise_events;	  /* a bit for each event that is precise */
	u32 inferred_events;	  /* a bit for each whose total is worked out from its samples */
	u32 blind_spots;	  /* enum blind_spot */
	bool is_on_whole_cpus;	  /* driverless: no task begins a period of its own */
	bool stops_at_absent_pages; /* when it copies a stack */
	bool batches;		    /* no sample at the request's rate takes an interrupt */
	u64 lowered_hz;		    /* in place of the request's frequency, or 0 */
	u64 interval_ns;	    /* longer than the request's, to suit small rings, or 0 */
	u32 stack_size;		    /* less than the whole stack, to suit small rings, or 0 */
	u64 buffer_size;	    /* the --buffer-size that its rings amount to */
	u64 most_buffer_size;	    /* the largest that the limits on memory allow */
	u64 sample_cost_ns;	    /* what a sample roughly takes from the program */
	struct overrun overrun;	    /* written for the source to read */
	struct source *switches;    /* if the settings ask for them: see sched/switches.h */
};

/* All run on the recording's thread, except drain() and describe(). */
struct source_ops {
	const char *name;

	/*
	 * Takes the counters and attaches to the target, paused. A refusal leaves nothing behind,
	 * and its message gives the cause and then, after "; ", what would make this source work:
	 * see fail_advising(). It names no source, neither this one nor another: the caller does.
	 * @request outlives the source.
	 */
	struct source *(*open)(const struct source_ops *ops, const struct source_request *request,
			       GError **error);
	void (*close)(struct source *source);
	/* Whether it is known without opening that no event can be precise. May be NULL. */
	bool (*is_imprecise)(const struct source_ops *ops);

	/* SCOPE_COMMAND, with --repeat: the next run's process, held before its exec. */
	bool (*add_command)(struct source *source, u32 pid, GError **error);

	/*
	 * resume() and pause() have taken effect on return, and they alternate. The first resume()
	 * starts the recording, before the command's exec unless start_paused is set; a pause()
	 * ends it.
	 */
	bool (*resume)(struct source *source, GError **error);
	bool (*pause)(struct source *source, GError **error);

	/* @cpus have come online, for the first time or again. May be NULL. */
	bool (*rejoin)(struct source *source, const struct cpu_list *cpus, GError **error);
	/*
	 * After each turn of the loop. @is_crowded once there have been threads enough to keep a
	 * worker from running. Returns when it wants the next call at the latest. May be NULL.
	 */
	u64 (*tend)(struct source *source, bool is_crowded);

	/*
	 * Moves what rings[@ring] holds to sample_sink_add() and sample_sink_add_loss(). After a
	 * pause(), that includes every loss. Runs on the ring's worker thread, beside the drains of
	 * other CPUs and every other operation but close().
	 */
	void (*drain)(struct source *source, u32 ring, struct sample_sink *sink);

	/*
	 * Appends a struct record_totals for each event on each CPU. What sample_sink_add() was
	 * given counts as stored. Exact after a pause() and a drain().
	 */
	void (*totals)(struct source *source, GArray *totals);

	/*
	 * Has @program run with each later snapshot of @pid's stacks, or none if it is NULL. On any
	 * thread. False, with errno, if the module is too old (ENOTTY) or the process's memory may
	 * not be read (EACCES). May be NULL.
	 */
	bool (*describe)(struct source *source, u32 pid, const struct walk_program *program);
};

/* The operations of a source, together with those of its switches. */
void source_close(struct source *source);
bool source_add_command(struct source *source, u32 pid, GError **error);
bool source_rejoin(struct source *source, const struct cpu_list *cpus, GError **error);
bool source_resume(struct source *source, GError **error);
bool source_pause(struct source *source, GError **error);
