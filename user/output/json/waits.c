// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/waits/wait_sample.h"
#include "output/json/csv.h"
#include "output/json/summary.h"
#include "output/waits.h"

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
	json_object_set_new(object, "pid", tid ? json_integer(pid) : json_null());
	json_object_set_new(object, "tid", tid ? json_integer(tid) : json_null());
}

/* Without a thread, which a CSV's header is made from, its members are null. */
static void thread_set(json_t *object, const struct waits *waits, u32 id)
{
	const struct thread_table *threads = &waits->scan->threads;
	const struct thread_entry *thread =
		id < threads->threads->len ? thread_table_thread_get(threads, id) : NULL;

	if (thread)
		ids_set(object, thread->name,
			thread_table_process_get(threads, thread->process)->pid, thread->tid);
	else
		ids_set(object, NULL, 0, 0);
}

static void parties_set(json_t *object, const struct waits *waits, u32 thread, u32 waker_id)
{
	const struct waker *waker = waits_waker(waits, waker_id);

	thread_set(json_set_object(object, "thread"), waits, thread);
	ids_set(json_set_object(object, "waker"), waker->name, waker->pid, waker->tid);
}

static void address_set(json_t *object, const char *key, u64 addr)
{
	g_autofree char *text = addr ? g_strdup_printf("%#" PRIx64, addr) : NULL;

	json_set_text(object, key, text);
}

static void site_set(json_t *object, const struct waits *waits, u32 stack)
{
	g_autofree char *name = wait_site_describe(&waits->names, stack);

	json_set_text(object, "name", name);
}

/* From the root to the leaf. A CSV gets it as in a folded line. */
static void stack_set(json_t *object, const struct waits *waits, u32 stack, bool is_flat)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GString) line = g_string_new(NULL);
	json_t *array = json_set_array(object, "stack");

	for (u32 at = stack; at != STACK_EMPTY; at = stacks_node(&waits->stacks, at).parent)
		g_ptr_array_add(names, wait_frame_describe(&waits->names, at));
	for (u32 i = names->len; i--;) {
		if (is_flat)
			g_string_append_printf(line, "%s%s",
					       g_strdelimit(names->pdata[i], ";", ':'),
					       i ? ";" : "");
		else
			json_array_append_new(array, json_text(names->pdata[i]));
	}
	if (is_flat)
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

static json_t *wait_json(const struct waits *waits, const struct wait_row *row, bool is_flat)
{
	json_t *object = json_object();

	site_set(object, waits, row->cause.stack);
	json_set_text(object, "kind", wait_kind_names[row->cause.kind]);
	json_set_real(object, "share", waiting_share(waits, row->tally.time_ns));
	tally_set(object, &row->tally);
	parties_set(object, waits, row->cause.thread, row->cause.waker);
	address_set(object, "lock", row->cause.lock_addr);
	stack_set(object, waits, row->cause.stack, is_flat);
	json_set_flag(object, "idle", row->is_idle);
	return object;
}

/* The first from @next on that the limits let through after @count others, or NULL. */
static json_t *row_json(const struct waits *waits, const struct report_options *options, u32 count,
			u32 *next, bool is_flat)
{
	const struct thread_times *times = (void *)waits->threads->data;
	const struct wait_row *rows = (void *)waits->rows->data;
	bool by_thread = options->by == BY_THREAD;

	while (*next < (by_thread ? waits->threads : waits->rows)->len) {
		u32 i = (*next)++;
		u64 time_ns =
			by_thread ? thread_times_waiting_ns(&times[i]) : rows[i].tally.time_ns;

		if (row_is_shown(options, count, waiting_share(waits, time_ns)))
			return by_thread ? thread_json(waits, &times[i]) :
					   wait_json(waits, &rows[i], is_flat);
	}
	return NULL;
}

void waits_write_csv(const struct page *page, const struct waits *waits,
		     const struct report_options *options)
{
	json_auto_t *header = options->by == BY_THREAD ?
				      thread_json(waits, &waits->all) :
				      wait_json(waits, &(struct wait_row){}, true);
	json_t *row;

	csv_print(page->out, header, true);
	for (u32 i = 0, next = 0; (row = row_json(waits, options, i, &next, true)); i++) {
		csv_print(page->out, row, false);
		json_decref(row);
	}
}

static void lock_set(json_t *object, const struct waits *waits, const struct lock *lock)
{
	json_t *pairs;

	address_set(object, "address", lock->addr);
	json_set_count(object, "pid",
		       thread_table_process_get(&waits->scan->threads, lock->process)->pid);
	site_set(object, waits, lock->stack);
	tally_set(object, &lock->tally);
	json_set_flag(object, "idle", lock->is_idle);
	pairs = json_set_array(object, "waiters");
	array_for_each(const struct lock_pair, pair, lock->pairs) {
		json_t *element = json_add_object(pairs);

		parties_set(element, waits, pair->thread, pair->waker);
		tally_set(element, &pair->tally);
	}
}

void waits_write_json(const struct page *page, const struct waits *waits,
		      const struct report_options *options)
{
	json_auto_t *head = json_object();
	json_t *array, *row;

	json_set_text(head, "view", "waits");
	json_set_text(head, "by", row_kind_names[options->by]);
	summary_json_set(head, &waits->scan->summary);
	switches_json_set(head, &waits->scan->summary);
	times_set(json_set_object(head, "totals"), &waits->all);
	times_set(json_set_object(head, "working"), &waits->working);
	trust_json_set(json_set_object(head, "trust"), &waits->trust, &waits->scan->summary);
	array = json_set_array(head, "threads");
	array_for_each(const struct thread_times, times, waits->threads)
		json_array_append_new(array, thread_json(waits, times));
	array = json_set_array(head, "locks");
	array_for_each(const struct lock, lock, waits->locks)
		lock_set(json_add_object(array), waits, lock);
	json_rows_begin(page->out, head, "rows");
	for (u32 i = 0, next = 0; (row = row_json(waits, options, i, &next, false)); i++) {
		json_rows_add(page->out, row, i);
		json_decref(row);
	}
	json_rows_end(page->out);
}
