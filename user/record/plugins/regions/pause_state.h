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
struct gate {
	struct recording *recording;
	GHashTable *processes; /* by PID: enum wish */
	u32 paused_count;      /* of those */
	bool is_held;
	bool awaits_start;
	bool samples_strangers; /* not only the processes in the table */
	bool counters_run;
	u64 last_switch_ns;
};

void gate_init(struct gate *gate, struct recording *recording);
void gate_deinit(struct gate *gate);

/* `blip control pause` and `resume`. Both have taken effect on return. */
void gate_hold(struct gate *gate);
void gate_release(struct gate *gate);

/* A process pauses or resumes itself. gate_open() and gate_close() act on it. */
void gate_switch(struct gate *gate, u32 pid, u64 time_ns, bool paused);

/* @parent_pid is 0 unless @pid was just forked. */
void gate_process_add(struct gate *gate, u32 pid, u32 parent_pid);
bool gate_has_process(const struct gate *gate, u32 pid);
void gate_forget_ended(struct gate *gate);
u32 gate_count_paused(const struct gate *gate);

/* Restarts the counters if somebody needs them. */
void gate_open(struct gate *gate);
/* Stops them if nobody has needed them since @since_ns. */
void gate_close(struct gate *gate, u64 since_ns);
