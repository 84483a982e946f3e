/* SPDX-License-Identifier: GPL-2.0-only */
/* Knows who is paused, and stops the counters while nobody is left to sample. */
#pragma once

#include "record/plugins/plugin.h"

/*
 * `blip control pause` holds the whole recording, whatever programs say. A program's own pause
 * holds until its own resume. --start-paused ends for all by `blip control resume`, and for one
 * process and its later children by that process's resume. Each change is written as a
 * RECORD_PAUSE, by which a reader leaves samples out.
 */
struct pause_state {
	const struct plugin_host *host;
	GHashTable *processes; /* by PID: enum request */
	u32 paused_count;      /* how many of them have REQUEST_PAUSE */
	bool is_held;
	bool awaits_start;
	bool samples_everybody; /* not only the processes in the table */
	bool counters_run;
	u64 last_request_ns;
};

void pause_state_init(struct pause_state *pauses, const struct plugin_host *host);
void pause_state_deinit(struct pause_state *pauses);

/* `blip control pause` and `resume`. Both have taken effect on return. */
void pause_state_hold(struct pause_state *pauses);
void pause_state_release(struct pause_state *pauses);

/* A process pauses or resumes itself. This neither stops nor restarts the counters. */
void pause_state_request(struct pause_state *pauses, u32 pid, u64 time_ns, bool paused);

/* @parent_pid is 0 unless @pid was just forked. */
void pause_state_process_add(struct pause_state *pauses, u32 pid, u32 parent_pid);
bool pause_state_has_process(const struct pause_state *pauses, u32 pid);
void pause_state_forget_ended(struct pause_state *pauses);

/* Restarts the counters if somebody needs them. */
void pause_state_restart_counters(struct pause_state *pauses);
/* Stops the counters if nobody has needed them since @since_ns. */
void pause_state_stop_counters(struct pause_state *pauses, u64 since_ns);
