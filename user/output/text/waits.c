// SPDX-License-Identifier: GPL-2.0-only
/* The waits view of `blip report` as text. */
#include "analyze/report/rows.h"
#include "analyze/waits/wait_groups.h"
#include "analyze/waits/waits.h"
#include "output/text/grid.h"
#include "output/text/human.h"
#include "output/text/summary.h"
#include "output/writers.h"

/* For the tables beside the main one, the limit of rows is divided by this. */
#define SIDE_TABLE_DIVISOR 3
#define LIMITED_PAIRS 4

static void time_cell(struct grid *grid, const char *title, u64 time_ns)
{
	grid_number(grid, title, time_ns ? STYLE_PLAIN : STYLE_DIM,
		    time_ns ? human_time(time_ns).text : "-");
}

static void tally_cells(struct grid *grid, const struct wait_tally *tally, enum style style)
{
	grid_number(grid, "Time", style, human_time(tally->time_ns).text);
	grid_number(grid, "Waits", style, human_count(tally->count).text);
	grid_number(grid, "Longest", style, human_time(tally->longest_ns).text);
}

/* A share of the idle or of the working threads' waits, since the idle would dwarf the rest. */
static double group_share(const struct waits *waits, bool of_idle, u64 time_ns)
{
	return share_of(time_ns, thread_times_waiting_ns(of_idle ? &waits->idle : &waits->working));
}

static void groups_print(const struct printer *out, const struct waits *waits, bool of_idle,
			 const struct report_options *options)
{
	g_autoptr(GArray) groups = wait_groups_new(waits, of_idle);
	bool has_wakers = false;
	struct grid grid = {};

	array_for_each(const struct wait_row, row, waits->rows)
		has_wakers |= row->cause.waker != WAKER_UNKNOWN;
	array_for_each(const struct wait_group, group, groups) {
		double share = group_share(waits, of_idle, group->tally.time_ns);

		if (!row_is_shown(options, grid.row_count, share))
			break;
		grid_number(&grid, "Share", STYLE_PLAIN, human_share(share).text);
		tally_cells(&grid, &group->tally, STYLE_PLAIN);
		grid_text(&grid, "Kind", STYLE_CYAN, wait_kind_titles[group->kind]);
		grid_text(&grid, "Thread", STYLE_PLAIN, group->waiters);
		if (has_wakers)
			grid_text(&grid, "Woken by", group->wakers ? STYLE_PLAIN : STYLE_DIM,
				  group->wakers ?: "-");
		grid_cell(&grid, "Where, and called by", COLUMN_TAIL, STYLE_PLAIN, group->text);
		grid_end_row(&grid);
	}
	grid_print_section(&grid, out, of_idle ? "Waits of idle threads" : "Waits by call stack",
			   groups->len - grid.row_count);
}

static char *thread_describe(const struct waits *waits, u32 id)
{
	const struct thread_entry *thread = thread_get(&waits->data->threads, id);

	return g_strdup_printf("%s %u%s", thread->name, thread->tid,
			       thread->is_idle ? " (idle)" : "");
}

static void threads_print(const struct printer *out, const struct waits *waits,
			  const struct report_options *options)
{
	static const char *const titles[] = {
		[WAIT_NONE] = "Running", [WAIT_LOCK] = "Locks",	 [WAIT_IO] = "I/O",
		[WAIT_SLEEP] = "Sleep",	 [WAIT_CPU] = "For CPU", [WAIT_OTHER] = "Other",
		[WAIT_EVENT] = "Events",
	};
	struct grid grid = {};

	array_for_each(const struct thread_times, times, waits->threads) {
		g_autofree char *name = thread_describe(waits, times->thread);

		if (!row_is_shown(
			    options, grid.row_count,
			    group_share(waits, times->is_idle, thread_times_waiting_ns(times))))
			continue;
		for (size_t i = 0; i < WAIT_KIND_COUNT; i++) {
			enum wait_kind kind = wait_kind_order[i];

			if (kind == WAIT_NONE || waits->all.kind_ns[kind])
				time_cell(&grid, titles[kind], times->kind_ns[kind]);
		}
		if (waits->all.short_ns)
			time_cell(&grid, "Short", times->short_ns);
		grid_number(&grid, "Waits", STYLE_PLAIN, human_count(times->waits).text);
		grid_text(&grid, "Thread", STYLE_PLAIN, name);
		grid_end_row(&grid);
	}
	grid_print_section(&grid, out, "Time by thread", waits->threads->len - grid.row_count);
}

