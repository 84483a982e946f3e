// SPDX-License-Identifier: GPL-2.0-only
/* `blip info` as text. */
#include "output/text/human.h"
#include "output/text/summary.h"
#include "output/writers.h"

#define MAX_LISTED 20

static void start_print(const struct printer *out, const struct record_setup *setup)
{
	g_autoptr(GDateTime) start =
		g_date_time_new_from_unix_local((s64)(setup->start_unix_ns / NS_PER_S));
	g_autofree char *text = g_date_time_format(start, "%F %T %z");

	if (setup->start_unix_ns)
		print_item(out, STYLE_BOLD, "Started", "%s", text);
}

static void rest_print(const struct printer *out, u64 count)
{
	if (count > MAX_LISTED)
		print_item(out, STYLE_BOLD, "", "and %s more; see --format json",
			   human_count(count - MAX_LISTED).text);
}

static void marks_print(const struct printer *out, const struct capture_events *capture_events)
{
	for (u32 i = 0; i < MIN(capture_events->marks->len, MAX_LISTED); i++) {
		const struct mark *mark = &g_array_index(capture_events->marks, struct mark, i);

		print_item(out, STYLE_BOLD, i ? "" : "Marks", "%s%s%s",
			   human_moment(mark->time_ns).text, *mark->name ? ": " : "", mark->name);
	}
	rest_print(out, capture_events->mark_count);
}

static void pauses_print(const struct printer *out, const struct capture_events *capture_events)
{
	for (u32 i = 0; i < MIN(capture_events->pauses->len, MAX_LISTED); i++) {
		const struct pause_span *pause =
			&g_array_index(capture_events->pauses, struct pause_span, i);
		const char *label = i ? "" : "Paused";

		if (pause->pid)
			print_item(out, STYLE_BOLD, label, "%s: process %u",
				   human_span(pause->from_ns, pause->until_ns).text, pause->pid);
		else
			print_item(out, STYLE_BOLD, label, "%s: the whole recording",
				   human_span(pause->from_ns, pause->until_ns).text);
	}
	rest_print(out, capture_events->pause_count);
}

static void losses_print(const struct printer *out, const struct capture_events *capture_events)
{
	for (u32 i = 0; i < MIN(capture_events->losses->len, MAX_LISTED); i++) {
		const struct loss_span *loss =
			&g_array_index(capture_events->losses, struct loss_span, i);

		print_item(out, STYLE_BOLD, i ? "" : "Losses", "%s: %s %s because %s",
			   human_span(loss->from_ns, loss->until_ns).text,
			   human_plural(loss->samples, "sample").text,
			   loss_is_throttle(loss->cause) ? "throttled" : "lost",
			   loss_text(loss->cause)->cause);
	}
	rest_print(out, capture_events->losses->len);
}

static void capture_print(const struct printer *out, const struct capture_summary *capture)
{
	const struct record_machine *machine = &capture->machine;
	g_autofree char *description = machine_describe(machine);

	print_item(out, STYLE_BOLD, "Capture", "%s, %s, %s", capture->path,
		   human_size(capture->state.file_size).text,
		   capture_is_complete(capture) ? "complete" : "incomplete");
	print_item(out, STYLE_BOLD, "Target", "%s", capture->setup.target);
	if (*capture->setup.command_line)
		print_item(out, STYLE_BOLD, "Command", "%s", capture->setup.command_line);
	print_item(out, STYLE_BOLD, "Machine", "%s%s%s", machine->host_name,
		   *machine->host_name ? ": " : "", description);
	print_item(out, STYLE_BOLD, "Source", "%s, with %s; blip %s", capture->setup.source,
		   human_stacks(&capture->setup).text, machine->blip_version);
	start_print(out, &capture->setup);
	print_item(out, STYLE_BOLD, "Duration", "%s",
		   human_time(capture_duration_ns(capture)).text);
	if (capture->capture_events.runs)
		print_item(out, STYLE_BOLD, "Runs", "%s",
			   human_count(capture->capture_events.runs).text);
	print_item(out, STYLE_BOLD, "Ended", "%s", end_reason_names(capture->end.reason)->text);
	print_item(out, STYLE_BOLD, "Samples", "%s stored, %s lost, %s throttled",
		   human_count(capture->samples).text, human_count(capture->lost).text,
		   human_count(capture->throttled).text);
	if (capture->pruned_stacks)
		print_item(out, STYLE_BOLD, "Stacks", "%s left for the reader to unwind",
			   human_count(capture->pruned_stacks).text);
	if (capture->switches.cpu_count)
		print_item(out, STYLE_BOLD, "Switches", "recorded, %s lost",
			   human_count(capture->capture_events.lost_switches).text);
	losses_print(out, &capture->capture_events);
	marks_print(out, &capture->capture_events);
	pauses_print(out, &capture->capture_events);
}

static void event_print(const struct printer *out, const struct event_summary *event)
{
	g_autofree char *description = event_describe(event);
	g_autoptr(GString) text = g_string_new(NULL);

	g_string_printf(text, "%s for %s", human_plural(event->read.samples, "sample").text,
			human_weight(event, event->read.weight).text);
	if (event->not_sampled.weight)
		g_string_append_printf(text, "; %s more were not sampled",
				       human_weight(event, event->not_sampled.weight).text);
	else if (event->totals.count && !(event->record.flags & EVENT_TOTAL_IS_INFERRED))
		g_string_append_printf(text, " of %s counted",
				       human_weight(event, event->totals.count).text);
	if (event->exact_samples)
		g_string_append_printf(
			text, ", %s exact",
			human_share(share_of(event->exact_samples, event->read.samples)).text);
	if (event->totals.idle)
		g_string_append_printf(text, "; %s more were idle",
				       human_count(event->totals.idle).text);
	print_item(out, STYLE_BOLD, "Event", "%s: %s", description, text->str);
}

static void merged_print(const struct printer *out, const struct summary *summary)
{
	struct summary_totals totals = summary_totals(summary);

	print_item(out, STYLE_BOLD, "Together", "%s over %s: %s stored, %s lost, %s throttled",
		   human_plural(summary->captures->len, "capture").text,
		   human_time(totals.duration_ns).text, human_plural(totals.samples, "sample").text,
		   human_count(totals.lost).text, human_count(totals.throttled).text);
}

void info_write_text(const struct printer *out, const struct dataset *data)
{
	const struct summary *summary = &data->summary;
	bool is_merged = summary->captures->len > 1;
	struct trust trust;

	pointers_for_each(struct capture_summary, capture, summary->captures) {
		capture_print(out, capture);
		if (is_merged)
			fputc('\n', out->file);
	}
	if (is_merged)
		merged_print(out, summary);
	array_for_each(struct event_summary, event, summary->events)
		event_print(out, event);
	trust_init(&trust, data, 0, NEED_SAMPLES | NEED_WAITS);
	caveats_print(out, &trust);
	trust_deinit(&trust);
}
