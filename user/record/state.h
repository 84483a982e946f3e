/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "linux/cpu_watch.h"
#include "record/command.h"
#include "record/file/capture_file.h"
#include "record/kernel_symbolizer.h"
#include "record/plugins/plugin.h"
#include "record/recording.h"
#include "record/sideband.h"
#include "record/workers.h"

/* The inside of a recording, for recording.c and the files declared below. Parts use part.h. */

struct part {
	const struct recorder_plugin *ops;
	void *state;
};

/* When things were last done, and what they left to do. */
struct periodic {
	u64 tick_ns;
	u64 ticks;
	u64 settled_ns;
	u64 totals_ns;
	u64 totals_fired;
	u64 restated_ns;
	u64 tend_ns; /* when the source wants its next turn */
	u64 crowd;   /* more threads than this can keep a worker from running */
	bool is_crowded;
	bool awaits_flush;
};

struct recording {
	const struct record_settings *settings;
	const struct record_observer *observer;
	struct notices notices;
	GAsyncQueue *held_notices; /* until it has begun */
	_Atomic bool has_begun;
	struct account owner;
	struct account command_user;
	struct signals signals;
	struct loop *loop;
	GArray *parts;
	GArray *waiting_fds; /* of int: for recording_close_when_done() */

	struct target target;
	struct command command;
	GArray *exit_watches; /* of attached processes */
	u32 live_processes;

	struct source_request request;
	struct source *source;
	char *metric_refusals[CAPTURE_MAX_METRICS];
	bool is_sampling;
	struct workers *workers;
	struct record_sorter sorter;
	struct task_tracker tracker;
	struct sideband *sideband;
	struct cpu_watch cpu_watch;
	struct kernel_symbolizer symbolizer;

	struct capture_file file;
	struct write_queue output;
	struct write_port port;
	struct capture_writer *writer;

	u64 start_ns;
	u64 end_ns;
	struct periodic periodic;
	bool warned_of_cost;
	GArray *advice; /* struct record_advice, as written */
	struct record_result result;
	GError *failure; /* the first, once sampling has begun */
};

/* Calls one operation of every part that has it. */
#define plugins_call(recording, operation, ...)                                     \
	do {                                                                        \
		array_for_each(const struct part, part_, (recording)->parts)        \
			if (part_->ops->operation)                                  \
				part_->ops->operation(part_->state, ##__VA_ARGS__); \
	} while (0)

/* parts.c */
bool plugins_open(struct recording *recording, GError **error);
bool plugins_start(struct recording *recording, GError **error);
/* Stops the recording for @error, which it takes over. */
void recording_fail(struct recording *recording, GError *error);
/* Fails it if any thread has met a shortage. */
void recording_heed_shortage(struct recording *recording);

/* cadence.c: what is done as time passes. */
void periodic_start(struct recording *recording);
u64 periodic_deadline(const struct recording *recording);
void periodic_advance(struct recording *recording);
/* After sampling has stopped: brings everything that is left into the capture, and closes it. */
void periodic_finish(struct recording *recording);

/* runs.c: the processes whose end is the recording's. */
bool runs_prepare(struct recording *recording, GError **error);
bool runs_begin(struct recording *recording, GError **error);
/* After the capture is closed: waits for a command that runs on. */
void runs_await(struct recording *recording);
void runs_deinit(struct recording *recording);

/* metering.c: source_open(), with those of an analysis' events that can be had. */
struct source *metric_probe_open(struct recording *recording, GError **error);
void metric_probe_write(struct recording *recording);

/* preamble.c: the facts that are known at the start. */
void preamble_write(struct recording *recording);

/* advising.c: the advice that the capture keeps. An update writes what has changed. */
GArray *advice_new(void);
void advice_update(struct recording *recording);
/* How to sample the kernel too, or NULL. */
char *advice_kernel(const struct recording *recording);
/* How to see who ends each wait, or NULL. */
char *advice_wakeups(const struct recording *recording);
/* How to take one sample in place of @factor, or NULL. */
char *advice_lower_rate(const struct recording *recording, u64 factor);

/* distortion.c */
void distortion_foresee(struct recording *recording);
void distortion_review(struct recording *recording, const GArray *totals);
