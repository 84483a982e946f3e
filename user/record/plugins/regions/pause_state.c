// SPDX-License-Identifier: GPL-2.0-only
#include "base/clock.h"
#include "linux/proc.h"
#include "record/plugins/regions/pause_state.h"

enum wish {
	WISH_NONE = 1,
	WISH_PAUSE,
	WISH_RUN,
};

void pause_state_init(struct pause_state *pause_state, struct recording *recording)
{
	const struct record_settings *settings = recording_settings(recording);

	*pause_state = (struct pause_state){
		.recording = recording,
		.processes = g_hash_table_new(NULL, NULL),
		.awaits_start = settings->start_paused,
		.samples_strangers = settings->system_wide || settings->cgroup,
		.counters_run = !settings->start_paused,
	};
}

void pause_state_deinit(struct pause_state *pause_state)
{
	g_hash_table_unref(pause_state->processes);
}

static enum wish wish_of(const struct pause_state *pause_state, u32 pid)
{
	return GPOINTER_TO_UINT(g_hash_table_lookup(pause_state->processes, GUINT_TO_POINTER(pid)));
}

static void wish_set(struct pause_state *pause_state, u32 pid, enum wish wish)
{
	pause_state->paused_count +=
		(wish == WISH_PAUSE) - (wish_of(pause_state, pid) == WISH_PAUSE);
	g_hash_table_insert(pause_state->processes, GUINT_TO_POINTER(pid), GUINT_TO_POINTER(wish));
}

static u32 wish_count(const struct pause_state *pause_state, enum wish wish)
{
	GHashTableIter iter;
	u32 count = 0;
	void *value;

	g_hash_table_iter_init(&iter, pause_state->processes);
	while (g_hash_table_iter_next(&iter, NULL, &value))
		count += GPOINTER_TO_UINT(value) == wish;
	return count;
}

u32 pause_state_count_paused(const struct pause_state *pause_state)
{
	return pause_state->paused_count;
}

static bool needs_counters(const struct pause_state *pause_state)
{
	u32 paused;

	if (pause_state->is_held)
		return false;
	if (pause_state->awaits_start)
		return wish_count(pause_state, WISH_RUN);
	paused = pause_state_count_paused(pause_state);
	return pause_state->samples_strangers || !paused ||
	       paused < g_hash_table_size(pause_state->processes);
}

static void overrun_update(struct pause_state *pause_state, u64 time_ns)
{
	recording_set_overrun(pause_state->recording,
			      pause_state->counters_run && pause_state->paused_count, time_ns);
}

static void counters_set(struct pause_state *pause_state, bool run)
{
	pause_state->counters_run = run;
	overrun_update(pause_state, monotonic_ns());
	recording_set_paused(pause_state->recording, !run);
}

void pause_state_open(struct pause_state *pause_state)
{
	if (!pause_state->counters_run && needs_counters(pause_state))
		counters_set(pause_state, true);
}

void pause_state_close(struct pause_state *pause_state, u64 since_ns)
{
	if (pause_state->counters_run && pause_state->last_switch_ns <= since_ns &&
	    !needs_counters(pause_state))
		counters_set(pause_state, false);
}

static void pause_write(struct pause_state *pause_state, u32 pid, u64 time_ns, bool paused)
{
	recording_submit(
		pause_state->recording,
		&(struct record){ .type = RECORD_PAUSE, .pause = { time_ns, pid, paused } });
}

void pause_state_hold(struct pause_state *pause_state)
{
	if (pause_state->is_held)
		return;
	pause_state->is_held = true;
	pause_write(pause_state, 0, monotonic_ns(), true);
	pause_state_close(pause_state, UINT64_MAX);
}

void pause_state_release(struct pause_state *pause_state)
{
	u64 now_ns = monotonic_ns();
	GHashTableIter iter;
	void *pid, *wish;

	if (!pause_state->is_held && !pause_state->awaits_start)
		return;
	pause_state->is_held = pause_state->awaits_start = false;

	/* To a reader the later record holds, so the processes' own pauses are repeated. */
	pause_write(pause_state, 0, now_ns, false);
	g_hash_table_iter_init(&iter, pause_state->processes);
	while (g_hash_table_iter_next(&iter, &pid, &wish))
		if (GPOINTER_TO_UINT(wish) == WISH_PAUSE)
			pause_write(pause_state, GPOINTER_TO_UINT(pid), now_ns, true);
	pause_state_open(pause_state);
}

void pause_state_switch(struct pause_state *pause_state, u32 pid, u64 time_ns, bool paused)
{
	wish_set(pause_state, pid, paused ? WISH_PAUSE : WISH_RUN);
	overrun_update(pause_state, time_ns);
	pause_state->last_switch_ns = MAX(pause_state->last_switch_ns, time_ns);
	if (!pause_state->is_held)
		pause_write(pause_state, pid, time_ns, paused);
}

void pause_state_process_add(struct pause_state *pause_state, u32 pid, u32 parent_pid)
{
	/* The parent may have paused since the fork. Counters that run in vain cost no accuracy. */
	bool may_inherit = wish_of(pause_state, parent_pid) > WISH_NONE;

	if (pause_state_has_process(pause_state, pid))
		return;
	if (may_inherit || !pause_state->samples_strangers)
		wish_set(pause_state, pid, may_inherit ? WISH_RUN : WISH_NONE);
}

bool pause_state_has_process(const struct pause_state *pause_state, u32 pid)
{
	return wish_of(pause_state, pid);
}

static gboolean entry_has_ended(void *pid, void *wish, void *unused)
{
	return process_has_ended(GPOINTER_TO_UINT(pid));
}

void pause_state_forget_ended(struct pause_state *pause_state)
{
	g_hash_table_foreach_remove(pause_state->processes, entry_has_ended, NULL);
	pause_state->paused_count = wish_count(pause_state, WISH_PAUSE);
	if (!pause_state->paused_count)
		overrun_update(pause_state, monotonic_ns());
}
