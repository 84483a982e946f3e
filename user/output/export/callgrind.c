// SPDX-License-Identifier: GPL-2.0-only
/* Writes Callgrind's format: the cost of each source line, and of each call from it. */
#include "analyze/profile.h"
#include "base/text.h"
#include "output/export/export.h"

#define UNKNOWN "???"
#define NO_CALLEE UINT32_MAX

/* Objects, files and functions are numbered apart, and each is spelled out only once. */
enum name_kind {
	NAME_OBJECT,
	NAME_FILE,
	NAME_FUNCTION,
	NAME_KINDS,
};

struct routine {
	u32 names[NAME_KINDS];
};

struct cost_key {
	u32 routine;
	u32 callee;
	u32 line;
	u32 event;
};

struct cost {
	struct cost_key key;
	struct tally tally;
	u64 calls; /* all samples, also those that recursion keeps out of @tally */
};

struct callgrind {
	FILE *out;
	const struct profile *profile;
	struct interner names[NAME_KINDS];
	struct table spelled;
	struct interner routine_ids;
	GArray *routines;
	u32 *frame_routines;
	struct interner cost_ids;
	GArray *costs;
	GArray *last_cells; /* by routine, 1 + the last cell in which it was met */
};

static u32 routine_add(struct callgrind *grind, const char *object, const char *file,
		       const char *function)
{
	const char *texts[NAME_KINDS] = { object, file, function };
	struct routine routine;
	u32 id;

	for (enum name_kind kind = 0; kind < NAME_KINDS; kind++) {
		g_autofree char *name = g_strstrip(text_printable(texts[kind] ?: ""));

		routine.names[kind] =
			interner_add_text(&grind->names[kind], *name ? name : UNKNOWN);
	}
	id = interner_add(&grind->routine_ids, &routine, sizeof(routine));
	if (id == grind->routines->len)
		g_array_append_val(grind->routines, routine);
	return id;
}

/* Callgrind tells functions apart by file, so a frame without a file borrows its function's. */
static void routines_find(struct callgrind *grind)
{
	const struct frames *frames = &grind->profile->data->frames;
	g_autoptr(GHashTable) filed = g_hash_table_new(NULL, NULL);

	array_for_each(const struct frame, frame, frames->all)
		if (frame->file)
			g_hash_table_insert(filed, (void *)frame->function, (void *)frame);
	grind->frame_routines = g_new(u32, frames->all->len);
	for (u32 id = 0; id < frames->all->len; id++) {
		const struct frame *frame = frame_get(frames, id);
		const struct frame *other = g_hash_table_lookup(filed, frame->function);
		const char *borrowed = other && other->module == frame->module ? other->file : NULL;

		grind->frame_routines[id] =
			routine_add(grind, module_get(frames, frame->module)->path,
				    frame->file ?: borrowed, frame->function);
	}
}

static struct cost *cost_get(struct callgrind *grind, struct cost_key key)
{
	u32 id = interner_add(&grind->cost_ids, &key, sizeof(key));
	struct cost cost = { key };

	if (id == grind->costs->len)
		g_array_append_val(grind->costs, cost);
	return &g_array_index(grind->costs, struct cost, id);
}

/*
 * Callgrind's readers add up the calls to a function for its total. So every function gets a
 * caller, the thread if no other, and of recursive calls only the outermost has a cost.
 */
static void cell_add(struct callgrind *grind, u32 number, GArray *stack)
{
	const struct profile *profile = grind->profile;
	const struct cell *cell = &g_array_index(profile->cells, struct cell, number);
	u32 name = cell_label(profile, cell, LABEL_THREAD_NAME);
	g_autofree char *thread =
		g_strdup_printf("[thread %s]", interner_text(&profile->data->threads.names, name));
	struct cost_key key = { routine_add(grind, NULL, NULL, thread),
				.event = cell_label(profile, cell, LABEL_EVENT) };

	stacks_read(&profile->stacks, cell->stack, stack);
	for (u32 i = stack->len; i--;) {
		u32 frame = g_array_index(stack, u32, i);
		struct cost *call;
		u32 *last_cell;

		key.callee = grind->frame_routines[frame];
		call = cost_get(grind, key);
		call->calls += cell->tally.samples;
		last_cell = array_reach(grind->last_cells, u32, key.callee);
		if (*last_cell != number + 1)
			tally_add(&call->tally, cell->tally);
		*last_cell = number + 1;
		key.routine = key.callee;
		key.line = frame_get(&profile->data->frames, frame)->line;
	}
	key.callee = NO_CALLEE;
	tally_add(&cost_get(grind, key)->tally, cell->tally);
}

