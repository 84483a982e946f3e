// SPDX-License-Identifier: GPL-2.0-only
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "output/diff.h"
#include "output/text/grid.h"
#include "output/text/wording.h"

#define MAX_TARGET_WIDTH 100
/* Below this, a terminal has no room for the measure that does not order the rows. */
#define WIDE_PAGE 120
#define NOTABLE_LOAD 0.02

static const char *const side_labels[] = { "Before", "After" };

static struct figure amount_figure(const struct diff *diff, double amount)
{
	return figure_weight(diff_event(diff, DIFF_BEFORE), (u64)MIN(round(fabs(amount)), 0x1p63));
}

static struct figure signed_figure(const struct diff *diff, double amount)
{
	struct figure figure = { "0" };

	if (round(amount))
		g_snprintf(figure.text, sizeof(figure.text), "%c%s", amount < 0 ? '-' : '+',
			   amount_figure(diff, amount).text);
	return figure;
}

static struct figure relative_figure(const struct change *change)
{
	struct figure figure = { "new" };

	if (change->before > 0 || change->after == 0)
		g_snprintf(figure.text, sizeof(figure.text), "%+.1f%%",
			   change->before > 0 ? 100 * change_size(change) / change->before : 0);
	return figure;
}

static char *interval_describe(const struct diff *diff, const struct change *change)
{
	return g_strdup_printf("%s to %s", signed_figure(diff, change->low).text,
			       signed_figure(diff, change->high).text);
}

char *change_describe(const struct diff *diff, const struct change *change)
{
	g_autofree char *interval = interval_describe(diff, change);

	return g_strdup_printf(
		"%s (%s; %g%% interval %s)", signed_figure(diff, change_size(change)).text,
		relative_figure(change).text, 100 * diff->options.confidence, interval);
}

static const char *verdict_word(const struct diff *diff, const struct change *change)
{
	bool is_time = event_is_time(diff_event(diff, DIFF_BEFORE));

	if (!change_is_real(change))
		return "noise";
	if (change->low > 0)
		return is_time ? "slower" : "more";
	return is_time ? "faster" : "fewer";
}

static enum ink verdict_ink(const struct change *change)
{
	if (!change_is_real(change))
		return INK_DIM;
	return change->low > 0 ? INK_RED : INK_CYAN;
}

static void side_print(const struct page *page, const struct diff *diff, int side)
{
	const struct capture_summary *capture = diff_capture(diff, side);
	g_autofree char *printable = text_printable(capture->setup.target);
	g_autofree char *target = page_shorten(page, printable, MAX_TARGET_WIDTH);
	g_autofree char *event = event_describe(diff_event(diff, side));
	struct tally all = diff->whole.amounts[side].tally;
	u32 runs = diff->surveys[side].runs;

	page_item(page, INK_BOLD, side_labels[side], "%s: %s", capture->path, target);
	page_item(page, INK_PLAIN, "", "%s: %s%s in %s, %s%s", event,
		  figure_plural(all.samples, "sample").text,
		  filter_is_set(diff->sides[side].scan->options.filter) ? " pass the filters" : "",
		  figure_plural(runs, "run").text,
		  amount_figure(diff, (double)all.weight / runs).text, runs > 1 ? " each" : "");
}

static void verdict_print(const struct page *page, const struct diff *diff)
{
	const char *noun = diff->options.by_module ? "module" : "function";
	g_autofree char *whole = change_describe(diff, &diff->whole.change);
	u32 more = 0, fewer = 0;

	array_for_each(struct diff_row, row, diff->rows) {
		more += row->figures[diff->options.measure].change.low > 0;
		fewer += row->figures[diff->options.measure].change.high < 0;
	}
	page_item(page, INK_BOLD, "Whole", "%s: %s", verdict_word(diff, &diff->whole.change),
		  whole);
	if (diff->has_kernel && change_is_real(&diff->kernel.change)) {
		g_autofree char *kernel = change_describe(diff, &diff->kernel.change);

		page_item(page, INK_BOLD, "Kernel", "%s: %s",
			  verdict_word(diff, &diff->kernel.change), kernel);
	}
	if (more || fewer)
		page_item(page, INK_BOLD, "Changed", "%u up and %u down, of %s", more, fewer,
			  figure_plural(diff->comparable_rows, noun).text);
	else
		page_item(page, INK_BOLD, "Changed", "no real change in %s",
			  figure_plural(diff->comparable_rows, noun).text);
}

