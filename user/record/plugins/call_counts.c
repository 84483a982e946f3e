// SPDX-License-Identifier: GPL-2.0-only
/* Counts the target's calls of the functions that --count-calls names, and warns of the cost. */
#include <unistd.h>

#include "linux/proc.h"
#include "record/plugins/plugin.h"
#include "record/plugins/uprobe.h"

#define COLLECT_INTERVAL_NS NS_PER_S
#define WRITE_INTERVAL_NS (5 * NS_PER_S)
#define WARNING_SHARE 0.1
#define TRIAL_COUNTER CAPTURE_MAX_COUNTED

/* One process's calls of one function, as the kernel's map has them. */
struct process_calls {
	struct uprobe_key key;
	u64 seen;
	u64 pending; /* of @seen: made while sampling, and not yet known as the target's */
};

struct counting {
	const struct plugin_host *host;
	const struct target *target;
	struct uprobes uprobes;
	GArray *functions;   /* struct record_calls, by counter */
	GHashTable *entries; /* struct process_calls, by its key */
	GHashTable *members; /* the PIDs of the target */
	bool is_paused;
	bool needs_writing;
	u64 collected_ns;
	u64 written_ns;
};

static struct record_calls *function_get(const struct counting *counting, u32 counter)
{
	return &g_array_index(counting->functions, struct record_calls, counter);
}

static void counting_close(void *state)
{
	struct counting *counting = state;

	uprobes_deinit(&counting->uprobes);
	g_array_unref(counting->functions);
	g_hash_table_unref(counting->entries);
	g_hash_table_unref(counting->members);
	g_free(counting);
}

static bool counting_open(const struct plugin_host *host, void **state, GError **error)
{
	struct counting *counting;

	if (!host->settings->call_sites)
		return true;
	*state = counting = g_new0(struct counting, 1);
	counting->host = host;
	counting->target = &host->sampler->target;
	counting->functions = g_array_new(FALSE, TRUE, sizeof(struct record_calls));
	counting->entries = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
	counting->members = g_hash_table_new(NULL, NULL);
	if (uprobes_init(&counting->uprobes, error))
		return true;
	g_prefix_error(error, "cannot count calls: ");
	return false;
}

/* Whether probes can be set for single processes. Such a probe would miss those yet to come. */
static bool probes_are_confined(const struct counting *counting)
{
	return !counting->target->follows_children && !counting->host->settings->repeat;
}

static bool site_probe(struct counting *counting, const struct call_site *site, GError **error)
{
	if (!probes_are_confined(counting))
		return uprobes_add(&counting->uprobes, site->fd, site->file_offset,
				   UPROBE_ALL_PROCESSES, site->counter, error);
	array_for_each(const u32, pid, counting->target->pids)
		if (!uprobes_add(&counting->uprobes, site->fd, site->file_offset, (int)*pid,
				 site->counter, error))
			return false;
	return true;
}

static void entries_update(struct counting *counting)
{
	g_autoptr(GArray) counts = uprobes_read(&counting->uprobes);

	array_for_each(const struct uprobe_count, count, counts) {
		struct process_calls *entry = g_hash_table_lookup(counting->entries, &count->key);

		if (!entry) {
			entry = g_new0(struct process_calls, 1);
			entry->key = count->key;
			g_hash_table_add(counting->entries, entry);
		}
		entry->pending += counting->is_paused ? 0 : count->calls - entry->seen;
		entry->seen = count->calls;
	}
}

static void counting_pause(void *state, bool is_paused)
{
	struct counting *counting = state;

	entries_update(counting);
	counting->is_paused = is_paused;
}