static void pair_add(struct grid *grid, const struct waits *waits, const struct lock_pair *pair)
{
	const struct waker *waker = waits_waker(waits, pair->waker);
	g_autofree char *waiter = thread_describe(waits, pair->thread);
	g_autoptr(GString) text = g_string_new(NULL);

	g_string_printf(text, "  %s", waiter);
	if (waker->tid)
		g_string_append_printf(text, ", woken by %s %u", waker->name, waker->tid);
	else if (waker->name)
		g_string_append_printf(text, ", woken by %s", waker->phrase);
	tally_cells(grid, &pair->tally, STYLE_PLAIN);
	grid_text(grid, "", STYLE_PLAIN, text->str);
	grid_end_row(grid);
}

static void locks_print(const struct printer *out, const struct waits *waits,
			const struct report_options *options)
{
	struct grid grid = {};
	u32 count = 0;

	array_for_each(const struct lock, lock, waits->locks) {
		g_autofree char *call = wait_call_describe(&waits->names, lock->stack);
		g_autofree char *text = g_strdup_printf("%#" PRIx64 " in %s", lock->addr, call);
		u32 shown =
			options->limit ? MIN(lock->pairs->len, LIMITED_PAIRS) : lock->pairs->len;

		if (!row_is_shown(options, count,
				  group_share(waits, lock->is_idle, lock->tally.time_ns)) ||
		    (lock->is_idle && options->limit))
			continue;
		count++;
		tally_cells(&grid, &lock->tally, STYLE_BOLD);
		grid_text(&grid, "Lock, and who waited", STYLE_BOLD, text);
		grid_end_row(&grid);
		for (u32 i = 0; i < shown; i++)
			pair_add(&grid, waits, &g_array_index(lock->pairs, struct lock_pair, i));
	}
	grid_print_section(&grid, out, "Locks", waits->locks->len - count);
}

static void times_print(const struct printer *out, enum style style, const char *label,
			const struct thread_times *times, u32 count, const char *noun)
{
	u64 whole_ns = times->kind_ns[WAIT_NONE] + thread_times_waiting_ns(times);
	g_autoptr(GString) text = g_string_new(NULL);

	for (size_t i = 0; i < WAIT_KIND_COUNT; i++) {
		u64 time_ns = times->kind_ns[wait_kind_order[i]];

		if (time_ns)
			g_string_append_printf(text, ", %s %s",
					       wait_kind_titles[wait_kind_order[i]],
					       human_share(share_of(time_ns, whole_ns)).text);
	}
	if (times->short_ns)
		g_string_append_printf(text, ", short waits %s",
				       human_share(share_of(times->short_ns, whole_ns)).text);
	if (text->len)
		print_item(out, style, label, "%s in %s:%s", human_time(whole_ns).text,
			   human_plural(count, noun).text, text->str + 1);
}

static void totals_print(const struct printer *out, const struct waits *waits)
{
	times_print(out, STYLE_BOLD, "Time", &waits->working,
		    waits->threads->len - waits->idle_count,
		    waits->idle_count ? "working thread" : "thread");
	times_print(out, STYLE_PLAIN, "Idle", &waits->idle, waits->idle_count, "more thread");
}

void waits_write_text(const struct printer *out, const struct waits *waits,
		      const struct report_options *options)
{
	struct report_options side = *options;

	side.limit = (options->limit + SIDE_TABLE_DIVISOR - 1) / SIDE_TABLE_DIVISOR;
	recording_print(out, waits->data);
	if (!waits->threads->len) {
		fputs("\nNo thread was seen to run or wait.\n", out->file);
	} else if (options->by == BY_THREAD) {
		totals_print(out, waits);
		threads_print(out, waits, options);
	} else {
		totals_print(out, waits);
		threads_print(out, waits, &side);
		groups_print(out, waits, false, options);
		locks_print(out, waits, &side);
		groups_print(out, waits, true, &side);
	}
	switch_trust_print(out, &waits->trust);
}
