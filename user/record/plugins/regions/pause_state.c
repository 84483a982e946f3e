// SPDX-License-Identifier: GPL-2.0-only
#include "base/clock.h"
#include "linux/proc.h"
#include "record/plugins/regions/pause_state.h"

/* What a process has last asked for. */
enum request {
	REQUEST_NONE = 1,
	REQUEST_PAUSE,
	REQUEST_RUN,
};

void pause_state_init(struct pause_state *pauses, const struct plugin_host *host)
{
	*pauses = (struct pause_state){
		.host = host,
		.processes = g_hash_table_new(NULL, NULL),
		.awaits_start = host->settings->start_paused,
		.samples_everybody = host->settings->system_wide || host->settings->cgroup,
		.counters_run = !host->settings->start_paused,
	};
}

void pause_state_deinit(struct pause_state *pauses)
{
	g_hash_table_unref(pauses->processes);
}

static enum request request_of(const struct pause_state *pauses, u32 pid)
{
	return GPOINTER_TO_UINT(g_hash_table_lookup(pauses->processes, GUINT_TO_POINTER(pid)));
}

static void request_set(struct pause_state *pauses, u32 pid, enum request request)
{
	pauses->paused_count +=
		(request == REQUEST_PAUSE) - (request_of(pauses, pid) == REQUEST_PAUSE);
	g_hash_table_insert(pauses->processes, GUINT_TO_POINTER(pid), GUINT_TO_POINTER(request));
}

static u32 request_count(const struct pause_state *pauses, enum request request)
{
	GHashTableIter iter;
	u32 count = 0;
	void *value;

	g_hash_table_iter_init(&iter, pauses->processes);
	while (g_hash_table_iter_next(&iter, NULL, &value))
		count += GPOINTER_TO_UINT(value) == request;
	return count;
}

static bool needs_counters(const struct pause_state *pauses)
{
	if (pauses->is_held)
		return false;
	if (pauses->awaits_start)
		return request_count(pauses, REQUEST_RUN);
	return pauses->samples_everybody || !pauses->paused_count ||
	       pauses->paused_count < g_hash_table_size(pauses->processes);
}

static void overrun_update(struct pause_state *pauses, u64 time_ns)
{
	sampler_set_overrun(pauses->host->sampler, pauses->counters_run && pauses->paused_count,
			    time_ns);
}

static void counters_set(struct pause_state *pauses, bool run)
{
	pauses->counters_run = run;
	overrun_update(pauses, monotonic_ns());
	sampler_set_paused(pauses->host->sampler, !run);
}

void pause_state_restart_counters(struct pause_state *pauses)
{
	if (!pauses->counters_run && needs_counters(pauses))
		counters_set(pauses, true);
}

void pause_state_stop_counters(struct pause_state *pauses, u64 since_ns)
{
	if (pauses->counters_run && pauses->last_request_ns <= since_ns && !needs_counters(pauses))
		counters_set(pauses, false);
}

static void pause_write(struct pause_state *pauses, u32 pid, u64 time_ns, bool paused)
{
	capture_output_add(pauses->host->output,
			   &(struct record){ RECORD_PAUSE, .pause = { time_ns, pid, paused } });
}

void pause_state_hold(struct pause_state *pauses)
{
	if (pauses->is_held)
		return;
	pauses->is_held = true;
	pause_write(pauses, 0, monotonic_ns(), true);
	pause_state_stop_counters(pauses, UINT64_MAX);
}

void pause_state_release(struct pause_state *pauses)
{
	u64 now_ns = monotonic_ns();
	GHashTableIter iter;
	void *pid, *request;

	if (!pauses->is_held && !pauses->awaits_start)
		return;
	pauses->is_held = pauses->awaits_start = false;

	/* To a reader the later record holds, so the processes' own pauses are repeated. */
	pause_write(pauses, 0, now_ns, false);
	g_hash_table_iter_init(&iter, pauses->processes);
	while (g_hash_table_iter_next(&iter, &pid, &request))
		if (GPOINTER_TO_UINT(request) == REQUEST_PAUSE)
			pause_write(pauses, GPOINTER_TO_UINT(pid), now_ns, true);
	pause_state_restart_counters(pauses);
}

void pause_state_request(struct pause_state *pauses, u32 pid, u64 time_ns, bool paused)
{
	request_set(pauses, pid, paused ? REQUEST_PAUSE : REQUEST_RUN);
	overrun_update(pauses, time_ns);
	pauses->last_request_ns = MAX(pauses->last_request_ns, time_ns);
	if (!pauses->is_held)
		pause_write(pauses, pid, time_ns, paused);
}

void pause_state_process_add(struct pause_state *pauses, u32 pid, u32 parent_pid)
{
	/*
	 * The parent may have paused since the fork, so count the child as running; no harm done.
	 */
	bool may_inherit = request_of(pauses, parent_pid) > REQUEST_NONE;

	if (pause_state_has_process(pauses, pid))
		return;
	if (may_inherit || !pauses->samples_everybody)
		request_set(pauses, pid, may_inherit ? REQUEST_RUN : REQUEST_NONE);
}

bool pause_state_has_process(const struct pause_state *pauses, u32 pid)
{
	return request_of(pauses, pid);
}

static gboolean entry_has_ended(void *pid, void *request, void *unused)
{
	return process_has_ended(GPOINTER_TO_UINT(pid));
}

void pause_state_forget_ended(struct pause_state *pauses)
{
	g_hash_table_foreach_remove(pauses->processes, entry_has_ended, NULL);
	pauses->paused_count = request_count(pauses, REQUEST_PAUSE);
	if (!pauses->paused_count)
		overrun_update(pauses, monotonic_ns());
}
