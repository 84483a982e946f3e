// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/annotate/stages.h"
#include "analyze/function_match.h"
#include "base/error.h"

struct candidate {
	u32 frame;
	struct tally self;   /* as 'blip report' has it */
	struct tally within; /* with the code that is inlined into it */
	struct tally calls;
	const struct location *location;
};

static GArray *candidates_weigh(struct scan *scan, const GArray *spots)
{
	GArray *candidates = g_array_new(FALSE, TRUE, sizeof(struct candidate));

	g_array_set_size(candidates, scan->frames.all->len);
	array_for_each(struct address_counts, spot, spots) {
		struct expansion expansion = frames_expand(&scan->frames, spot->location);

		for (u32 i = 0; i < expansion.count; i++) {
			u32 frame = expansion_frame(&scan->frames, expansion, i);
			struct candidate *candidate =
				&g_array_index(candidates, struct candidate, frame);
			const struct location *location =
				resolver_location(scan->resolver, spot->location, DETAIL_FUNCTION);

			/* A function that is inlined into itself counts once. */
			if (candidate->location == location)
				continue;
			candidate->frame = frame;
			candidate->location = location;
			tally_add(&candidate->self, i ? (struct tally){} : spot->self);
			tally_add(&candidate->within, spot->self);
			tally_add(&candidate->calls, spot->calls);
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

static bool has_code(const struct location *location)
{
	return location->kind != LOCATION_JIT && location->kind != LOCATION_UNKNOWN &&
	       (location->unnamed == UNNAMED_NOT || location->unnamed == UNNAMED_NO_SYMBOL);
}

static bool location_check(const struct annotation *annotation, const struct location *location,
			   GError **error)
{
	const struct scan *scan = annotation->scan;
	u32 capture = scan->hits[annotation->event].unnamed_captures[location->unnamed];
	struct explanation why;

	if (has_code(location))
		return true;
	if (location->kind == LOCATION_JIT)
		return fail(
			error,
			"%s is code that a JIT compiler made, of which a capture keeps only the name; ask the runtime to print its machine code",
			location->function);
	if (location->unnamed == UNNAMED_NOT)
		return fail(error, "%s stands for what no sample covers, and has no code to show",
			    location->function);
	why = explain_unnamed(
		scan, location->unnamed,
		(struct witness){ summary_capture(&scan->summary, capture), location });
	fail(error, "the samples of %s have no code to show because %s%s%s", location->function,
	     why.cause, why.remedy ? "; " : "", why.remedy ?: "");
	g_free(why.remedy);
	return false;
}

static void subject_set(struct annotation *annotation, const struct candidate *candidate)
{
	annotation->frame_id = candidate->frame;
	annotation->frame = *frame_get(&annotation->scan->frames, candidate->frame);
	annotation->module = *module_get(&annotation->scan->frames, annotation->frame.module);
}

static bool hottest_choose(struct annotation *annotation, GArray *candidates, GError **error)
{
	const struct candidate *hottest;

	g_array_sort(candidates, self_compare);
	hottest = &g_array_index(candidates, struct candidate, 0);
	array_for_each(struct candidate, candidate, candidates) {
		if (!candidate->location || !has_code(candidate->location))
			continue;
		if (candidate != hottest)
			annotation_note(annotation, "%s is hotter, but has no code to show",
					hottest->location->function);
		subject_set(annotation, candidate);
		return true;
	}
	return location_check(annotation, hottest->location, error);
}

static bool named_choose(struct annotation *annotation, GArray *candidates, GError **error)
{
	const char *typed = annotation->options.function;
	g_autofree bool *matches = function_match(&annotation->scan->frames, typed, error);
	const struct candidate *chosen = NULL;

	if (!matches)
		return false;
	g_array_sort(candidates, within_compare);
	array_for_each(struct candidate, candidate, candidates) {
		struct namesake namesake = { candidate->frame, candidate->within };

		if (!candidate->location || !matches[candidate->frame])
			continue;
		if (chosen)
			g_array_append_val(annotation->namesakes, namesake);
		chosen = chosen ?: candidate;
	}
	if (!chosen)
		return fail(
			error,
			"'%s' has no code with samples of %s; try another --event, or 'blip report'",
			typed, annotation_event(annotation)->name);
	subject_set(annotation, chosen);
	return location_check(annotation, chosen->location, error);
}

bool subject_choose(struct annotation *annotation, const GArray *spots, GError **error)
{
	g_autoptr(GArray) candidates = candidates_weigh(annotation->scan, spots);

	if (annotation->options.function)
		return named_choose(annotation, candidates, error);
	return hottest_choose(annotation, candidates, error);
}
