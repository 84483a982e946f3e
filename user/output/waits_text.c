// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/wait_hit.h"
#include "output/figure.h"
#include "output/grid.h"
#include "output/report.h"
#include "output/trust_text.h"
#include "output/waits.h"

#define PLACE_DEPTH 3
/* Where a limit applies, the tables beside the main one get this part of it. */
#define SIDE_TABLE_DIVISOR 3
#define LIMITED_PAIRS 4

/* The rows that read the same: threads of one name, and stacks that begin alike. */
struct place {
	const char *thread_name;
	const char *text;
	u32 kind;
	u32 thread_count;
	struct wait_tally tally;
};

char *wait_frame_describe(const struct waits *waits, u32 stack)
{
	const struct frame *frame =
		frame_get(&waits->scan->frames, stacks_node(&waits->stacks, stack).frame);
	const char *slash = frame->file ? strrchr(frame->file, '/') : NULL;

	if (stack == STACK_EMPTY)
		return g_strdup("[no stack]");
	if (!frame->file || !frame->line)
		return g_strdup(frame->function);
	return g_strdup_printf("%s (%s:%u)", frame->function, slash ? slash + 1 : frame->file,
			       frame->line);
}

void switch_trust_print(const struct page *page, const struct trust *trust)
{
	if (!trust->caveats->len)
		return;
	page_print(page, INK_BOLD, "\nHow far this can be trusted");
	fputc('\n', page->out);
	caveats_print(page, trust);
}

/* "pthread_mutex_lock < update < worker" */
static char *place_describe(const struct waits *waits, u32 stack, u32 depth)
{
	u32 entry, at = waits_site(waits, stack, &entry);
	GString *text = g_string_new(NULL);

	if (entry != STACK_EMPTY)
		g_string_printf(
			text, "%s < ",
			frame_get(&waits->scan->frames, stacks_node(&waits->stacks, entry).frame)
				->function);
	for (;;) {
		g_autofree char *name = wait_frame_describe(waits, at);

		g_string_append(text, name);
		at = stacks_node(&waits->stacks, at).parent;
		if (!--depth || at == STACK_EMPTY ||
		    waits_is_plumbing(waits, stacks_node(&waits->stacks, at).frame))
			return g_string_free(text, FALSE);
		g_string_append(text, " < ");
	}
}

static int place_compare(const void *a, const void *b)
{
	return COMPARE(((const struct place *)b)->tally.time_ns,
		       ((const struct place *)a)->tally.time_ns);
}

struct placing {
	GArray *places;
	GStringChunk *storage;
	struct interner ids;
	struct table members; /* place << 32 | thread */
};

static void row_place(struct placing *placing, const struct waits *waits,
		      const struct wait_row *row)
{
	g_autofree char *text = place_describe(waits, row->cause.stack, PLACE_DEPTH);
	struct place key = { cast_thread_get(&waits->scan->cast, row->cause.thread)->name,
			     g_string_chunk_insert_const(placing->storage, text), row->cause.kind };
	u32 id = interner_add(&placing->ids, &key, offsetof(struct place, thread_count));
	u64 member = (u64)id << 32 | row->cause.thread;
	struct place *place;

	if (id == placing->places->len)
		g_array_append_val(placing->places, key);
	place = &g_array_index(placing->places, struct place, id);
	place->thread_count += !table_get(&placing->members, member);
	table_put(&placing->members, member, true);
	wait_tally_add(&place->tally, &row->tally);
}

static GArray *places_gather(const struct waits *waits, bool of_idlers, GStringChunk *storage)
{
	struct placing placing = { g_array_new(FALSE, FALSE, sizeof(struct place)), storage };

	interner_init(&placing.ids);
	array_for_each(const struct wait_row, row, waits->rows)
		if (row->is_idle == of_idlers)
			row_place(&placing, waits, row);
	interner_deinit(&placing.ids);
	table_deinit(&placing.members);
	g_array_sort(placing.places, place_compare);
	return placing.places;
}

static void time_cell(struct grid *grid, const char *title, u64 time_ns)
{
	grid_cell(grid, title, COLUMN_NUMBER, time_ns ? INK_PLAIN : INK_DIM,
		  time_ns ? figure_time(time_ns).text : "-");
}

static void tally_cells(struct grid *grid, const struct wait_tally *tally, enum ink ink)
{
	grid_cell(grid, "Time", COLUMN_NUMBER, ink, figure_time(tally->time_ns).text);
	grid_cell(grid, "Waits", COLUMN_NUMBER, ink, figure_count(tally->count).text);
	grid_cell(grid, "Longest", COLUMN_NUMBER, ink, figure_time(tally->longest_ns).text);
}

void section_print(const struct page *page, const char *title, struct grid *grid, u64 hidden)
{
	if (grid->row_count) {
		fputc('\n', page->out);
		page_print(page, INK_BOLD, title);
		fputc('\n', page->out);
		grid_print(grid, page);
	}
	if (grid->row_count && hidden)
		fprintf(page->out, "and %s more; -n 0 shows all\n", figure_count(hidden).text);
	grid_deinit(grid);
}

