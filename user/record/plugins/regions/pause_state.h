/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "record/plugins/plugin.h"

/*
 * Who is paused. It writes the RECORD_PAUSEs by which a reader leaves samples out, and stops the
 * counters while nobody is left to sample.
 *
 * `blip control pause` holds the whole recording, whatever programs say. A program's own pause
 * holds until its own resume. --start-paused ends for all by `blip control resume`, and for one
 * process and its later children by that process's resume.
 */
struct pause_state {
	struct recording *recording;
	GHashTable *processes; /* by PID: enum wish */
	u32 paused_count;      /* of those */
	bool is_held;
	bool awaits_start;
	bool samples_strangers; /* not only the processes in the table */
	bool counters_run;
	u64 last_switch_ns;
};

void pause_state_init(struct pause_state *pause_state, struct recording *recording);
void pause_state_deinit(struct pause_state *pause_state);

/* `blip control pause` and `resume`. Both have taken effect on return. */
void pause_state_hold(struct pause_state *pause_state);
void pause_state_release(struct pause_state *pause_state);

/* A process pauses or resumes itself. pause_state_open() and pause_state_close() act on it. */
void pause_state_switch(struct pause_state *pause_state, u32 pid, u64 time_ns, bool paused);

/* @parent_pid is 0 unless @pid was just forked. */
void pause_state_process_add(struct pause_state *pause_state, u32 pid, u32 parent_pid);
bool pause_state_has_process(const struct pause_state *pause_state, u32 pid);
void pause_state_forget_ended(struct pause_state *pause_state);
u32 pause_state_count_paused(const struct pause_state *pause_state);

/* Restarts the counters if somebody needs them. */
void pause_state_open(struct pause_state *pause_state);
/* Stops them if nobody has needed them since @since_ns. */
void pause_state_close(struct pause_state *pause_state, u64 since_ns);