static int cost_compare(const void *a, const void *b)
{
	return COMPARE(((const struct cost *)a)->key.routine,
		       ((const struct cost *)b)->key.routine);
}

static void routine_print(struct callgrind *grind, u32 id, bool is_callee)
{
	static const char *const keys[2][NAME_KINDS] = { { "ob", "fl", "fn" },
							 { "cob", "cfi", "cfn" } };

	for (enum name_kind kind = 0; kind < NAME_KINDS; kind++) {
		u32 name = g_array_index(grind->routines, struct routine, id).names[kind];
		u64 key = (u64)kind << 32 | name;

		fprintf(grind->out, "%s=(%u)", keys[is_callee][kind], name + 1);
		if (!table_get(&grind->spelled, key))
			fprintf(grind->out, " %s", interner_text(&grind->names[kind], name));
		fputc('\n', grind->out);
		table_put(&grind->spelled, key, 1);
	}
}

static void costs_print(struct callgrind *grind)
{
	u32 first_event = dataset_events(grind->profile->data).first, routine = NO_CALLEE;

	g_array_sort(grind->costs, cost_compare);
	array_for_each(const struct cost, cost, grind->costs) {
		if (cost->key.routine != routine) {
			routine = cost->key.routine;
			fputc('\n', grind->out);
			routine_print(grind, routine, false);
		}
		if (cost->key.callee != NO_CALLEE) {
			routine_print(grind, cost->key.callee, true);
			fprintf(grind->out, "calls=%" PRIu64 " 0\n", cost->calls);
		}
		fprintf(grind->out, "%u", cost->key.line);
		for (u32 i = first_event; i < cost->key.event; i++)
			fputs(" 0 0", grind->out);
		fprintf(grind->out, " %" PRIu64 " %" PRIu64 "\n", cost->tally.weight,
			cost->tally.samples);
	}
}

/* Callgrind takes only a plain word as an event's name, so the true name goes in its long name. */
static void head_print(FILE *out, const struct dataset *data)
{
	g_autofree char *target = text_printable(summary_capture(&data->summary, 0)->setup.target);
	g_autoptr(GString) words = g_string_new("events:"), totals = g_string_new("summary:");
	struct event_range events = dataset_events(data);

	fprintf(out, "# callgrind format\nversion: 1\ncreator: blip " BLIP_VERSION "\ncmd: %s\n",
		target);
	for (u32 i = events.first; i < events.first + events.count; i++) {
		const struct event_summary *event = summary_event(&data->summary, i);
		g_autofree char *name = text_printable(event->name);
		g_autofree char *word =
			g_strdup_printf("%s%s", g_ascii_isalpha(*name) ? "" : "e", name);

		g_strcanon(word, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS, '_');
		fprintf(out, "event: %s : %s%s\nevent: %s_samples : %s, samples\n", word, name,
			event_is_time(event) ? ", nanoseconds" : "", word, name);
		g_string_append_printf(words, " %s %s_samples", word, word);
		g_string_append_printf(totals, " %" PRIu64 " %" PRIu64, data->stats[i].all.weight,
				       data->stats[i].all.samples);
	}
	fprintf(out, "positions: line\n%s\n%s\n", words->str, totals->str);
}

static void *callgrind_begin(FILE *out, struct dataset *data, const struct export_options *options)
{
	return profile_new(data, LABEL_BIT(THREAD_NAME), STACKS_OF_FRAMES);
}

static void callgrind_end(FILE *out, void *aggregator, const struct export_options *options)
{
	g_autoptr(Profile) profile = aggregator;
	g_autoptr(GArray) routines = g_array_new(FALSE, FALSE, sizeof(struct routine));
	g_autoptr(GArray) costs = g_array_new(FALSE, FALSE, sizeof(struct cost));
	g_autoptr(GArray) last_cells = g_array_new(FALSE, TRUE, sizeof(u32));
	g_autoptr(GArray) stack = g_array_new(FALSE, FALSE, sizeof(u32));
	struct callgrind grind = { out, profile, .routines = routines, .costs = costs,
				   .last_cells = last_cells };

	routines_find(&grind);
	for (u32 i = 0; i < profile->cells->len; i++)
		cell_add(&grind, i, stack);
	head_print(out, profile->data);
	costs_print(&grind);
	for (enum name_kind kind = 0; kind < NAME_KINDS; kind++)
		interner_deinit(&grind.names[kind]);
	interner_deinit(&grind.routine_ids);
	interner_deinit(&grind.cost_ids);
	table_deinit(&grind.spelled);
	g_free(grind.frame_routines);
}

const struct exporter callgrind_exporter = { "callgrind", callgrind_begin, callgrind_end,
					     GRAIN_SOURCE };
