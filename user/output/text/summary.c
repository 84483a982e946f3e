// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "base/text.h"
#include "output/text/human.h"
#include "output/text/summary.h"

/* A command line can be pages long; 'blip info' has all of it. */
#define MAX_TARGET_WIDTH 130
#define NOTABLE_SHARE 0.01
#define GRAVE_SHARE 0.1
#define MAX_LOSS_TIMES 3

static void target_print(const struct printer *out, const struct summary *summary)
{
	const char *target = summary_capture(summary, 0)->setup.target;
	g_autofree char *printable = text_printable(target);
	g_autofree char *shortened = printer_shorten(out, printable, MAX_TARGET_WIDTH);
	bool has_others = false;

	pointers_for_each(struct capture_summary, capture, summary->captures)
		has_others |= strcmp(capture->setup.target, target) != 0;
	print_item(out, STYLE_BOLD, "Target", "%s%s", shortened, has_others ? ", and others" : "");
}

static void duration_print(const struct printer *out, const struct summary *summary)
{
	const struct capture_summary *first = summary_capture(summary, 0);
	struct human_text duration = human_time(summary_totals(summary).duration_ns);
	g_autofree char *host = host_describe(first->machine.host_name);

	if (summary->captures->len > 1)
		print_item(out, STYLE_BOLD, "Recorded", "%s in %s, source %s", duration.text,
			   human_plural(summary->captures->len, "capture").text,
			   summary_source(summary));
	else
		print_item(out, STYLE_BOLD, "Recorded", "%s%s, source %s, %s", duration.text, host,
			   first->setup.source, human_stacks(&first->setup).text);
}

static void lists_append(GString *text, const char *what, const char *how, const GPtrArray *lists)
{
	for (u32 i = 0; lists && i < lists->len; i++)
		if (i)
			g_string_append_printf(text, ",%s", (char *)lists->pdata[i]);
		else
			g_string_append_printf(text, "; %s %s%s", what, how,
					       (char *)lists->pdata[i]);
}

static void names_append(GString *text, const char *what, const struct name_filter *filter)
{
	lists_append(text, what, "", filter->include);
	lists_append(text, what, "other than ", filter->exclude);
}

static void cpus_append(GString *text, const struct cpu_list *cpus)
{
	const char *separator = "; CPUs ";

	for (u32 cpu = 0; cpu < CPU_LIMIT; cpu++) {
		bool follows = cpu && cpu_list_has(cpus, cpu - 1);

		if (!cpu_list_has(cpus, cpu) || (follows && cpu_list_has(cpus, cpu + 1)))
			continue;
		g_string_append_printf(text, "%s%u", follows ? "-" : separator, cpu);
		separator = ",";
	}
}

static void filter_print(const struct printer *out, const struct filter *filter)
{
	g_autoptr(GString) text = g_string_new(NULL);

	if (filter_has_time(filter))
		g_string_printf(text, "; %s to %s", human_moment(filter->from_ns).text,
				filter->until_ns == UINT64_MAX ?
					"the end" :
					human_moment(filter->until_ns).text);
	names_append(text, "processes", &filter->processes);
	names_append(text, "threads", &filter->threads);
	names_append(text, "tasks", &filter->tasks);
	names_append(text, "modules", &filter->modules);
	cpus_append(text, &filter->cpus);
	if (text->len)
		print_item(out, STYLE_BOLD, "Only", "%s", text->str + strlen("; "));
}

void recording_print(const struct printer *out, const struct dataset *data)
{
	target_print(out, &data->summary);
	duration_print(out, &data->summary);
	filter_print(out, data->options.filter);
}

static const char *const flaw_labels[] = {
	[FLAW_LOST] = "Lost",	   [FLAW_THROTTLED] = "Throttled", [FLAW_UNRESOLVED] = "Unresolved",
	[FLAW_CUT] = "Cut stacks", [FLAW_LANGUAGE] = "Language",
};

static const struct {
	const char *label;
	enum style style;
} caveat_looks[] = {
	[CAVEAT_INCOMPLETE] = { "Incomplete", STYLE_RED },
	[CAVEAT_DAMAGED] = { "Damaged", STYLE_RED },
	[CAVEAT_STOPPED] = { "Stopped", STYLE_YELLOW },
	[CAVEAT_WRAPPED] = { "Wrapped", STYLE_PLAIN },
	[CAVEAT_GAP] = { "Gap", STYLE_YELLOW },
	[CAVEAT_ESTIMATE] = { "Estimate", STYLE_YELLOW },
	[CAVEAT_SHORTFALL] = { "Shortfall", STYLE_YELLOW },
	[CAVEAT_GUEST] = { "KVM guest", STYLE_PLAIN },
	[CAVEAT_NO_STACKS] = { "No stack", STYLE_PLAIN },
	[CAVEAT_BLIND_SPOT] = { "Blind spot", STYLE_PLAIN },
	[CAVEAT_SWITCHES] = { "Waits", STYLE_YELLOW },
	[CAVEAT_NOTE] = { "Note", STYLE_YELLOW },
};

