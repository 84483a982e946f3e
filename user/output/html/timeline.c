// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/waits/wait_groups.h"
#include "output/html/timeline.h"

/* Threads past the heaviest this many share a track; likewise tasks, groups of waits and wakers. */
#define MAX_TRACKS 10000
/* The most pauses, the most marks and the most losses that a page lists, over all captures. */
#define MAX_NOTES CAPTURE_EVENTS_MAX

/* The lists of groups of waits and of wakers each start with these two fixed tracks. */
enum wait_track {
	TRACK_NONE,
	TRACK_OTHERS,
	TRACK_FIRST
};

/* A thread, a task, a group of waits or a waker. */
struct track_owner {
	u64 weight;
	const struct reservoir_entry *example; /* NULL if it has no entry */
	u32 id;
};

struct track_list {
	GArray *owners; /* by id; after track_list_rank(), those with their own track, in order */
	u32 *tracks;	/* the track of each owner, by id */
	bool has_others;
};

static struct track_list track_list_new(void)
{
	return (struct track_list){ g_array_new(FALSE, TRUE, sizeof(struct track_owner)) };
}

static void track_list_deinit(struct track_list *list)
{
	g_array_unref(list->owners);
	g_free(list->tracks);
}

static inline void track_list_add(struct track_list *list, u32 id,
				  const struct reservoir_entry *entry, u64 weight)
{
	struct track_owner *owner = array_reach(list->owners, struct track_owner, id);

	*owner = (struct track_owner){ owner->weight + weight, owner->example ?: entry, id };
}

/* Gives the heaviest owners the tracks from @first on, and the rest the track @others. */
static void track_list_rank(struct track_list *list, u32 first, u32 others)
{
	u32 count = 0;

	list->tracks = g_new0(u32, list->owners->len + 1);
	array_sort_by(list->owners, struct track_owner, weight, most_first);
	array_for_each(struct track_owner, owner, list->owners) {
		if (!owner->example)
			continue;
		list->tracks[owner->id] = count < MAX_TRACKS ? first + count : others;
		g_array_index(list->owners, struct track_owner, count++) = *owner;
	}
	list->has_others = count > MAX_TRACKS;
	g_array_set_size(list->owners, MIN(count, MAX_TRACKS));
}

static void threads_put(json_t *array, const struct thread_table *threads, struct track_list *list)
{
	track_list_rank(list, 0, MAX_TRACKS);
	array_for_each(const struct track_owner, owner, list->owners) {
		const struct thread_entry *thread = thread_get(threads, owner->id);
		json_t *object = json_add_object(array);

		json_set_name(object, "name", thread->name);
		json_set_name(object, "process", process_get(threads, thread->process)->name);
		json_set_count(object, "tid", thread->tid);
		json_set_count(object, "pid", thread->pid);
		json_set_count(object, "process_id", thread->process);
		if (thread->is_idle)
			json_set_flag(object, "is_idle", true);
	}
	if (list->has_others)
		json_set_text(json_add_object(array), "name", "[other threads]");
}

static void tasks_put(json_t *array, const struct thread_table *threads, struct track_list *list)
{
	track_list_rank(list, 0, MAX_TRACKS);
	array_for_each(const struct track_owner, owner, list->owners) {
		json_t *object = json_add_object(array);

		json_set_name(object, "task", task_get(threads, owner->id)->task);
		json_set_name(object, "frame", task_get(threads, owner->id)->frame);
	}
	if (list->has_others)
		json_set_text(json_add_object(array), "task", "[other tasks]");
}

/* Puts the column @key: each entry's track. @ids has each entry's owner, or 0 for none. */
static struct track_list wait_tracks_put(struct payload *payload, json_t *entries, const char *key,
					 const struct series *series, const u32 *ids)
{
	const struct reservoir_entry *all = (void *)series->entries->data;
	struct track_list list = track_list_new();

	for (u32 i = 0; i < series->entries->len; i++)
		if (ids[i])
			track_list_add(&list, ids[i], &all[i],
				       MAX(all[i].weight, (u64)series->threshold));
	track_list_rank(&list, TRACK_FIRST, TRACK_OTHERS);
	PAYLOAD_COLUMN(payload, entries, key, series->entries->len, list.tracks[ids[i]]);
	return list;
}

static json_t *wait_list_begin(json_t *timeline, const char *key, const char *none,
			       const char *others)
{
	json_t *array = json_set_array(timeline, key);

	json_set_text(json_add_object(array), "name", none);
	json_set_text(json_add_object(array), "name", others);
	return array;
}

static void wait_groups_put(struct payload *payload, json_t *timeline, json_t *entries,
			    const struct profile *profile, const struct series *series)
{
	json_t *array = wait_list_begin(timeline, "stacks", "[running]", "[other places]");
	const struct reservoir_entry *all = (void *)series->entries->data;
	const struct thread_table *threads = &profile->data->threads;
	struct wait_stacks names = { &profile->data->frames, &profile->stacks };
	g_autofree u32 *ids = g_new0(u32, series->entries->len);
	struct wait_grouper grouper = { &names };
	struct track_list list;

	for (u32 i = 0; i < series->entries->len; i++)
		if (all[i].kind != WAIT_NONE)
			ids[i] = 1 + wait_group_id(&grouper, thread_get(threads, all[i].thread),
						   all[i].kind, all[i].stack);
	list = wait_tracks_put(payload, entries, "stack", series, ids);
	array_for_each(const struct track_owner, owner, list.owners) {
		const struct thread_entry *thread = thread_get(threads, owner->example->thread);
		json_t *object = json_add_object(array);

		json_set_name(object, "name", wait_group_text(&grouper, owner->example->stack));
		json_set_name(object, "thread", thread->name);
		json_set_count(object, "kind", owner->example->kind);
		json_set_flag(object, "is_idle", thread->is_idle);
	}
	wait_grouper_deinit(&grouper);
	track_list_deinit(&list);
}

