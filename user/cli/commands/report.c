// SPDX-License-Identifier: GPL-2.0-only
/* `blip report`: checks its options against each other, and picks the view that shows the rows. */
#include "base/error.h"
#include "cli/commands/commands.h"
#include "cli/reading.h"
#include "cli/view.h"

#define TERMINAL_TREE_SHARE 0.01
#define BY_UNSET (-1)

enum sort {
	SORT_UNSET = -1,
	SORT_SELF,
	SORT_TOTAL
};

struct settings {
	const struct view *view; /* NULL if not given */
	enum format format;
	int by;
	int sort;
	bool tree;
	bool wall;
	const char *callers;
	const char *callees;
	u64 max_depth;
	u64 limit;
	double min_share; /* negative if not given */
};

static const char *const report_formats[] = { "text", "csv", "json", NULL };
static const char *const sort_names[] = { "self", "total", NULL };

static bool option_view(const struct option_spec *spec, void *field, const char *value,
			GError **error)
{
	const struct view **view = field;

	*view = view_choose(value, error);
	return *view;
}

#define FIELD(member) offsetof(struct settings, member)

static const struct option_spec specs[] = {
	{ "view", 0, "NAME",
	  "functions, metrics, calls, waits, concurrency or\nopenmp; by default the one that fits the capture",
	  option_view, FIELD(view), .choices_make = view_names },
	{ "by", 0, "WHAT", "function (default), line, module, thread, process,\ncpu or task",
	  option_choice, FIELD(by), .choices_make = grouping_names },
	{ "format", 0, "FORMAT", "text (default), csv or json", option_format, FIELD(format),
	  report_formats },
	{ "sort", 0, "ORDER", "self (default), or total: with callees", option_choice, FIELD(sort),
	  sort_names },
	{ "wall", 0, NULL, "Count waiting time beside running time", option_flag, FIELD(wall) },
	{ "tree", 0, NULL, "The call tree, from the roots down", option_flag, FIELD(tree) },
	{ "callers", 0, "FUNCTION", "The tree of its callers: [MODULE:]NAME, with * and ?",
	  option_string, FIELD(callers) },
	{ "callees", 0, "FUNCTION", "The tree of what it calls", option_string, FIELD(callees) },
	{ "max-depth", 0, "N",
	  "Levels of a tree; without one, frames from the leaf\nthat totals count", option_count,
	  FIELD(max_depth) },
	{ "limit", 'n', "N", "The N heaviest rows, or with 0 all; on a terminal\nthe default is 30",
	  option_count, FIELD(limit) },
	{ "min-share", 0, "PERCENT",
	  "Leave out lighter rows; on a terminal the default\nfor trees is 1", option_percent,
	  FIELD(min_share) },
	{},
};

static const struct usage usage = {
	.synopsis = "blip report [CAPTURE...] [OPTIONS]",
	.description =
		"Shows where the time went, and how far that can be trusted. Several captures\n"
		"are merged; the default is " CAPTURE_DEFAULT_PATH ".",
	.examples = "blip report --by line\n"
		    "blip report --view metrics --by line\n"
		    "blip report --callers malloc --max-depth 2\n"
		    "blip report --tree --exclude-module libc,kernel\n"
		    "blip report --wall --tree\n"
		    "blip report --thread 'worker*' --from 10s --until 1m --format csv",
};

static bool settings_walk_stacks(const struct settings *settings)
{
	return settings->tree || settings->callers || settings->callees || settings->max_depth ||
	       settings->sort != SORT_UNSET;
}

static bool settings_check(const struct settings *settings, GError **error)
{
	int trees = settings->tree + !!settings->callers + !!settings->callees;
	const char *by = groupings[settings->by].name;
	const struct view *view = settings->view;

	if (view && !view->walks_stacks && settings_walk_stacks(settings))
		return fail_usage(
			error,
			"the view %s has no trees or totals; leave out --tree, --callers, --callees, --sort and --max-depth",
			view->name);
	if (settings->wall && view != view_default())
		return fail_usage(error, "--wall is for the view of functions; leave out --view");
	if (view && !(view->groupings & 1U << settings->by))
		return fail_usage(error, "the view %s has no rows by %s; leave out --by",
				  view->name, by);
	if (trees > 1)
		return fail_usage(error, "give only one of --tree, --callers and --callees");
	if (trees && !grouping_is_frames(settings->by))
		return fail_usage(
			error,
			"a tree is of functions or lines; leave out --by %s, or narrow it with a filter",
			by);
	if (trees && settings->sort == SORT_SELF)
		return fail_usage(error,
				  "a tree is always in the order of totals; leave out --sort");
	if (settings->max_depth && !grouping_is_code(settings->by))
		return fail_usage(error, "--by %s looks at no stacks; leave out --max-depth", by);
	return true;
}

static enum row_layout settings_layout(const struct settings *settings)
{
	if (settings->callers)
		return LAYOUT_CALLERS;
	if (settings->callees)
		return LAYOUT_CALLEES;
	return settings->tree ? LAYOUT_TREE : LAYOUT_RANKING;
}

static struct report_options options_make(const struct settings *settings,
					  const struct printer *out)
{
	bool is_trimmed = settings->limit != LIMIT_UNSET || settings->min_share >= 0;
	struct report_options options = {
		.layout = settings_layout(settings),
		.by = settings->by,
		.function = settings->callers ?: settings->callees,
		.sorts_by_total = settings->sort == SORT_TOTAL,
		.max_depth = settings->max_depth,
		.limit = settings->limit == LIMIT_UNSET ? 0 : settings->limit,
		.min_share = MAX(settings->min_share, 0),
		.keeps_roots = settings->min_share < 0,
	};

	if (is_trimmed || !out->width || settings->format != FORMAT_TEXT)
		return options;
	if (options.layout == LAYOUT_RANKING)
		options.limit = TERMINAL_LIMIT;
	else
		options.min_share = TERMINAL_TREE_SHARE;
	return options;
}

static bool report_show(struct dataset *data, const struct settings *settings, GError **error)
{
	const struct view *view = settings->view ?: view_fitting(&data->summary);
	struct printer out = printer_on_stdout();
	struct report_options options = options_make(settings, &out);

	out.format = settings->format;
	return view->show(&out, data, &options, error);
}

/* An option that shapes the rows asks for the view of functions, whatever the capture's is. */
static void settings_complete(struct settings *settings, const struct reading *reading)
{
	if (!settings->view && (settings->by != BY_UNSET || settings->wall || reading->event ||
				settings_walk_stacks(settings)))
		settings->view = view_default();
	if (settings->by == BY_UNSET)
		settings->by = BY_FUNCTION;
}

bool report_command(char **argv, int *status, GError **error)
{
	struct settings settings = {
		.by = BY_UNSET, .sort = SORT_UNSET, .limit = LIMIT_UNSET, .min_share = -1
	};
	g_auto(Reading) reading = reading_defaults();
	const struct option_group groups[] = {
		{ "Options", specs, &settings },
		{ "Filters", filter_specs, &reading },
		{ "Names", symbol_specs, &reading },
		{},
	};
	g_autoptr(Dataset) data = NULL;
	char **operands = options_parse(argv, &usage, groups, error);

	settings_complete(&settings, &reading);
	if (!operands || !settings_check(&settings, error))
		return false;
	/* Skips inlined calls where rows do not need them, to spare reading debug information. */
	reading.no_inline |= !grouping_is_frames(settings.by);
	reading.wall = settings.wall;
	data = reading_start(&reading, operands, groupings[settings.by].grain, error);
	return data && report_show(data, &settings, error);
}