static void places_print(const struct page *page, const struct waits *waits, bool of_idlers,
			 const struct report_options *options)
{
	g_autoptr(GStringChunk) storage = g_string_chunk_new(4 * KIB);
	g_autoptr(GArray) places = places_gather(waits, of_idlers, storage);
	struct grid grid;

	grid_init(&grid);
	array_for_each(const struct place, place, places) {
		double share = waiting_share(waits, place->tally.time_ns);
		g_autofree char *several =
			g_strdup_printf("%s (%u)", place->thread_name, place->thread_count);

		if (!row_is_shown(options, grid.row_count, share))
			break;
		grid_cell(&grid, "Share", COLUMN_NUMBER, INK_PLAIN, figure_share(share).text);
		tally_cells(&grid, &place->tally, INK_PLAIN);
		grid_cell(&grid, "Kind", COLUMN_TEXT, INK_CYAN, wait_kind_titles[place->kind]);
		grid_cell(&grid, "Thread", COLUMN_TEXT, INK_PLAIN,
			  place->thread_count > 1 ? several : place->thread_name);
		grid_cell(&grid, "Where, and called by", COLUMN_TEXT, INK_PLAIN, place->text);
		grid_end_row(&grid);
	}
	section_print(page, of_idlers ? "Threads that never ran" : "Waits by call stack", &grid,
		      places->len - grid.row_count);
}

static char *thread_describe(const struct waits *waits, u32 id)
{
	const struct cast_thread *thread = cast_thread_get(&waits->scan->cast, id);

	return g_strdup_printf("%s %u", thread->name, thread->tid);
}

static void threads_print(const struct page *page, const struct waits *waits,
			  const struct report_options *options)
{
	static const char *const titles[] = {
		[WAIT_NONE] = "Running", [WAIT_LOCK] = "Locks",	 [WAIT_IO] = "I/O",
		[WAIT_SLEEP] = "Sleep",	 [WAIT_CPU] = "For CPU", [WAIT_OTHER] = "Other",
	};
	struct grid grid;

	grid_init(&grid);
	array_for_each(const struct thread_times, times, waits->threads) {
		g_autofree char *name = thread_describe(waits, times->thread);

		if (!row_is_shown(options, grid.row_count,
				  waiting_share(waits, thread_times_waiting_ns(times))))
			continue;
		for (enum wait_kind kind = 0; kind < WAIT_KIND_COUNT; kind++)
			if (kind != WAIT_OTHER || waits->all.kind_ns[kind])
				time_cell(&grid, titles[kind], times->kind_ns[kind]);
		if (waits->all.short_ns)
			time_cell(&grid, "Short", times->short_ns);
		grid_cell(&grid, "Waits", COLUMN_NUMBER, INK_PLAIN,
			  figure_count(times->waits).text);
		grid_cell(&grid, "Thread", COLUMN_TEXT, INK_PLAIN, name);
		grid_end_row(&grid);
	}
	section_print(page, "Time by thread", &grid, waits->threads->len - grid.row_count);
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
		g_string_append(text, ", woken by a timer or another interrupt");
	tally_cells(grid, &pair->tally, INK_PLAIN);
	grid_cell(grid, "", COLUMN_TEXT, INK_PLAIN, text->str);
	grid_end_row(grid);
}

static void locks_print(const struct page *page, const struct waits *waits,
			const struct report_options *options)
{
	struct grid grid;
	u32 count = 0;

	grid_init(&grid);
	array_for_each(const struct lock, lock, waits->locks) {
		g_autofree char *place = place_describe(waits, lock->stack, 1);
		g_autofree char *text = g_strdup_printf("%#" PRIx64 " in %s", lock->addr, place);
		u32 shown =
			options->limit ? MIN(lock->pairs->len, LIMITED_PAIRS) : lock->pairs->len;

		if (!row_is_shown(options, count, waiting_share(waits, lock->tally.time_ns)) ||
		    (lock->is_idle && options->limit))
			continue;
		count++;
		tally_cells(&grid, &lock->tally, INK_BOLD);
		grid_cell(&grid, "Lock, and who waited", COLUMN_TEXT, INK_BOLD, text);
		grid_end_row(&grid);
		for (u32 i = 0; i < shown; i++)
			pair_add(&grid, waits, &g_array_index(lock->pairs, struct lock_pair, i));
	}
	section_print(page, "Locks", &grid, waits->locks->len - count);
}

static void totals_print(const struct page *page, const struct waits *waits)
{
	const struct thread_times *all = &waits->all;
	u64 whole_ns = all->kind_ns[WAIT_NONE] + thread_times_waiting_ns(all);
	g_autoptr(GString) text = g_string_new(NULL);

	for (enum wait_kind kind = 0; kind < WAIT_KIND_COUNT; kind++)
		if (all->kind_ns[kind])
			g_string_append_printf(
				text, ", %s %s", wait_kind_titles[kind],
				figure_share(share_of(all->kind_ns[kind], whole_ns)).text);
	if (all->short_ns)
		g_string_append_printf(text, ", short waits %s",
				       figure_share(share_of(all->short_ns, whole_ns)).text);
	page_item(page, INK_BOLD, "Time", "%s in %s:%s", figure_time(whole_ns).text,
		  figure_plural(waits->threads->len, "thread").text, text->str + 1);
}

void waits_write_text(const struct page *page, const struct waits *waits,
		      const struct report_options *options)
{
	struct report_options side = *options;

	side.limit = (options->limit + SIDE_TABLE_DIVISOR - 1) / SIDE_TABLE_DIVISOR;
	report_subject_print(page, waits->scan);
	if (!waits->threads->len) {
		fputs("\nNo thread was seen to run or wait.\n", page->out);
	} else if (options->by == BY_THREAD) {
		totals_print(page, waits);
		threads_print(page, waits, options);
	} else {
		totals_print(page, waits);
		threads_print(page, waits, &side);
		places_print(page, waits, false, options);
		locks_print(page, waits, &side);
		places_print(page, waits, true, &side);
	}
	switch_trust_print(page, &waits->trust);
}
