// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "record/plugins/call_counts.h"
#include "record/plugins/uprobe.h"
#include "record/state.h"

#define HARVEST_INTERVAL_NS NS_PER_S
#define WRITE_INTERVAL_NS (5 * NS_PER_S)
#define WARNING_SHARE 0.1
#define TRIAL_COUNTER CAPTURE_MAX_COUNTED

/* What one process has in the map for one function. */
struct state_line {
	struct uprobe_key key;
	u64 seen;
	u64 owed; /* of those, made while sampling and not yet added: the process may be ours */
};

struct counting {
	struct recording *recording;
	struct uprobes uprobes;
	GArray *functions;   /* struct record_calls, by counter */
	GHashTable *lines;   /* struct state_line, by its key */
	GHashTable *members; /* the PIDs of the target */
	bool is_paused;
	bool has_news;
	u64 harvested_ns;
	u64 written_ns;
};

static struct record_calls *function_get(const struct counting *counting, u32 counter)
{
	return &g_array_index(counting->functions, struct record_calls, counter);
}

static void counting_close(void *part)
{
	struct counting *counting = part;

	uprobes_deinit(&counting->uprobes);
	g_array_unref(counting->functions);
	g_hash_table_unref(counting->lines);
	g_hash_table_unref(counting->members);
	g_free(counting);
}

static bool counting_open(struct recording *recording, void **part, GError **error)
{
	struct counting *counting;

	if (!recording->settings->call_sites)
		return true;
	counting = g_new0(struct counting, 1);
	counting->recording = recording;
	counting->functions = g_array_new(FALSE, TRUE, sizeof(struct record_calls));
	counting->lines = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
	counting->members = g_hash_table_new(NULL, NULL);
	if (!uprobes_init(&counting->uprobes, error)) {
		g_prefix_error(error, "cannot count calls: ");
		counting_close(counting);
		return false;
	}
	*part = counting;
	return true;
}

/* A probe for one process would miss the first calls of those that are yet to come. */
static bool probes_are_confined(const struct recording *recording)
{
	return !recording->target.follows_children && !recording->settings->repeat;
}

static bool site_probe(struct counting *counting, const struct call_site *site, GError **error)
{
	const struct recording *recording = counting->recording;

	if (!probes_are_confined(recording))
		return uprobes_add(&counting->uprobes, site->fd, site->file_offset,
				   UPROBE_ALL_PROCESSES, site->counter, error);
	array_for_each(const u32, pid, recording->target.pids)
		if (!uprobes_add(&counting->uprobes, site->fd, site->file_offset, (int)*pid,
				 site->counter, error))
			return false;
	return true;
}

static void lines_update(struct counting *counting, const GArray *keys)
{
	array_for_each(const struct uprobe_key, key, keys) {
		struct state_line *line = g_hash_table_lookup(counting->lines, key);
		u64 hits = uprobes_read(&counting->uprobes, *key);

		if (!line) {
			line = g_new0(struct state_line, 1);
			line->key = *key;
			g_hash_table_add(counting->lines, line);
		}
		line->owed += counting->is_paused ? 0 : hits - line->seen;
		line->seen = hits;
	}
}

static void counting_pause(void *part, bool is_paused)
{
	struct counting *counting = part;
	g_autoptr(GArray) keys = uprobes_list(&counting->uprobes);

	lines_update(counting, keys);
	counting->is_paused = is_paused;
}

static bool counting_start(void *part, GError **error)
{
	struct counting *counting = part;
	struct recording *recording = counting->recording;
	u64 cost_ns = uprobes_measure_cost(&counting->uprobes, TRIAL_COUNTER);
	const char *library = NULL;

	counting->is_paused = true;
	array_for_each(const struct call_site, site, recording->settings->call_sites) {
		struct record_calls calls = { site->counter, site->function, site->path,
					      .cost_ns = cost_ns };

		if (site->counter == counting->functions->len)
			g_array_append_val(counting->functions, calls);
		if (site->is_in_library)
			library = site->path;
		if (!site_probe(counting, site, error)) {
			g_prefix_error(error, "cannot count the calls of %s: ", site->function);
			return false;
		}
	}
	array_for_each(const u32, pid, recording->target.pids)
		g_hash_table_add(counting->members, GUINT_TO_POINTER(*pid));
	if (library && !probes_are_confined(recording) && recording->target.scope != SCOPE_SYSTEM)
		notice(&recording->notices,
		       "the probes in %s also slow other processes that call those functions, "
		       "unless --no-follow-child is given",
		       library);
	counting_pause(counting, recording->settings->start_paused);
	counting->has_news = true;
	return true;
}

static void counting_meet(void *part, const struct record *record)
{
	struct counting *counting = part;

	if (record->type != RECORD_FORK || counting->recording->target.follows_children)
		g_hash_table_add(counting->members, GUINT_TO_POINTER(record->task.pid));
}

