// SPDX-License-Identifier: GPL-2.0-only
#include "output/text/figure.h"
#include "output/text/trust.h"
#include "output/text/wording.h"

#define NOTABLE_SHARE 0.01
#define GRAVE_SHARE 0.1
#define MAX_LOSS_TIMES 3

static const char *const flaw_labels[] = {
	[FLAW_LOST] = "Lost",
	[FLAW_THROTTLED] = "Throttled",
	[FLAW_UNRESOLVED] = "Unresolved",
	[FLAW_CUT] = "Cut stacks",
};

static const struct {
	const char *label;
	enum ink ink;
} caveat_looks[] = {
	[CAVEAT_INCOMPLETE] = { "Incomplete", INK_RED },
	[CAVEAT_DAMAGED] = { "Damaged", INK_RED },
	[CAVEAT_STOPPED] = { "Stopped", INK_YELLOW },
	[CAVEAT_WRAPPED] = { "Wrapped", INK_PLAIN },
	[CAVEAT_GAP] = { "Gap", INK_YELLOW },
	[CAVEAT_ESTIMATE] = { "Estimate", INK_YELLOW },
	[CAVEAT_SHORTFALL] = { "Shortfall", INK_YELLOW },
	[CAVEAT_GUEST] = { "KVM guest", INK_PLAIN },
	[CAVEAT_NO_STACKS] = { "No stack", INK_PLAIN },
	[CAVEAT_BLIND_SPOT] = { "Blind spot", INK_PLAIN },
	[CAVEAT_SWITCHES] = { "Waits", INK_YELLOW },
	[CAVEAT_NOTE] = { "Note", INK_YELLOW },
};

void caveats_print(const struct page *page, const struct trust *trust)
{
	array_for_each(struct caveat, caveat, trust->caveats)
		page_item(page, caveat_looks[caveat->kind].ink, caveat_looks[caveat->kind].label,
			  "%s", caveat->text);
}

/* Says when: each span if there are few, otherwise the span of them all. */
static void loss_times_append(GString *text, const struct summary *summary, bool is_throttle)
{
	g_autoptr(GString) times = g_string_new(NULL);
	u64 from_ns = UINT64_MAX, until_ns = 0, count = 0;
	g_autofree char *whole = NULL;

	pointers_for_each(struct capture_summary, capture, summary->captures) {
		array_for_each(struct loss_span, loss, capture->capture_events.losses) {
			g_autofree char *span = NULL;

			if (loss_is_throttle(loss->cause) != is_throttle)
				continue;
			from_ns = MIN(from_ns, loss->from_ns);
			until_ns = MAX(until_ns, loss->until_ns);
			span = span_describe(loss->from_ns, loss->until_ns);
			if (count++ < MAX_LOSS_TIMES)
				g_string_append_printf(times, "%s from %s", count > 1 ? " and" : "",
						       span);
		}
	}
	if (count <= MAX_LOSS_TIMES) {
		g_string_append(text, times->str);
		return;
	}
	whole = span_describe(from_ns, until_ns);
	g_string_append_printf(text, " in %s from %s ('blip info' lists them)",
			       figure_plural(count, "burst").text, whole);
}

static enum ink flaw_ink(const struct flaw *flaw)
{
	if (flaw->share >= GRAVE_SHARE)
		return INK_RED;
	return flaw->share >= NOTABLE_SHARE ? INK_YELLOW : INK_PLAIN;
}

static void flaw_print(const struct page *page, const struct report *report, enum flaw_kind kind)
{
	const struct flaw *flaw = &report->trust.flaws[kind];
	g_autoptr(GString) text = g_string_new(NULL);

	if (!flaw->samples) {
		page_item(page, INK_PLAIN, flaw_labels[kind], "none");
		return;
	}
	g_string_printf(text, "%s (%s)", figure_share(flaw->share).text,
			figure_plural(flaw->samples, "sample").text);
	if (kind == FLAW_LOST || kind == FLAW_THROTTLED)
		loss_times_append(text, &report->scan->summary, kind == FLAW_THROTTLED);
	if (flaw->module)
		g_string_append_printf(text, ", most of all in %s", flaw->module);
	g_string_append_printf(text, ", %sbecause %s", flaw->has_other_causes ? "mainly " : "",
			       flaw->why.cause);
	page_item(page, flaw_ink(flaw), flaw_labels[kind], "%s", text->str);
	if (flaw->why.remedy)
		page_item(page, INK_PLAIN, "", "Remedy: %s", flaw->why.remedy);
}

static void exactness_print(const struct page *page, const struct report *report)
{
	const struct event_summary *event = summary_event(&report->scan->summary, report->event);
	const char *remedy = report->trust.exact_remedy;
	double share = report->trust.exact_share;

	if (!report->all.samples)
		return;
	if (share > 0)
		page_item(page, INK_PLAIN, "Exact", "%s of the addresses",
			  figure_share(share).text);
	else if (!event_is_time(event))
		page_item(page, INK_PLAIN, "Exact",
			  "none: a sample may land some instructions after its cause%s%s",
			  remedy ? "; " : "", remedy ?: "");
	else
		page_item(page, INK_PLAIN, "Exact",
			  "none: a timer's sample lands after the instruction that took the time");
}

void trust_items_print(const struct page *page, const struct report *report)
{
	flaw_print(page, report, FLAW_LOST);
	flaw_print(page, report, FLAW_THROTTLED);
	flaw_print(page, report, FLAW_UNRESOLVED);
	if (report->has_stacks)
		flaw_print(page, report, FLAW_CUT);
	else if (report->all.samples)
		page_item(page, INK_PLAIN, "Stacks",
			  "not recorded; 'blip record -g' gives totals and callers");
	exactness_print(page, report);
	caveats_print(page, &report->trust);
}

void trust_print(const struct page *page, const struct report *report)
{
	page_print(page, INK_BOLD, "How far this can be trusted");
	fputc('\n', page->out);
	trust_items_print(page, report);
}