static bool counting_start(void *state, GError **error)
{
	struct counting *counting = state;
	const struct plugin_host *host = counting->host;
	u64 cost_ns = uprobes_measure_cost(&counting->uprobes, TRIAL_COUNTER);
	const char *library = NULL;

	counting->is_paused = true;
	array_for_each(const struct call_site, site, host->settings->call_sites) {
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
	array_for_each(const u32, pid, counting->target->pids)
		g_hash_table_add(counting->members, GUINT_TO_POINTER(*pid));
	if (library && !probes_are_confined(counting) && counting->target->scope != SCOPE_SYSTEM)
		notice(host->notices,
		       "the probes in %s also slow other processes that call those functions, "
		       "unless --no-follow-child is given",
		       library);
	counting_pause(counting, host->settings->start_paused);
	counting->needs_writing = true;
	return true;
}

static void counting_process_begun(void *state, const struct record *record)
{
	struct counting *counting = state;

	if (record->type != RECORD_FORK || counting->target->follows_children)
		g_hash_table_add(counting->members, GUINT_TO_POINTER(record->task.pid));
}

static bool process_is_gone(u32 pid)
{
	return pid && process_has_ended(pid);
}

static void entry_add_up(struct counting *counting, struct process_calls *entry)
{
	u32 pid = entry->key.pid;
	struct record_calls *function;

	if (entry->key.counter == TRIAL_COUNTER || !entry->pending || pid == (u32)getpid())
		return;
	function = function_get(counting, entry->key.counter);
	if (!pid)
		function->flags |= CALLS_ARE_SHORT;
	else if (counting->target->scope == SCOPE_SYSTEM ||
		 g_hash_table_contains(counting->members, GUINT_TO_POINTER(pid)))
		function->calls += entry->pending;
	else
		return;
	entry->pending = 0;
	counting->needs_writing = true;
}

/*
 * Adds what the target has called, and forgets the processes that are gone. The order matters: one
 * that was gone before the map is read has its last count there, and its birth in the side-band.
 */
static void counts_collect(struct counting *counting)
{
	g_autoptr(GHashTable) gone = g_hash_table_new(NULL, NULL);
	g_autoptr(GList) members = g_hash_table_get_keys(counting->members);
	struct process_calls *entry;
	GHashTableIter entries;

	for (GList *member = members; member; member = member->next)
		if (process_is_gone(GPOINTER_TO_UINT(member->data)))
			g_hash_table_add(gone, member->data);
	g_hash_table_iter_init(&entries, counting->entries);
	while (g_hash_table_iter_next(&entries, (void **)&entry, NULL))
		if (process_is_gone(entry->key.pid))
			g_hash_table_add(gone, GUINT_TO_POINTER(entry->key.pid));

	entries_update(counting);
	sideband_drain(counting->host->sampler->sideband);
	g_hash_table_iter_init(&entries, counting->entries);
	while (g_hash_table_iter_next(&entries, (void **)&entry, NULL)) {
		entry_add_up(counting, entry);
		if (!g_hash_table_contains(gone, GUINT_TO_POINTER(entry->key.pid)))
			continue;
		uprobes_forget(&counting->uprobes, entry->key);
		g_hash_table_iter_remove(&entries);
	}
	for (GList *member = members; member; member = member->next)
		if (g_hash_table_contains(gone, member->data))
			g_hash_table_remove(counting->members, member->data);
}

static void counts_write(struct counting *counting)
{
	const struct plugin_host *host = counting->host;
	bool may_lack_children = sideband_gap_end(host->sampler->sideband) &&
				 counting->target->follows_children &&
				 counting->target->scope != SCOPE_SYSTEM;

	array_for_each(struct record_calls, function, counting->functions) {
		function->flags |= may_lack_children ? CALLS_ARE_SHORT : 0;
		capture_output_add(host->output,
				   &(struct record){ RECORD_CALLS, .calls = *function });
	}
	counting->needs_writing = false;
}

static void counting_tick(void *state, u64 now_ns)
{
	struct counting *counting = state;

	if (now_ns - counting->collected_ns < COLLECT_INTERVAL_NS)
		return;
	counting->collected_ns = now_ns;
	counts_collect(counting);
	/* --keep-last drops the counts that were written long ago. */
	counting->needs_writing |= counting->host->settings->keep_last > 0;
	if (counting->needs_writing && now_ns - counting->written_ns >= WRITE_INTERVAL_NS) {
		counting->written_ns = now_ns;
		counts_write(counting);
	}
}

static void cost_judge(const struct counting *counting)
{
	const struct record_calls *most = function_get(counting, 0);
	g_autoptr(GArray) totals = g_array_new(FALSE, FALSE, sizeof(struct record_totals));
	struct source *source = counting->host->sampler->source;
	u64 calls = 0, time_ns;
	double share;

	source->ops->totals(source, totals);
	time_ns = totals_sum(totals).enabled_ns;
	array_for_each(const struct record_calls, function, counting->functions) {
		calls += function->calls;
		most = function->calls > most->calls ? function : most;
	}
	share = time_ns ? MIN((double)(calls * most->cost_ns) / (double)time_ns, 1) : 0;
	if (share >= WARNING_SHARE)
		capture_output_warn(
			counting->host->output,
			"warning: counting %" PRIu64 " calls at about %.1f us each cost up to "
			"%.0f%% of the CPU time, which distorts the run; the counts hold, but "
			"take times from a run that does not count %s",
			calls, (double)most->cost_ns / NS_PER_US, 100 * share, most->function);
}

static void counting_finish(void *state)
{
	counts_collect(state);
	counts_write(state);
	cost_judge(state);
}

const struct recorder_plugin call_counts_plugin = {
	.open = counting_open,
	.start = counting_start,
	.tick = counting_tick,
	.process_begun = counting_process_begun,
	.paused = counting_pause,
	.finish = counting_finish,
	.close = counting_close,
};