static bool process_is_gone(u32 pid)
{
	return pid && kill((pid_t)pid, 0) && errno == ESRCH;
}

static void line_settle(struct counting *counting, struct state_line *line)
{
	u32 pid = line->key.pid;
	struct record_calls *function;

	if (line->key.counter == TRIAL_COUNTER || !line->owed || pid == (u32)getpid())
		return;
	function = function_get(counting, line->key.counter);
	if (!pid)
		function->flags |= CALLS_ARE_SHORT;
	else if (counting->recording->target.scope == SCOPE_SYSTEM ||
		 g_hash_table_contains(counting->members, GUINT_TO_POINTER(pid)))
		function->calls += line->owed;
	else
		return;
	line->owed = 0;
	counting->has_news = true;
}

/*
 * Adds what the target has called, and forgets the processes that are gone. The order matters: one
 * that was gone before the map is read has its last count there, and its birth in the side-band.
 */
static void harvest(struct counting *counting)
{
	g_autoptr(GHashTable) gone = g_hash_table_new(NULL, NULL);
	g_autoptr(GList) members = g_hash_table_get_keys(counting->members);
	g_autoptr(GArray) keys = NULL;
	struct state_line *line;
	GHashTableIter lines;

	for (GList *member = members; member; member = member->next)
		if (process_is_gone(GPOINTER_TO_UINT(member->data)))
			g_hash_table_add(gone, member->data);
	g_hash_table_iter_init(&lines, counting->lines);
	while (g_hash_table_iter_next(&lines, (void **)&line, NULL))
		if (process_is_gone(line->key.pid))
			g_hash_table_add(gone, GUINT_TO_POINTER(line->key.pid));

	keys = uprobes_list(&counting->uprobes);
	lines_update(counting, keys);
	recording_catch_up(counting->recording);
	g_hash_table_iter_init(&lines, counting->lines);
	while (g_hash_table_iter_next(&lines, (void **)&line, NULL)) {
		line_settle(counting, line);
		if (!g_hash_table_contains(gone, GUINT_TO_POINTER(line->key.pid)))
			continue;
		uprobes_forget(&counting->uprobes, line->key);
		g_hash_table_iter_remove(&lines);
	}
	for (GList *member = members; member; member = member->next)
		if (g_hash_table_contains(gone, member->data))
			g_hash_table_remove(counting->members, member->data);
}

static void counts_write(struct counting *counting)
{
	struct recording *recording = counting->recording;
	bool may_lack_children = sideband_gap_end(recording->sideband) &&
				 recording->target.follows_children &&
				 recording->target.scope != SCOPE_SYSTEM;

	array_for_each(struct record_calls, function, counting->functions) {
		function->flags |= may_lack_children ? CALLS_ARE_SHORT : 0;
		recording_submit(recording,
				 &(struct record){ .type = RECORD_CALLS, .calls = *function });
	}
	counting->has_news = false;
}

static void counting_tick(void *part, u64 now_ns)
{
	struct counting *counting = part;

	if (now_ns - counting->harvested_ns < HARVEST_INTERVAL_NS)
		return;
	counting->harvested_ns = now_ns;
	harvest(counting);
	/* --keep-last drops the counts that were written long ago. */
	counting->has_news |= counting->recording->settings->keep_last > 0;
	if (counting->has_news && now_ns - counting->written_ns >= WRITE_INTERVAL_NS) {
		counting->written_ns = now_ns;
		counts_write(counting);
	}
}

static u64 sampled_time_ns(const struct recording *recording)
{
	g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(struct record_totals));
	u64 time_ns = 0;

	recording->source->ops->totals(recording->source, all);
	array_for_each(const struct record_totals, totals, all)
		time_ns += totals->event ? 0 : totals->enabled_ns;
	return time_ns;
}

static void distortion_judge(const struct counting *counting)
{
	const struct record_calls *most = function_get(counting, 0);
	u64 calls = 0, time_ns = sampled_time_ns(counting->recording);
	double share;

	array_for_each(const struct record_calls, function, counting->functions) {
		calls += function->calls;
		most = function->calls > most->calls ? function : most;
	}
	share = time_ns ? MIN((double)(calls * most->cost_ns) / (double)time_ns, 1) : 0;
	if (share >= WARNING_SHARE)
		recording_warn(
			counting->recording,
			"warning: counting %" PRIu64 " calls at about %.1f us each cost up to "
			"%.0f%% of the CPU time, which distorts the run; the counts hold, but "
			"take times from a run that does not count %s",
			calls, (double)most->cost_ns / NS_PER_US, 100 * share, most->function);
}

static void counting_finish(void *part)
{
	harvest(part);
	counts_write(part);
	distortion_judge(part);
}

const struct recorder_plugin call_counts_plugin = {
	.open = counting_open,
	.start = counting_start,
	.tick = counting_tick,
	.process_begun = counting_meet,
	.paused = counting_pause,
	.finish = counting_finish,
	.close = counting_close,
};