void caveats_print(const struct printer *out, const struct trust *trust)
{
	array_for_each(struct caveat, caveat, trust->caveats)
		print_item(out, caveat_looks[caveat->kind].style, caveat_looks[caveat->kind].label,
			   "%s", caveat->text);
}

/* Appends when samples went missing: each span if there are few, or else one span for all. */
static void loss_times_append(GString *text, const struct summary *summary, bool is_throttle)
{
	g_autoptr(GString) times = g_string_new(NULL);
	u64 from_ns = UINT64_MAX, until_ns = 0, count = 0;

	pointers_for_each(struct capture_summary, capture, summary->captures) {
		array_for_each(struct loss_span, loss, capture->capture_events.losses) {
			if (loss_is_throttle(loss->cause) != is_throttle)
				continue;
			from_ns = MIN(from_ns, loss->from_ns);
			until_ns = MAX(until_ns, loss->until_ns);
			if (count++ < MAX_LOSS_TIMES)
				g_string_append_printf(
					times, "%s from %s", count > 1 ? " and" : "",
					human_span(loss->from_ns, loss->until_ns).text);
		}
	}
	if (count <= MAX_LOSS_TIMES)
		g_string_append(text, times->str);
	else
		g_string_append_printf(text, " in %s from %s ('blip info' lists them)",
				       human_plural(count, "burst").text,
				       human_span(from_ns, until_ns).text);
}

static enum style flaw_style(const struct flaw *flaw)
{
	if (flaw->share >= GRAVE_SHARE)
		return STYLE_RED;
	return flaw->share >= NOTABLE_SHARE ? STYLE_YELLOW : STYLE_PLAIN;
}

static void flaw_print(const struct printer *out, const struct summary *summary,
		       const struct trust *trust, enum flaw_kind kind)
{
	const struct flaw *flaw = &trust->flaws[kind];
	g_autoptr(GString) text = g_string_new(NULL);

	if (!flaw->samples) {
		print_item(out, STYLE_PLAIN, flaw_labels[kind], "none");
		return;
	}
	g_string_printf(text, "%s (%s)", human_share(flaw->share).text,
			human_plural(flaw->samples, "sample").text);
	if (flaw->language)
		g_string_append_printf(text, " lack %s frames", flaw->language);
	if (kind == FLAW_LOST || kind == FLAW_THROTTLED)
		loss_times_append(text, summary, kind == FLAW_THROTTLED);
	if (flaw->module)
		g_string_append_printf(text, ", most of all in %s", flaw->module);
	g_string_append_printf(text, ", %sbecause %s", flaw->has_other_causes ? "mainly " : "",
			       flaw->why.cause);
	print_item(out, flaw_style(flaw), flaw_labels[kind], "%s", text->str);
	if (flaw->why.remedy)
		print_item(out, STYLE_PLAIN, "", "Remedy: %s", flaw->why.remedy);
}

static void exactness_print(const struct printer *out, const struct event_summary *event,
			    const struct trust *trust)
{
	const char *remedy = trust->exact_remedy;

	if (trust->exact_share > 0)
		print_item(out, STYLE_PLAIN, "Exact", "%s of the addresses",
			   human_share(trust->exact_share).text);
	else if (!event_is_time(event))
		print_item(out, STYLE_PLAIN, "Exact",
			   "none: a sample may land some instructions after its cause%s%s",
			   remedy ? "; " : "", remedy ?: "");
	else
		print_item(out, STYLE_PLAIN, "Exact",
			   "none: a timer's sample lands after the instruction that took the time");
}

void trust_items_print(const struct printer *out, const struct dataset *data, u32 event,
		       const struct trust *trust)
{
	bool has_stacks = dataset_has_stacks(data, event);

	for (enum flaw_kind kind = 0; kind < FLAW_COUNT; kind++)
		if (kind == FLAW_LANGUAGE ? trust->flaws[kind].samples :
					    kind != FLAW_CUT || has_stacks)
			flaw_print(out, &data->summary, trust, kind);
	if (data->stats[event].all.samples) {
		if (!has_stacks)
			print_item(out, STYLE_PLAIN, "Stacks",
				   "not recorded; 'blip record -g' gives totals and callers");
		exactness_print(out, summary_event(&data->summary, event), trust);
	}
	caveats_print(out, trust);
}

void trust_print(const struct printer *out, const struct dataset *data, u32 event,
		 const struct trust *trust)
{
	print_heading(out, TRUST_HEADING);
	trust_items_print(out, data, event, trust);
}

void switch_trust_print(const struct printer *out, const struct trust *trust)
{
	if (!trust->caveats->len)
		return;
	print_styled(out, STYLE_BOLD, "\n" TRUST_HEADING);
	fputc('\n', out->file);
	caveats_print(out, trust);
}