static void change_cells_add(struct grid *grid, const struct diff *diff,
			     const struct change *change)
{
	g_autofree char *interval = interval_describe(diff, change);
	enum ink ink = verdict_ink(change);
	bool is_empty = !change->before && !change->after;

	grid_cell(grid, diff->options.measure == DIFF_TOTAL ? "Total" : "Self", COLUMN_NUMBER, ink,
		  is_empty ? "-" : verdict_word(diff, change));
	grid_cell(grid, "Before", COLUMN_NUMBER, INK_PLAIN,
		  change->before ? amount_figure(diff, change->before).text : "-");
	grid_cell(grid, "After", COLUMN_NUMBER, INK_PLAIN,
		  change->after ? amount_figure(diff, change->after).text : "-");
	grid_cell(grid, "Change", COLUMN_NUMBER, ink,
		  is_empty ? "-" : signed_figure(diff, change_size(change)).text);
	grid_cell(grid, "%", COLUMN_NUMBER, ink, is_empty ? "-" : relative_figure(change).text);
	grid_cell(grid, "Interval", COLUMN_NUMBER, INK_PLAIN, is_empty ? "-" : interval);
}

static void other_measure_add(struct grid *grid, const struct diff *diff,
			      const struct change *change)
{
	g_autofree char *text =
		g_strdup_printf("%s %6s", signed_figure(diff, change_size(change)).text,
				verdict_word(diff, change));

	grid_cell(grid, diff->options.measure == DIFF_TOTAL ? "Self" : "Total", COLUMN_NUMBER,
		  verdict_ink(change), change->before || change->after ? text : "-");
}

static void row_add(struct grid *grid, const struct page *page, const struct diff *diff,
		    const struct diff_row *row)
{
	const char *old = row->modules[DIFF_BEFORE], *new = row->modules[DIFF_AFTER];
	g_autofree char *name = g_strconcat(row->name, row->inlined ? " (inlined)" : "", NULL);
	g_autofree char *module = old && new &&strcmp(old, new) != 0 ?
					  g_strdup_printf("%s, was %s", new, old) :
					  g_strdup(new ?: old);

	change_cells_add(grid, diff, &row->figures[diff->options.measure].change);
	if (diff->has_totals && (!page->width || page->width >= WIDE_PAGE))
		other_measure_add(grid, diff, &row->figures[!diff->options.measure].change);
	if (!diff->options.by_module)
		grid_cell(grid, "Function", COLUMN_TEXT, INK_PLAIN, name);
	if (diff->options.by_module || !page->width || page->width >= MAX_TARGET_WIDTH)
		grid_cell(grid, "Module", COLUMN_TEXT, INK_CYAN, module);
	grid_end_row(grid);
}

static void table_print(const struct page *page, const struct diff *diff)
{
	struct grid grid;

	grid_init(&grid);
	for (u32 i = 0; i < diff->shown_rows; i++)
		row_add(&grid, page, diff, diff_row(diff, i));
	grid_print(&grid, page);
	grid_deinit(&grid);
	if (diff->shown_rows < diff->comparable_rows)
		page_item(page, INK_DIM, page->has_unicode ? "…" : "...", "%s; see --limit 0",
			  figure_plural(diff->comparable_rows - diff->shown_rows, "more row").text);
}

void diff_method_print(const struct page *page, const struct diff *diff)
{
	bool has_runs = diff_has_runs(diff);
	double drift = MAX(diff_drift(diff, DIFF_BEFORE), diff_drift(diff, DIFF_AFTER));
	double loads[] = { diff_load(diff, DIFF_BEFORE), diff_load(diff, DIFF_AFTER) };

	page_item(page, INK_PLAIN, "Intervals",
		  "all hold at once with %g%% confidence; noise is a change whose interval holds 0",
		  100 * diff->options.confidence);
	page_item(page, INK_PLAIN, "Noise", "sampling, %sand %g%% of drift in %s capture (--drift)",
		  has_runs ? "the spread between runs, " : "", round(1000 * drift) / 10,
		  drift > diff->options.drift ? "the less steady" : "each");
	if (fabs(loads[DIFF_AFTER] - loads[DIFF_BEFORE]) >= NOTABLE_LOAD)
		page_item(
			page, INK_YELLOW, "Load",
			"interrupts and task switches took about %.0f%% before and %.0f%% after; what that may explain counts as noise",
			100 * loads[DIFF_BEFORE], 100 * loads[DIFF_AFTER]);
	if (!has_runs)
		page_item(
			page, INK_YELLOW, "One run",
			"a busy machine can vary by more; 'blip record --repeat 5' measures by how much");
	pointers_for_each(const char, caveat, diff->caveats)
		page_item(page, INK_YELLOW, "Caveat", "%s", caveat);
}

void diff_subject_print(const struct page *page, const struct diff *diff)
{
	side_print(page, diff, DIFF_BEFORE);
	side_print(page, diff, DIFF_AFTER);
	verdict_print(page, diff);
}

void diff_write_text(const struct page *page, const struct diff *diff)
{
	diff_subject_print(page, diff);
	fputc('\n', page->out);
	table_print(page, diff);
	fputc('\n', page->out);
	page_print(page, INK_BOLD, "How far this can be trusted");
	fputc('\n', page->out);
	diff_method_print(page, diff);
}
