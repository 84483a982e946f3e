// SPDX-License-Identifier: GPL-2.0-only
/* `blip annotate` as text: the findings about a function, and then its listings. */
#include "output/text/human.h"
#include "output/text/listing.h"
#include "output/writers.h"

#define MOST_FINDINGS 3
#define MOST_OTHER_MATCHES 5
#define NOTABLE_SHARE 0.05

static const char *const reason_texts[] = {
	[CAUSED_BY_UNKNOWN] = "what ran before it is unknown",
	[CAUSED_BY_CALLER] =
		"that is the entry, so the time is the call's: the function is called very often, or its code was not cached",
	[CAUSED_BY_ITSELF] = "it repeats, and takes the time itself",
	[CAUSED_BY_PREVIOUS] = "which runs just before",
	[CAUSED_BY_BRANCH] = "a branch that may be mispredicted",
	[CAUSED_BY_MEMORY] = "a memory access",
	[CAUSED_BY_SLOW] = "a slow instruction",
	[CAUSED_BY_CALLEE] = "or rather the return from it",
};

static struct human_text own_share(const struct annotation *annotation, struct tally tally)
{
	return human_share(tally_share(tally, annotation->cost.self));
}

static void subject_print(const struct printer *out, const struct annotation *annotation)
{
	const struct event_summary *event = annotation_event(annotation);
	const struct cost *cost = &annotation->cost;
	g_autofree char *description = event_describe(event);

	print_item(out, STYLE_BOLD, "Function", "%s%s in %s", annotation->code.frame.function,
		   annotation->code.frame.inlined ? " (inlined)" : "",
		   annotation->code.module.name);
	print_item(
		out, STYLE_BOLD, "Event", "%s: %s here, %s, %s of all", description,
		human_plural(cost->self.samples, "sample").text,
		human_weight(event, cost->self.weight).text,
		human_share(tally_share(cost->self, annotation->data->stats[annotation->event].all))
			.text);
	if (annotation_has_calls(annotation))
		print_item(out, STYLE_BOLD, "Calls", "%s more in what it calls",
			   human_weight(event, cost->calls.weight).text);
	if (annotation->data->event == ALL_EVENTS && annotation->data->summary.events->len > 1)
		print_item(out, STYLE_BOLD, "Not shown", "the other events; choose with --event");
}

static void other_matches_print(const struct printer *out, const struct annotation *annotation)
{
	const struct frames *frames = &annotation->data->frames;
	u32 count = annotation->choice.other_matches->len;

	if (count)
		print_item(
			out, STYLE_YELLOW, "Ambiguous",
			"this is the hottest of %u functions that '%s' fits; --function also takes:",
			count + 1, annotation->options.function);
	for (u32 i = 0; i < MIN(count, MOST_OTHER_MATCHES); i++) {
		const struct other_match *match =
			&g_array_index(annotation->choice.other_matches, struct other_match, i);
		const struct frame *frame = frame_get(frames, match->frame);

		print_item(out, STYLE_PLAIN, "", "'%s:%s' (%s)",
			   module_get(frames, frame->module)->name, frame->function,
			   human_plural(match->tally.samples, "sample").text);
	}
	if (count > MOST_OTHER_MATCHES)
		print_item(out, STYLE_PLAIN, "", "and %u more, which --format json lists",
			   count - MOST_OTHER_MATCHES);
}

static void insn_append(GString *text, const struct insn *insn)
{
	g_autofree char *file_line =
		insn->frame_count && insn->frames->file ? file_line_describe(insn->frames) : NULL;

	g_string_append_c(text, '\'');
	for (const char *at = insn->disasm.text; *at; at++)
		if (at[0] != ' ' || at[1] != ' ')
			g_string_append_c(text, *at);
	if (insn->target && insn->target_block == NO_INDEX)
		g_string_append_printf(text, " <%s>", insn->target);
	g_string_append_printf(text, "' at %" PRIx64, insn->disasm.addr);
	if (file_line)
		g_string_append_printf(text, " (%s)", file_line);
}

struct finding {
	const struct code_range *range;
	const struct insn *insn;
};

