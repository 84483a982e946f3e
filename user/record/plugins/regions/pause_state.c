// SPDX-License-Identifier: GPL-2.0-only
#include "base/clock.h"
#include "linux/proc.h"
#include "record/plugins/regions/pause_state.h"

enum wish {
	WISH_NONE = 1,
	WISH_PAUSE,
	WISH_RUN,
};

void gate_init(struct gate *gate, struct recording *recording)
{
	const struct record_settings *settings = recording_settings(recording);

	*gate = (struct gate){
		.recording = recording,
		.processes = g_hash_table_new(NULL, NULL),
		.awaits_start = settings->start_paused,
		.samples_strangers = settings->system_wide || settings->cgroup,
		.counters_run = !settings->start_paused,
	};
}

void gate_deinit(struct gate *gate)
{
	g_hash_table_unref(gate->processes);
}

static enum wish wish_of(const struct gate *gate, u32 pid)
{
	return GPOINTER_TO_UINT(g_hash_table_lookup(gate->processes, GUINT_TO_POINTER(pid)));
}

static void wish_set(struct gate *gate, u32 pid, enum wish wish)
{
	gate->paused_count += (wish == WISH_PAUSE) - (wish_of(gate, pid) == WISH_PAUSE);
	g_hash_table_insert(gate->processes, GUINT_TO_POINTER(pid), GUINT_TO_POINTER(wish));
}

static u32 wish_count(const struct gate *gate, enum wish wish)
{
	GHashTableIter iter;
	u32 count = 0;
	void *value;

	g_hash_table_iter_init(&iter, gate->processes);
	while (g_hash_table_iter_next(&iter, NULL, &value))
		count += GPOINTER_TO_UINT(value) == wish;
	return count;
}

u32 gate_count_paused(const struct gate *gate)
{
	return gate->paused_count;
}

static bool needs_counters(const struct gate *gate)
{
	u32 paused;

	if (gate->is_held)
		return false;
	if (gate->awaits_start)
		return wish_count(gate, WISH_RUN);
	paused = gate_count_paused(gate);
	return gate->samples_strangers || !paused || paused < g_hash_table_size(gate->processes);
}

static void overrun_update(struct gate *gate, u64 time_ns)
{
	recording_set_overrun(gate->recording, gate->counters_run && gate->paused_count, time_ns);
}

static void counters_set(struct gate *gate, bool run)
{
	gate->counters_run = run;
	overrun_update(gate, monotonic_ns());
	recording_set_paused(gate->recording, !run);
}

void gate_open(struct gate *gate)
{
	if (!gate->counters_run && needs_counters(gate))
		counters_set(gate, true);
}

void gate_close(struct gate *gate, u64 since_ns)
{
	if (gate->counters_run && gate->last_switch_ns <= since_ns && !needs_counters(gate))
		counters_set(gate, false);
}

static void pause_write(struct gate *gate, u32 pid, u64 time_ns, bool paused)
{
	recording_submit(gate->recording, &(struct record){ .type = RECORD_PAUSE,
							    .pause = { time_ns, pid, paused } });
}

void gate_hold(struct gate *gate)
{
	if (gate->is_held)
		return;
	gate->is_held = true;
	pause_write(gate, 0, monotonic_ns(), true);
	gate_close(gate, UINT64_MAX);
}

void gate_release(struct gate *gate)
{
	u64 now_ns = monotonic_ns();
	GHashTableIter iter;
	void *pid, *wish;

	if (!gate->is_held && !gate->awaits_start)
		return;
	gate->is_held = gate->awaits_start = false;

	/* To a reader the later record holds, so the processes' own pauses are repeated. */
	pause_write(gate, 0, now_ns, false);
	g_hash_table_iter_init(&iter, gate->processes);
	while (g_hash_table_iter_next(&iter, &pid, &wish))
		if (GPOINTER_TO_UINT(wish) == WISH_PAUSE)
			pause_write(gate, GPOINTER_TO_UINT(pid), now_ns, true);
	gate_open(gate);
}

void gate_switch(struct gate *gate, u32 pid, u64 time_ns, bool paused)
{
	wish_set(gate, pid, paused ? WISH_PAUSE : WISH_RUN);
	overrun_update(gate, time_ns);
	gate->last_switch_ns = MAX(gate->last_switch_ns, time_ns);
	if (!gate->is_held)
		pause_write(gate, pid, time_ns, paused);
}

void gate_process_add(struct gate *gate, u32 pid, u32 parent_pid)
{
	/* The parent may have paused since the fork. Counters that run in vain cost no accuracy. */
	bool may_inherit = wish_of(gate, parent_pid) > WISH_NONE;

	if (gate_has_process(gate, pid))
		return;
	if (may_inherit || !gate->samples_strangers)
		wish_set(gate, pid, may_inherit ? WISH_RUN : WISH_NONE);
}

bool gate_has_process(const struct gate *gate, u32 pid)
{
	return wish_of(gate, pid);
}

static gboolean entry_has_ended(void *pid, void *wish, void *unused)
{
	return process_has_ended(GPOINTER_TO_UINT(pid));
}

void gate_forget_ended(struct gate *gate)
{
	g_hash_table_foreach_remove(gate->processes, entry_has_ended, NULL);
	gate->paused_count = wish_count(gate, WISH_PAUSE);
	if (!gate->paused_count)
		overrun_update(gate, monotonic_ns());
}
