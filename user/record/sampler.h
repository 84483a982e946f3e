/* SPDX-License-Identifier: GPL-2.0-only */
/* Opens the source and the side-band on the target, pauses them, and knows why sampling ended. */
#pragma once

#include "linux/cpu_watch.h"
#include "record/file/capture_output.h"
#include "record/sideband.h"

struct sampler {
	/* Called before the counters stop or restart, but not before their first start. */
	void (*pausing)(void *context, bool paused);
	void *context;

	struct target target;
	struct source_request request;
	struct source *source;
	struct sideband *sideband;
	struct cpu_watch cpu_watch;
	bool is_running;
	enum end_reason end; /* END_NONE until sampler_stop() */
	u64 end_ns;
	GError *failure; /* the first, once sampling has begun */
};

/* Fills the request. The caller sets the first two members, and calls target_init(). */
void sampler_init(struct sampler *sampler, const struct record_settings *settings,
		  const struct notices *notices);
/* The counters do not run yet. For @metrics, see metric_probe_open(). */
bool sampler_open(struct sampler *sampler, struct task_tracker *tracker, struct loop *loop,
		  GArray *metrics, GError **error);
/* Gives back the counters and the rings. Safe after a failed open, and safe to repeat. */
void sampler_close(struct sampler *sampler, struct loop *loop);

/* Starts the counters; with --start-paused, writes the first RECORD_PAUSE instead. */
bool sampler_start(struct sampler *sampler, struct capture_output *output, u64 start_ns,
		   GError **error);
/* Stops or restarts the counters at once. The side-band goes on; no RECORD_PAUSE is written. */
void sampler_set_paused(struct sampler *sampler, bool paused);
/* Notes whether, from @time_ns on, the counters run while a process has paused itself. */
void sampler_set_overrun(struct sampler *sampler, bool overruns, u64 time_ns);
/* Starts to sample the CPUs that have come online. @was_woken is as for cpu_watch_check(). */
bool sampler_follow_cpus(struct sampler *sampler, struct capture_output *output, bool was_woken);

/* Sums struct record_totals: the samples that all events fired, and the first's enabled time. */
struct record_totals totals_sum(const GArray *all);

/* Stops the counters for good. The capture is closed when the caller has returned to the loop. */
void sampler_stop(struct sampler *sampler, enum end_reason reason);
/* As sampler_stop(), because of @error, of which it takes ownership. */
void sampler_fail(struct sampler *sampler, GError *error);