static void finding_print(const struct printer *out, const struct annotation *annotation,
			  const struct finding *finding, bool is_first)
{
	const struct insn *insn = finding->insn;
	g_autoptr(GString) text = g_string_new(NULL);

	insn_append(text, insn);
	print_item(out, STYLE_BOLD, is_first ? "Hottest" : "", "%s on %s",
		   own_share(annotation, insn->cost.self).text, text->str);
	if (!insn_inexact(insn).samples)
		return;
	g_string_truncate(text, 0);
	if (insn->reason > CAUSED_BY_ITSELF) {
		g_string_append(text, "likely cause: ");
		insn_append(text, range_insn(finding->range, insn->cause));
		g_string_append(text, ", ");
	}
	print_item(out, STYLE_PLAIN, "", "  %s%s", text->str, reason_texts[insn->reason]);
}

static int finding_compare(const void *a, const void *b)
{
	return tally_compare(((const struct finding *)b)->insn->cost.self,
			     ((const struct finding *)a)->insn->cost.self);
}

static void findings_print(const struct printer *out, const struct annotation *annotation)
{
	g_autoptr(GArray) findings = g_array_new(FALSE, FALSE, sizeof(struct finding));

	array_for_each(struct code_range, range, annotation->code.ranges)
		array_for_each(struct insn, insn, range->insns)
			if (range->has_code && insn->frame_count && insn->cost.self.samples)
				g_array_append_vals(findings, &(struct finding){ range, insn }, 1);
	g_array_sort(findings, finding_compare);
	for (u32 i = 0; i < MIN(findings->len, MOST_FINDINGS); i++) {
		const struct finding *finding = &g_array_index(findings, struct finding, i);

		if (!i ||
		    tally_share(finding->insn->cost.self, annotation->cost.self) >= NOTABLE_SHARE)
			finding_print(out, annotation, finding, !i);
	}
}

static void phases_print(const struct printer *out, const struct annotation *annotation)
{
	const struct tally *phases = annotation->cost.phases;

	if (phases[PHASE_PROLOGUE].samples)
		print_item(
			out, STYLE_BOLD, "Prologue",
			"%s is the cost of being called, not of a statement; it shows at the opening brace or a declaration",
			own_share(annotation, phases[PHASE_PROLOGUE]).text);
	if (phases[PHASE_EPILOGUE].samples)
		print_item(
			out, STYLE_BOLD, "Epilogue",
			"%s is in leaving the function; it shows at the closing brace or a return",
			own_share(annotation, phases[PHASE_EPILOGUE]).text);
}

static void exactness_print(const struct printer *out, const struct annotation *annotation)
{
	bool is_timer = event_is_time(annotation_event(annotation));
	const char *remedy = annotation->trust.exact_remedy;
	struct human_text share = human_share(
		share_of(annotation->cost.exact.samples, annotation->cost.self.samples));

	if (!annotation->cost.self.samples)
		return;
	if (annotation_is_exact(annotation))
		print_item(out, STYLE_BOLD, "Exact",
			   "yes: each sample is on the instruction that caused it");
	else
		print_item(
			out, STYLE_YELLOW, "Exact", "%s%s: a sample lands %s its cause%s%s%s",
			annotation->cost.exact.samples ? "only " : "no",
			annotation->cost.exact.samples ? share.text : "",
			is_timer ? "just after" : "some instructions after",
			annotation->cost.cause.samples ?
				". Self is where they landed, and Cause is a guess at what took the time" :
				"",
			remedy ? "; " : "", remedy ?: "");
	if (tally_is_few(annotation->cost.self))
		print_item(
			out, STYLE_YELLOW, "Few",
			"under %d samples say little about lines; record for longer or at a higher rate",
			FEW_SAMPLES);
}

void annotation_write_text(const struct printer *out, const struct annotation *annotation,
			   enum annotation_show show, double min_share)
{
	subject_print(out, annotation);
	other_matches_print(out, annotation);
	exactness_print(out, annotation);
	findings_print(out, annotation);
	phases_print(out, annotation);
	if (annotation->lineless.samples && annotation->excerpts->len)
		print_item(out, STYLE_BOLD, "No line",
			   "%s is in code that the compiler gave no line",
			   own_share(annotation, annotation->lineless).text);
	pointers_for_each(const char, note, annotation->notes)
		print_item(out, STYLE_YELLOW, "Note", "%s", note);
	if (show != SHOW_ASSEMBLY)
		source_listing_print(out, annotation, min_share);
	if (show != SHOW_SOURCE || !annotation->excerpts->len)
		code_listing_print(out, annotation, min_share);
}
