// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "analyze/summary.h"
#include "base/error.h"
#include "base/text.h"

static void capture_summary_free(void *data)
{
	struct capture_summary *capture = data;

	g_ptr_array_unref(capture->notes);
	g_array_unref(capture->metrics);
	g_array_unref(capture->calls);
	g_array_unref(capture->advice);
	capture_events_deinit(&capture->capture_events);
	g_free(capture);
}

void summary_init(struct summary *summary)
{
	*summary = (struct summary){
		.events = g_array_new(FALSE, FALSE, sizeof(struct event_summary)),
		.captures = g_ptr_array_new_with_free_func(capture_summary_free),
		.storage = g_string_chunk_new(KIB),
	};
}

void summary_deinit(struct summary *summary)
{
	g_array_unref(summary->events);
	g_ptr_array_unref(summary->captures);
	g_string_chunk_free(summary->storage);
}

static const char *text_keep(struct summary *summary, const char *text)
{
	return g_string_chunk_insert_const(summary->storage, text ?: "");
}

static void lists_keep(struct summary *summary, struct capture_summary *capture,
		       const struct capture_facts *facts)
{
	capture->notes = g_ptr_array_new();
	array_for_each(struct record_note, note, facts->notes)
		g_ptr_array_add(capture->notes, (void *)text_keep(summary, note->text));
	capture->advice = g_array_copy(facts->advice);
	array_for_each(struct record_advice, advice, capture->advice)
		advice->text = text_keep(summary, advice->text);
	capture->metrics = g_array_copy(facts->metrics);
	array_for_each(struct record_metric, metric, capture->metrics) {
		metric->name = text_keep(summary, metric->name);
		metric->formula = text_keep(summary, metric->formula);
		metric->obstacle = text_keep(summary, metric->obstacle);
	}
	capture->calls = g_array_copy(facts->calls);
	array_for_each(struct record_calls, calls, capture->calls) {
		calls->function = text_keep(summary, calls->function);
		calls->path = text_keep(summary, calls->path);
	}
}

static struct capture_summary *capture_summary_new(struct summary *summary, const char *path,
						   const struct capture_reader *reader)
{
	const struct capture_facts *facts = capture_facts(reader);
	struct capture_summary *capture = g_new0(struct capture_summary, 1);
	const char **texts[] = {
		&capture->path,
		&capture->machine.host_name,
		&capture->machine.kernel_release,
		&capture->machine.cpu_model,
		&capture->machine.blip_version,
		&capture->setup.source,
		&capture->setup.command_line,
		&capture->setup.target,
		&capture->analysis.name,
		&capture->analysis.view,
	};

	capture->path = path;
	capture->unwritten_ns = UINT64_MAX;
	capture->machine = facts->machine;
	capture->setup = facts->setup;
	capture->switches = facts->switches;
	capture->analysis = facts->analysis;
	capture->steal = facts->steal;
	capture->usage = facts->usage;
	capture->end = facts->end;
	capture->state = *capture_state(reader);
	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
		*texts[i] = text_keep(summary, *texts[i]);
	lists_keep(summary, capture, facts);
	capture_events_init(&capture->capture_events,
			    facts->setup.start_ns ?: capture->state.first_ns);
	return capture;
}

/* Finds or adds the event. Skips those @taken already, so one capture's events stay apart. */
static u32 event_intern(struct summary *summary, const struct record_event *record,
			const bool *taken)
{
	struct event_summary event = { .record = *record };
	g_autofree char *numbered = NULL;
	u32 namesakes = 0;

	event.record.name = text_keep(summary, record->name);
	for (u32 i = 0; i < summary->events->len; i++) {
		const struct event_summary *known = summary_event(summary, i);

		if (g_ascii_strcasecmp(known->record.name, event.record.name))
			continue;
		if (!taken[i] && event_is_time(known) == event_is_time(&event))
			return i;
		namesakes++;
	}
	numbered = g_strdup_printf("%s#%u", event.record.name, namesakes + 1);
	event.name = namesakes ? text_keep(summary, numbered) : event.record.name;
	return g_array_append_val(summary->events, event)->len - 1;
}

static void totals_add(struct record_totals *sum, const struct record_totals *more)
{
	sum->fired += more->fired;
	sum->stored += more->stored;
	sum->lost += more->lost;
	sum->filtered += more->filtered;
	sum->idle += more->idle;
	sum->count += more->count;
	sum->enabled_ns += more->enabled_ns;
	sum->running_ns += more->running_ns;
}

bool summary_add(struct summary *summary, const char *path, const struct capture_reader *reader,
		 GError **error)
{
	const struct capture_facts *facts = capture_facts(reader);
	struct capture_summary *capture = capture_summary_new(summary, path, reader);
	u32 count = MIN(facts->events->len, SAMPLE_MAX_EVENTS);
	bool taken[SUMMARY_MAX_EVENTS] = {};

	g_ptr_array_add(summary->captures, capture);
	for (u32 i = 0; i < count; i++) {
		u32 index = event_intern(
			summary, &g_array_index(facts->events, struct record_event, i), taken);

		if (index >= SUMMARY_MAX_EVENTS)
			return fail(
				error,
				"cannot merge %s: the captures have more than %d different events; read fewer at once",
				path, SUMMARY_MAX_EVENTS);
		taken[index] = true;
		capture->events[i] = (u8)index;
	}
	array_for_each(struct record_totals, totals, facts->totals)
		if (totals->event < count)
			totals_add(&summary_event(summary, capture->events[totals->event])->totals,
				   totals);
	return true;
}

