// SPDX-License-Identifier: GPL-2.0-only
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "output/text/diff.h"
#include "output/text/grid.h"
#include "output/text/human.h"
#include "output/text/summary.h"
#include "output/writers.h"

#define MAX_TARGET_WIDTH 100
#define MIN_WIDTH_FOR_MODULES 100
/* Below this width, a terminal shows only the measure that orders the rows. */
#define WIDE_TERMINAL 120
#define NOTABLE_LOAD 0.02

static const char *const side_labels[] = { "Before", "After" };

static struct human_text human_amount(const struct diff *diff, double amount)
{
	return human_weight(side_event(&diff->sides[DIFF_BEFORE]),
			    (u64)MIN(round(fabs(amount)), 0x1p63));
}

static struct human_text human_signed(const struct diff *diff, double amount)
{
	if (!round(amount))
		return human_printf("0");
	return human_printf("%c%s", amount < 0 ? '-' : '+', human_amount(diff, amount).text);
}

static struct human_text human_relative(const struct change *change)
{
	if (change->before <= 0)
		return human_printf("%s", change->after ? "new" : "+0.0%");
	return human_printf("%+.1f%%", 100 * change_size(change) / change->before);
}

static struct human_text human_interval(const struct diff *diff, const struct change *change)
{
	return human_printf("%s to %s", human_signed(diff, change->low).text,
			    human_signed(diff, change->high).text);
}

char *change_describe(const struct diff *diff, const struct change *change)
{
	return g_strdup_printf("%s (%s; %g%% interval %s)",
			       human_signed(diff, change_size(change)).text,
			       human_relative(change).text, 100 * diff->options.confidence,
			       human_interval(diff, change).text);
}

static const char *verdict_word(const struct diff *diff, const struct change *change)
{
	bool is_time = event_is_time(side_event(&diff->sides[DIFF_BEFORE]));

	if (!change_is_real(change))
		return "noise";
	if (change->low > 0)
		return is_time ? "slower" : "more";
	return is_time ? "faster" : "fewer";
}

static enum style verdict_style(const struct change *change)
{
	if (!change_is_real(change))
		return STYLE_DIM;
	return change->low > 0 ? STYLE_RED : STYLE_CYAN;
}

static void side_print(const struct printer *out, const struct diff *diff, int side)
{
	const struct capture_summary *capture = side_capture(&diff->sides[side]);
	g_autofree char *printable = text_printable(capture->setup.target);
	g_autofree char *target = printer_shorten(out, printable, MAX_TARGET_WIDTH);
	g_autofree char *event = event_describe(side_event(&diff->sides[side]));
	struct tally all = diff->whole.amounts[side].tally;
	u32 runs = diff->noises[side].runs;

	print_item(out, STYLE_BOLD, side_labels[side], "%s: %s", capture->path, target);
	print_item(out, STYLE_PLAIN, "", "%s: %s%s in %s, %s%s", event,
		   human_plural(all.samples, "sample").text,
		   filter_is_set(diff->sides[side].data->options.filter) ? " pass the filters" : "",
		   human_plural(runs, "run").text,
		   human_amount(diff, (double)all.weight / runs).text, runs > 1 ? " each" : "");
}

static void verdict_print(const struct printer *out, const struct diff *diff)
{
	const char *noun = diff->options.by_module ? "module" : "function";
	g_autofree char *whole = change_describe(diff, &diff->whole.change);
	u32 more = 0, fewer = 0;

	array_for_each(struct diff_row, row, diff->rows) {
		more += row->values[diff->options.measure].change.low > 0;
		fewer += row->values[diff->options.measure].change.high < 0;
	}
	print_item(out, STYLE_BOLD, "Whole", "%s: %s", verdict_word(diff, &diff->whole.change),
		   whole);
	if (diff->has_kernel && change_is_real(&diff->kernel.change)) {
		g_autofree char *kernel = change_describe(diff, &diff->kernel.change);

		print_item(out, STYLE_BOLD, "Kernel", "%s: %s",
			   verdict_word(diff, &diff->kernel.change), kernel);
	}
	if (more || fewer)
		print_item(out, STYLE_BOLD, "Changed", "%u up and %u down, of %s", more, fewer,
			   human_plural(diff->comparable_rows, noun).text);
	else
		print_item(out, STYLE_BOLD, "Changed", "no real change in %s",
			   human_plural(diff->comparable_rows, noun).text);
}

