// SPDX-License-Identifier: GPL-2.0-only
#include "output/html/timeline.h"
#include "output/html/waits.h"

/* Over all captures, for each of pauses, marks and losses. */
#define MAX_NOTES CAPTURE_EVENTS_MAX

/* Numbers the threads or the tasks that have entries. */
struct roster {
	u32 *tracks; /* by id in the thread table */
	GArray *ids; /* by track, but for the one that the others share */
	bool has_others;
};

static int count_compare(const void *a, const void *b, void *counts)
{
	return COMPARE(((u32 *)counts)[*(const u32 *)b], ((u32 *)counts)[*(const u32 *)a]);
}

static void roster_init(struct roster *roster, const struct sample_reservoir *reservoir,
			size_t member, u32 id_count)
{
	g_autofree u32 *counts = g_new0(u32, id_count);

	roster->tracks = g_new(u32, id_count);
	roster->ids = g_array_new(FALSE, FALSE, sizeof(u32));
	for (u32 i = 0; i < reservoir->series_count; i++)
		array_for_each(struct reservoir_entry, entry, reservoir->series[i].entries)
			counts[G_STRUCT_MEMBER(u32, entry, member)]++;
	for (u32 id = 0; id < id_count; id++)
		if (counts[id])
			g_array_append_val(roster->ids, id);
	g_array_sort_with_data(roster->ids, count_compare, counts);
	for (u32 i = 0; i < roster->ids->len; i++)
		roster->tracks[g_array_index(roster->ids, u32, i)] = MIN(i, TIMELINE_MAX_TRACKS);
	roster->has_others = roster->ids->len > TIMELINE_MAX_TRACKS;
	g_array_set_size(roster->ids, MIN(roster->ids->len, TIMELINE_MAX_TRACKS));
}

static void roster_deinit(struct roster *roster)
{
	g_free(roster->tracks);
	g_array_unref(roster->ids);
}

static void threads_put(json_t *array, const struct thread_table *threads,
			const struct roster *roster)
{
	array_for_each(u32, id, roster->ids) {
		const struct thread_entry *thread = thread_get(threads, *id);
		const struct process_entry *process = process_get(threads, thread->process);
		json_t *object = json_add_object(array);

		json_object_set_new(object, "name", name_json(thread->name));
		json_object_set_new(object, "process", name_json(process->name));
		json_set_count(object, "tid", thread->tid);
		json_set_count(object, "pid", process->pid);
		json_set_count(object, "process_id", thread->process);
		if (thread->is_idle)
			json_set_flag(object, "is_idle", true);
	}
	if (roster->has_others)
		json_set_text(json_add_object(array), "name", "[other threads]");
}

static void tasks_put(json_t *array, const struct thread_table *threads,
		      const struct roster *roster)
{
	array_for_each(u32, id, roster->ids) {
		const struct task_entry *task = task_get(threads, *id);
		json_t *object = json_add_object(array);

		json_object_set_new(object, "task", name_json(task->task));
		json_object_set_new(object, "frame", name_json(task->frame));
	}
	if (roster->has_others)
		json_set_text(json_add_object(array), "task", "[other tasks]");
}

#define ENTRIES_PUT(key, value)                                                \
	do {                                                                   \
		payload_column(payload, object, key, series->entries->len);    \
		array_for_each(struct reservoir_entry, entry, series->entries) \
			payload_put(payload, value);                           \
	} while (0)

/* Microseconds since the entry before. */
static u64 entry_step_us(const struct series *series, const struct reservoir_entry *entry)
{
	bool is_first = (const char *)entry == series->entries->data;

	return entry->time_ns / NS_PER_US - (is_first ? 0 : entry[-1].time_ns / NS_PER_US);
}

/* Only the last entry of a thread's stay in a task has its age, which tells all of the stay. */
static void task_ages_put(struct payload *payload, json_t *object, const GArray *entries)
{
	g_autofree u32 *ages = g_new0(u32, entries->len);
	struct table starts = {}; /* by thread: of the stay that follows, in microseconds from 1 */

	for (u32 i = entries->len; i--;) {
		const struct reservoir_entry *entry =
			&g_array_index(entries, struct reservoir_entry, i);
		u64 start = entry->time_ns / NS_PER_US + 2 - entry->task_age_us;

		if (entry->task_age_us && table_get(&starts, entry->thread) != start) {
			ages[i] = entry->task_age_us;
			table_put(&starts, entry->thread, start);
		}
	}
	payload_column(payload, object, "task_age_us", entries->len);
	for (u32 i = 0; i < entries->len; i++)
		payload_put(payload, ages[i]);
	table_deinit(&starts);
}