void capture_summary_finish(struct capture_summary *capture, const struct capture_reader *reader,
			    bool is_whole)
{
	u64 counted = 0;

	capture->state = *capture_state(reader);
	capture_events_finish(&capture->capture_events, capture->state.last_ns);
	for (enum loss_cause cause = 0; cause < LOSS_CAUSE_COUNT; cause++)
		*(loss_is_throttle(cause) ? &capture->throttled : &capture->lost) +=
			capture->capture_events.missing[cause];

	/* The totals also count a loss at the very end, which no record could report. */
	array_for_each(struct record_totals, totals, capture_facts(reader)->totals)
		counted += totals->lost;
	if (is_whole && !capture->state.wrapped)
		capture->lost = MAX(capture->lost, counted);
}

static u64 first_unix_ns(const struct capture_summary *capture)
{
	return capture->setup.start_unix_ns + capture_elapsed_ns(capture, capture->state.first_ns);
}

static int start_compare(const void *a, const void *b)
{
	return COMPARE(first_unix_ns(*(struct capture_summary *const *)a),
		       first_unix_ns(*(struct capture_summary *const *)b));
}

static u64 summary_duration_ns(const struct summary *summary)
{
	g_autoptr(GPtrArray) by_start = g_ptr_array_new();
	u64 duration_ns = 0, covered_ns = 0;

	g_ptr_array_extend(by_start, summary->captures, NULL, NULL);
	g_ptr_array_sort(by_start, start_compare);
	pointers_for_each(struct capture_summary, capture, by_start) {
		u64 from_ns = MAX(first_unix_ns(capture), covered_ns);

		covered_ns = MAX(first_unix_ns(capture) + capture_duration_ns(capture), from_ns);
		duration_ns += covered_ns - from_ns;
	}
	return duration_ns;
}

struct summary_totals summary_totals(const struct summary *summary)
{
	struct summary_totals totals = {
		.duration_ns = summary_duration_ns(summary),
		.complete = true,
	};

	pointers_for_each(struct capture_summary, capture, summary->captures) {
		totals.samples += capture->samples;
		totals.lost += capture->lost;
		totals.throttled += capture->throttled;
		totals.file_size += capture->state.file_size;
		totals.runs += capture->capture_events.runs;
		totals.complete &= capture_is_complete(capture);
	}
	return totals;
}

u64 summary_start_unix_ns(const struct summary *summary)
{
	u64 start_ns = 0;

	pointers_for_each(struct capture_summary, capture, summary->captures)
		if (capture->setup.start_unix_ns &&
		    (!start_ns || capture->setup.start_unix_ns < start_ns))
			start_ns = capture->setup.start_unix_ns;
	return start_ns;
}

const char *summary_source(const struct summary *summary)
{
	const char *source = summary_capture(summary, 0)->setup.source;

	pointers_for_each(struct capture_summary, capture, summary->captures)
		if (strcmp(capture->setup.source, source) != 0)
			return "mixed";
	return source;
}

GArray *summary_metrics(const struct summary *summary)
{
	pointers_for_each(struct capture_summary, capture, summary->captures)
		if (capture->metrics->len)
			return capture->metrics;
	return summary_capture(summary, 0)->metrics;
}

double event_time_ns(const struct event_summary *event, u64 weight)
{
	if (event_is_time(event))
		return (double)weight;
	if (!(event->record.flags & EVENT_TELLS_TIME) || !event->totals.count)
		return -1;
	return (double)weight * share_of(event->totals.running_ns, event->totals.count);
}

u64 event_running_ns(const struct event_summary *event, u64 weight)
{
	if (event_is_time(event))
		return weight;
	if (event->record.frequency_hz)
		return NS_PER_S / event->record.frequency_hz;
	return (u64)((double)weight * share_of(event->totals.running_ns, event->totals.count));
}

bool summary_check_switches(const struct summary *summary, GError **error)
{
	pointers_for_each(struct capture_summary, capture, summary->captures)
		if (!capture->switches.cpu_count)
			return fail(error,
				    "%s has no context switches; record with --analysis waits, "
				    "--analysis concurrency or --context-switches",
				    capture->path);
	return true;
}

/* The index of the event named @typed but for modifiers; -1 if there is none, or several. */
static int event_find_by_stem(const struct summary *summary, const char *typed)
{
	g_autofree char *stem = g_strstrip(g_strdup(typed));
	size_t length = strlen(stem);
	int found = -1;

	for (u32 i = 0; i < summary->events->len; i++) {
		const char *name = summary_event(summary, i)->name;

		if (g_ascii_strncasecmp(name, stem, length) ||
		    (name[length] && name[length] != ':'))
			continue;
		if (found >= 0)
			return -1;
		found = (int)i;
	}
	return found;
}

int summary_find_event(const struct summary *summary, const char *typed, GError **error)
{
	g_autofree const char **names = g_new0(const char *, summary->events->len + 1);
	int found = event_find_by_stem(summary, typed);

	if (found >= 0)
		return found;
	for (u32 i = 0; i < summary->events->len; i++)
		names[i] = summary_event(summary, i)->name;
	return text_choose(typed, names, "event", error);
}
