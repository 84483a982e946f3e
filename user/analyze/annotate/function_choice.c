// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/annotate/address_counts.h"
#include "analyze/annotate/function_choice.h"
#include "analyze/function_match.h"
#include "analyze/trust/explanation.h"
#include "base/error.h"

struct candidate {
	u32 frame;
	struct tally self;   /* the self tally, as 'blip report' has it */
	struct tally within; /* with the code that is inlined into it */
	struct tally calls;
	const struct location *location; /* the last that was met */
	const struct location *shown;	 /* one that has code to show, if any has */
};

static bool has_code(const struct location *location)
{
	const struct generated_code *code = location->code;

	if (location->kind == LOCATION_JIT || location->kind == LOCATION_RUNTIME)
		return !location->unnamed &&
		       (location->frames->line ||
			(code && (code->lines.size || generated_code_has_bytes(code))));
	return location->kind != LOCATION_UNKNOWN &&
	       (location->unnamed == UNNAMED_NOT || location->unnamed == UNNAMED_NO_SYMBOL);
}

static GArray *candidates_weigh(struct dataset *data, const GArray *all_counts)
{
	GArray *candidates = g_array_new(FALSE, TRUE, sizeof(struct candidate));

	g_array_set_size(candidates, data->frames.all->len);
	array_for_each(struct address_counts, counts, all_counts) {
		struct expansion expansion = frames_expand(&data->frames, counts->location);

		for (u32 i = 0; i < expansion.count; i++) {
			u32 frame = expansion_frame(&data->frames, expansion, i);
			struct candidate *candidate =
				&g_array_index(candidates, struct candidate, frame);
			const struct location *location = resolver_location(
				data->resolver, counts->location, DETAIL_FUNCTION);

			/* A function that is inlined into itself counts once. */
			if (candidate->location == location)
				continue;
			candidate->frame = frame;
			candidate->location = location;
			if (!candidate->shown || !has_code(candidate->shown))
				candidate->shown = location;
			tally_add(&candidate->self, i ? (struct tally){} : counts->self);
			tally_add(&candidate->within, counts->self);
			tally_add(&candidate->calls, counts->calls);
		}
	}
	return candidates;
}

static int within_compare(const void *a, const void *b)
{
	const struct candidate *left = a, *right = b;

	return tally_compare(right->within, left->within) ?:
							    tally_compare(right->calls, left->calls);
}

static int self_compare(const void *a, const void *b)
{
	return tally_compare(((const struct candidate *)b)->self, ((const struct candidate *)a)->self) ?:
		       within_compare(a, b);
}

static bool location_check(const struct dataset *data, const struct location *location,
			   GError **error)
{
	u32 capture = data->stats[dataset_main_event(data)].unnamed_captures[location->unnamed];
	struct explanation why;

	if (has_code(location))
		return true;
	if (location->kind != LOCATION_UNKNOWN && location->unnamed == UNNAMED_NOT)
		return fail(
			error,
			"the capture has only the name of %s: it had too few samples for its code to be kept, or its process's memory could not be read",
			location->function);
	if (location->unnamed == UNNAMED_NOT)
		return fail(error, "%s stands for what no sample covers, and has no code to show",
			    location->function);
	why = explain_unnamed(
		data, location->unnamed,
		(struct witness){ summary_capture(&data->summary, capture), location });
	fail(error, "the samples of %s have no code to show because %s%s%s", location->function,
	     why.cause, why.remedy ? "; " : "", why.remedy ?: "");
	g_free(why.remedy);
	return false;
}

static bool hottest_choose(struct function_choice *choice, struct dataset *data, GArray *candidates,
			   GError **error)
{
	const struct candidate *hottest;

	g_array_sort(candidates, self_compare);
	hottest = &g_array_index(candidates, struct candidate, 0);
	array_for_each(struct candidate, candidate, candidates) {
		if (!candidate->location || !has_code(candidate->shown))
			continue;
		choice->hotter = candidate == hottest ? NULL : hottest->location->function;
		choice->frame = candidate->frame;
		return true;
	}
	return location_check(data, hottest->shown, error);
}

static bool named_choose(struct function_choice *choice, struct dataset *data, GArray *candidates,
			 const char *typed, GError **error)
{
	g_autofree bool *matches = function_match(&data->frames, typed, error);
	const struct candidate *chosen = NULL;

	if (!matches)
		return false;
	g_array_sort(candidates, within_compare);
	array_for_each(struct candidate, candidate, candidates) {
		struct other_match match = { candidate->frame, candidate->within };

		if (!candidate->location || !matches[candidate->frame])
			continue;
		if (chosen)
			g_array_append_val(choice->other_matches, match);
		chosen = chosen ?: candidate;
	}
	if (!chosen)
		return fail(
			error,
			"'%s' has no code with samples of %s; try another --event, or 'blip report'",
			typed, summary_event(&data->summary, dataset_main_event(data))->name);
	choice->frame = chosen->frame;
	return location_check(data, chosen->shown, error);
}

bool function_choose(struct function_choice *choice, struct dataset *data, const GArray *all_counts,
		     const char *name, GError **error)
{
	g_autoptr(GArray) candidates = candidates_weigh(data, all_counts);

	choice->other_matches = g_array_new(FALSE, FALSE, sizeof(struct other_match));
	return name ? named_choose(choice, data, candidates, name, error) :
		      hottest_choose(choice, data, candidates, error);
}