static void entries_put(struct payload *payload, json_t *object, const struct series *series,
			const u32 *nodes, const u32 *threads, const u32 *tasks)
{
	json_set_real(object, "threshold", series->threshold);
	ENTRIES_PUT("step_us", entry_step_us(series, entry));
	ENTRIES_PUT("weight", entry->weight);
	ENTRIES_PUT("node", nodes[entry->stack]);
	ENTRIES_PUT("thread", threads[entry->thread]);
	ENTRIES_PUT("task", tasks[entry->task]);
	ENTRIES_PUT("cpu", entry->cpu);
	ENTRIES_PUT("kind", entry->kind);
	task_ages_put(payload, object, series->entries);
}

static json_t *span_add(json_t *array, u64 from_ns, u64 until_ns)
{
	json_t *object = json_add_object(array);

	json_set_count(object, "from_us", from_ns / NS_PER_US);
	json_set_count(object, "until_us", until_ns / NS_PER_US);
	return object;
}

static void notes_put(json_t *timeline, const struct summary *summary)
{
	json_t *pauses = json_set_array(timeline, "pauses");
	json_t *marks = json_set_array(timeline, "marks");
	json_t *losses = json_set_array(timeline, "losses");
	u64 all = 0;

	pointers_for_each(struct capture_summary, capture, summary->captures) {
		const struct capture_events *capture_events = &capture->capture_events;

		all += capture_events->pause_count + capture_events->mark_count +
		       capture_events->losses->len;
		array_for_each(struct pause_span, pause, capture_events->pauses)
			if (json_array_size(pauses) < MAX_NOTES)
				json_set_count(span_add(pauses, pause->from_ns, pause->until_ns),
					       "pid", pause->pid);
		array_for_each(struct mark, mark, capture_events->marks)
			if (json_array_size(marks) < MAX_NOTES)
				json_object_set_new(span_add(marks, mark->time_ns, mark->time_ns),
						    "text", name_json(mark->name));
		array_for_each(struct loss_span, loss, capture_events->losses)
			if (json_array_size(losses) < MAX_NOTES)
				json_set_text(span_add(losses, loss->from_ns, loss->until_ns),
					      "text", loss_text(loss->cause)->cause);
	}
	json_set_count(timeline, "unlisted",
		       all - json_array_size(pauses) - json_array_size(marks) -
			       json_array_size(losses));
}

static void extent_put(json_t *timeline, const struct dataset *data)
{
	const struct filter *filter = data->options.filter;
	u64 from_ns = UINT64_MAX, until_ns = 0;

	pointers_for_each(struct capture_summary, capture, data->summary.captures) {
		u64 start_ns = capture->capture_events.start_ns;

		from_ns = MIN(from_ns, MAX(capture->state.first_ns, start_ns) - start_ns);
		until_ns = MAX(until_ns, MAX(capture->state.last_ns, start_ns) - start_ns);
	}
	json_set_count(timeline, "from_us", MAX(from_ns, filter->from_ns) / NS_PER_US);
	json_set_count(timeline, "until_us", MIN(until_ns, filter->until_ns) / NS_PER_US);
}

void timeline_put(struct payload *payload, const struct sample_reservoir *reservoir,
		  const struct pruned_tree *tree)
{
	const struct dataset *data = reservoir->profile->data;
	json_t *timeline = json_set_object(payload->root, "timeline");
	json_t *series = json_object_get(payload->root, "series");
	const struct thread_table *table = &data->threads;
	struct roster threads, tasks;

	roster_init(&threads, reservoir, offsetof(struct reservoir_entry, thread),
		    table->threads->len);
	roster_init(&tasks, reservoir, offsetof(struct reservoir_entry, task), table->tasks->len);
	threads_put(json_set_array(timeline, "threads"), table, &threads);
	tasks_put(json_set_array(timeline, "tasks"), table, &tasks);
	extent_put(timeline, data);
	notes_put(timeline, &data->summary);
	for (u32 i = 0; i < reservoir->series_count; i++) {
		json_t *entries = json_set_object(json_array_get(series, i), "entries");

		entries_put(payload, entries, &reservoir->series[i], tree->stack_nodes,
			    threads.tracks, tasks.tracks);
		if (json_object_get(json_array_get(series, i), "kinds"))
			waits_put(payload, timeline, entries, reservoir->profile,
				  &reservoir->series[i]);
	}
	roster_deinit(&threads);
	roster_deinit(&tasks);
}