static void wakers_put(struct payload *payload, json_t *timeline, json_t *entries,
		       const struct thread_table *threads, const struct series *series)
{
	json_t *array = wait_list_begin(timeline, "wakers", "[no waker]", "[other wakers]");
	const struct reservoir_entry *all = (void *)series->entries->data;
	g_autofree u32 *ids = g_new0(u32, series->entries->len);
	g_auto(Interner) wakers = {};
	struct track_list list;

	for (u32 i = 0; i < series->entries->len; i++)
		if (all[i].waker != WAKER_UNKNOWN)
			ids[i] = 1 + interner_add(&wakers, &all[i].waker, sizeof(all[i].waker));
	list = wait_tracks_put(payload, entries, "waker", series, ids);
	array_for_each(const struct track_owner, owner, list.owners) {
		const struct waker *waker = waker_get(threads, owner->example->waker);
		json_t *object = json_add_object(array);

		json_set_name(object, "name", waker->phrase);
		if (waker->tid)
			json_set_count(object, "tid", waker->tid);
	}
	track_list_deinit(&list);
}

/* Puts an age only on the last entry of a thread's stay in a task, which gives the whole stay. */
static void task_ages_put(struct payload *payload, json_t *object, const GArray *entries)
{
	g_autofree u32 *ages = g_new0(u32, entries->len);
	g_auto(Table) starts = {}; /* by thread: 1 + when its next stay began, in microseconds */

	for (u32 i = entries->len; i--;) {
		const struct reservoir_entry *entry =
			&g_array_index(entries, struct reservoir_entry, i);
		u64 start = entry->time_ns / NS_PER_US + 2 - entry->task_age_us;

		if (entry->task_age_us && table_get(&starts, entry->thread) != start) {
			ages[i] = entry->task_age_us;
			table_put(&starts, entry->thread, start);
		}
	}
	PAYLOAD_COLUMN(payload, object, "task_age_us", entries->len, ages[i]);
}

static void entries_put(struct payload *payload, json_t *object, const struct series *series,
			const u32 *nodes, const u32 *threads, const u32 *tasks)
{
	const struct reservoir_entry *all = (void *)series->entries->data;
	u32 count = series->entries->len;

	json_set_real(object, "threshold", series->threshold);
	PAYLOAD_COLUMN(payload, object, "step_us", count,
		       all[i].time_ns / NS_PER_US - (i ? all[i - 1].time_ns / NS_PER_US : 0));
	PAYLOAD_COLUMN(payload, object, "weight", count, all[i].weight);
	PAYLOAD_COLUMN(payload, object, "node", count, nodes[all[i].stack]);
	PAYLOAD_COLUMN(payload, object, "thread", count, threads[all[i].thread]);
	PAYLOAD_COLUMN(payload, object, "task", count, tasks[all[i].task]);
	PAYLOAD_COLUMN(payload, object, "cpu", count, all[i].cpu);
	PAYLOAD_COLUMN(payload, object, "kind", count, all[i].kind);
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
		const struct capture_events *events = &capture->capture_events;

		all += events->pause_count + events->mark_count + events->losses->len;
		array_for_each(struct pause_span, pause, events->pauses)
			if (json_array_size(pauses) < MAX_NOTES)
				json_set_count(span_add(pauses, pause->from_ns, pause->until_ns),
					       "pid", pause->pid);
		array_for_each(struct mark, mark, events->marks)
			if (json_array_size(marks) < MAX_NOTES)
				json_set_name(span_add(marks, mark->time_ns, mark->time_ns), "text",
					      mark->name);
		array_for_each(struct loss_span, loss, events->losses)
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
		from_ns = MIN(from_ns, capture_elapsed_ns(capture, capture->state.first_ns));
		until_ns = MAX(until_ns, capture_elapsed_ns(capture, capture->state.last_ns));
	}
	json_set_count(timeline, "from_us", MAX(from_ns, filter->from_ns) / NS_PER_US);
	json_set_count(timeline, "until_us", MIN(until_ns, filter->until_ns) / NS_PER_US);
}

void timeline_put(struct payload *payload, const struct sample_reservoir *reservoir,
		  const struct pruned_tree *tree)
{
	const struct dataset *data = reservoir->profile->data;
	json_t *timeline = json_set_object(payload->root, "timeline");
	struct track_list threads = track_list_new(), tasks = track_list_new();

	for (u32 i = 0; i < reservoir->series_count; i++) {
		array_for_each(struct reservoir_entry, entry, reservoir->series[i].entries) {
			track_list_add(&threads, entry->thread, entry, 1);
			track_list_add(&tasks, entry->task, entry, 1);
		}
	}
	threads_put(json_set_array(timeline, "threads"), &data->threads, &threads);
	tasks_put(json_set_array(timeline, "tasks"), &data->threads, &tasks);
	extent_put(timeline, data);
	notes_put(timeline, &data->summary);
	for (u32 i = 0; i < reservoir->series_count; i++) {
		json_t *object = json_array_get(json_object_get(payload->root, "series"), i);
		json_t *entries = json_set_object(object, "entries");
		const struct series *series = &reservoir->series[i];

		entries_put(payload, entries, series, tree->stack_nodes, threads.tracks,
			    tasks.tracks);
		if (json_object_get(object, "kinds")) {
			wait_groups_put(payload, timeline, entries, reservoir->profile, series);
			wakers_put(payload, timeline, entries, &data->threads, series);
		}
	}
	track_list_deinit(&threads);
	track_list_deinit(&tasks);
}
