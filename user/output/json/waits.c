// SPDX-License-Identifier: GPL-2.0-only
/* The waits view of `blip report` as JSON or CSV. */
#include "analyze/report/rows.h"
#include "analyze/waits/waits.h"
#include "output/json/rows.h"
#include "output/json/summary.h"
#include "output/writers.h"

static void tally_set(json_t *object, const struct wait_tally *tally)
{
	json_set_count(object, "time_ns", tally->time_ns);
	json_set_count(object, "waits", tally->count);
	json_set_count(object, "longest_ns", tally->longest_ns);
	json_set_count(object, "partial_waits", tally->partial_count);
}

static void ids_set(json_t *object, const char *name, u32 pid, u32 tid)
{
	json_set_text(object, "name", name);
	json_set_count_if(object, "pid", tid, pid);
	json_set_count_if(object, "tid", tid, tid);
}

/* Sets null members if there is no thread @id, as when the header of an empty CSV is made. */
static void thread_set(json_t *object, const struct waits *waits, u32 id)
{
	const struct thread_table *threads = &waits->data->threads;
	const struct thread_entry *thread =
		id < threads->threads->len ? thread_get(threads, id) : NULL;

	if (thread)
		ids_set(object, thread->name, process_get(threads, thread->process)->pid,
			thread->tid);
	else
		ids_set(object, NULL, 0, 0);
}

static void waiter_and_waker_set(json_t *object, const struct waits *waits, u32 thread,
				 u32 waker_id)
{
	const struct waker *waker = waits_waker(waits, waker_id);

	thread_set(json_set_object(object, "thread"), waits, thread);
	ids_set(json_set_object(object, "waker"), waker->name, waker->pid, waker->tid);
}

static void site_set(json_t *object, const struct waits *waits, u32 stack)
{
	g_autofree char *name = wait_site_describe(&waits->names, stack);

	json_set_text(object, "name", name);
}

/* Sets "stack", from the root to the leaf: an array, or for CSV one text with semicolons. */
static void stack_set(json_t *object, const struct waits *waits, u32 stack, bool is_csv)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GString) line = g_string_new(NULL);
	json_t *array = json_set_array(object, "stack");

	for (u32 at = stack; at != STACK_EMPTY;
	     at = stacks_node(&waits->profile->stacks, at).parent)
		g_ptr_array_add(names, wait_frame_describe(&waits->names, at));
	for (u32 i = names->len; i--;) {
		if (is_csv)
			g_string_append_printf(line, "%s%s",
					       g_strdelimit(names->pdata[i], ";", ':'),
					       i ? ";" : "");
		else
			json_array_append_new(array, json_text(names->pdata[i]));
	}
	if (is_csv)
		json_set_text(object, "stack", line->str);
}

static void times_set(json_t *object, const struct thread_times *times)
{
	for (enum wait_kind kind = 0; kind < WAIT_KIND_COUNT; kind++) {
		g_autofree char *key = g_strconcat(wait_kind_names[kind], "_ns", NULL);

		json_set_count(object, key, times->kind_ns[kind]);
	}
	json_set_count(object, "short_ns", times->short_ns);
	json_set_count(object, "waits", times->waits);
}

static json_t *thread_json(const struct waits *waits, const struct thread_times *times)
{
	json_t *object = json_object();

	thread_set(object, waits, times->thread);
	times_set(object, times);
	json_set_flag(object, "idle", times->is_idle);
	return object;
}

static json_t *wait_json(const struct waits *waits, const struct wait_row *row, bool is_csv)
{
	json_t *object = json_object();

	site_set(object, waits, row->cause.stack);
	json_set_text(object, "kind", wait_kind_names[row->cause.kind]);
	json_set_real(object, "share", waiting_share(waits, row->tally.time_ns));
	tally_set(object, &row->tally);
	waiter_and_waker_set(object, waits, row->cause.thread, row->cause.waker);
	json_set_address_if(object, "lock", lock_get(&waits->data->threads, row->cause.lock)->addr,
			    lock_get(&waits->data->threads, row->cause.lock)->addr);
	stack_set(object, waits, row->cause.stack, is_csv);
	json_set_flag(object, "idle", row->is_idle);
	return object;
}

static void lock_set(json_t *object, const struct waits *waits, const struct lock *lock)
{
	json_t *pairs;

	json_set_address_if(object, "address", lock->addr, lock->addr);
	json_set_count(object, "pid", process_get(&waits->data->threads, lock->process)->pid);
	site_set(object, waits, lock->stack);
	tally_set(object, &lock->tally);
	json_set_flag(object, "idle", lock->is_idle);
	pairs = json_set_array(object, "waiters");
	array_for_each(const struct lock_pair, pair, lock->pairs) {
		json_t *element = json_add_object(pairs);

		waiter_and_waker_set(element, waits, pair->thread, pair->waker);
		tally_set(element, &pair->tally);
	}
}

static json_t *head_json(const struct waits *waits, const struct report_options *options)
{
	json_t *head = json_object(), *array;

	json_set_text(head, "view", "waits");
	json_set_text(head, "by", groupings[options->by].name);
	summary_json_set(head, &waits->data->summary);
	switches_json_set(head, &waits->data->summary);
	times_set(json_set_object(head, "totals"), &waits->all);
	times_set(json_set_object(head, "working"), &waits->working);
	trust_json_set(head, &waits->trust, &waits->data->summary);
	array = json_set_array(head, "threads");
	array_for_each(const struct thread_times, times, waits->threads)
		json_array_append_new(array, thread_json(waits, times));
	array = json_set_array(head, "locks");
	array_for_each(const struct lock, lock, waits->locks)
		lock_set(json_add_object(array), waits, lock);
	return head;
}

void waits_write_json(const struct printer *out, const struct waits *waits,
		      const struct report_options *options)
{
	bool is_csv = out->format == FORMAT_CSV, by_thread = options->by == BY_THREAD;
	json_t *head = !is_csv	 ? head_json(waits, options) :
		       by_thread ? thread_json(waits, &waits->all) :
				   wait_json(waits, &(struct wait_row){}, true);
	struct row_writer rows = rows_begin(out, head, "rows");

	if (by_thread) {
		array_for_each(const struct thread_times, times, waits->threads)
			if (row_is_shown(options, rows.count,
					 waiting_share(waits, thread_times_waiting_ns(times))))
				rows_add(&rows, thread_json(waits, times));
	} else {
		array_for_each(const struct wait_row, row, waits->rows)
			if (row_is_shown(options, rows.count,
					 waiting_share(waits, row->tally.time_ns)))
				rows_add(&rows, wait_json(waits, row, is_csv));
	}
	rows_end(&rows);
}