static void change_cells_add(struct grid *grid, const struct diff *diff,
			     const struct change *change)
{
	enum style style = verdict_style(change);
	bool is_empty = !change->before && !change->after;

	grid_number(grid, diff->options.measure == DIFF_TOTAL ? "Total" : "Self", style,
		    is_empty ? "-" : verdict_word(diff, change));
	grid_number(grid, "Before", STYLE_PLAIN,
		    change->before ? human_amount(diff, change->before).text : "-");
	grid_number(grid, "After", STYLE_PLAIN,
		    change->after ? human_amount(diff, change->after).text : "-");
	grid_number(grid, "Change", style,
		    is_empty ? "-" : human_signed(diff, change_size(change)).text);
	grid_number(grid, "%", style, is_empty ? "-" : human_relative(change).text);
	grid_number(grid, "Interval", STYLE_PLAIN,
		    is_empty ? "-" : human_interval(diff, change).text);
}

static void other_measure_add(struct grid *grid, const struct diff *diff,
			      const struct change *change)
{
	g_autofree char *text = g_strdup_printf(
		"%s %6s", human_signed(diff, change_size(change)).text, verdict_word(diff, change));

	grid_number(grid, diff->options.measure == DIFF_TOTAL ? "Self" : "Total",
		    verdict_style(change), change->before || change->after ? text : "-");
}

static void row_add(struct grid *grid, const struct printer *out, const struct diff *diff,
		    const struct diff_row *row)
{
	const char *old = row->match.modules[DIFF_BEFORE], *new = row->match.modules[DIFF_AFTER];
	g_autofree char *name =
		g_strconcat(row->match.name, row->match.inlined ? " (inlined)" : "", NULL);
	g_autofree char *module = old && new &&strcmp(old, new) != 0 ?
					  g_strdup_printf("%s, was %s", new, old) :
					  g_strdup(new ?: old);

	change_cells_add(grid, diff, &row->values[diff->options.measure].change);
	if (diff->has_totals && (!out->width || out->width >= WIDE_TERMINAL))
		other_measure_add(grid, diff, &row->values[!diff->options.measure].change);
	if (!diff->options.by_module)
		grid_text(grid, "Function", STYLE_PLAIN, name);
	if (diff->options.by_module || !out->width || out->width >= MIN_WIDTH_FOR_MODULES)
		grid_text(grid, "Module", STYLE_CYAN, module);
	grid_end_row(grid);
}

static void table_print(const struct printer *out, const struct diff *diff)
{
	struct grid grid = {};

	for (u32 i = 0; i < diff->shown_rows; i++)
		row_add(&grid, out, diff, diff_row(diff, i));
	grid_print(&grid, out);
	hidden_rows_print(out, diff->comparable_rows - diff->shown_rows);
}

void diff_method_print(const struct printer *out, const struct diff *diff)
{
	bool has_runs = diff->noises[DIFF_BEFORE].runs > 1 || diff->noises[DIFF_AFTER].runs > 1;
	double drift = MAX(diff_drift(diff, DIFF_BEFORE), diff_drift(diff, DIFF_AFTER));
	double loads[] = { diff_load(diff, DIFF_BEFORE), diff_load(diff, DIFF_AFTER) };

	print_item(
		out, STYLE_PLAIN, "Intervals",
		"all hold at once with %g%% confidence; noise is a change whose interval holds 0",
		100 * diff->options.confidence);
	print_item(out, STYLE_PLAIN, "Noise",
		   "sampling, %sand %g%% of drift in %s capture (--drift)",
		   has_runs ? "the spread between runs, " : "", round(1000 * drift) / 10,
		   drift > diff->options.drift ? "the less steady" : "each");
	if (fabs(loads[DIFF_AFTER] - loads[DIFF_BEFORE]) >= NOTABLE_LOAD)
		print_item(
			out, STYLE_YELLOW, "Load",
			"interrupts and task switches took about %.0f%% before and %.0f%% after; what that may explain counts as noise",
			100 * loads[DIFF_BEFORE], 100 * loads[DIFF_AFTER]);
	if (!has_runs)
		print_item(
			out, STYLE_YELLOW, "One run",
			"a busy machine can vary by more; 'blip record --repeat 5' measures by how much");
	pointers_for_each(const char, caveat, diff->caveats)
		print_item(out, STYLE_YELLOW, "Caveat", "%s", caveat);
}

void diff_subject_print(const struct printer *out, const struct diff *diff)
{
	side_print(out, diff, DIFF_BEFORE);
	side_print(out, diff, DIFF_AFTER);
	verdict_print(out, diff);
}

void diff_write_text(const struct printer *out, const struct diff *diff)
{
	diff_subject_print(out, diff);
	fputc('\n', out->file);
	table_print(out, diff);
	print_heading(out, TRUST_HEADING);
	diff_method_print(out, diff);
}
