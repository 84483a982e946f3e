// SPDX-License-Identifier: GPL-2.0-only
#include <math.h>

#include "analyze/trust/trust.h"
#include "capture/advice.h"

/* A shortfall counts from this share on, if it is also more than a few periods. */
#define SHORTFALL_SHARE 0.05
#define SHORTFALL_PERIODS 20
/* It must also exceed this many standard deviations of a count of random samples. */
#define SHORTFALL_DEVIATIONS 4

const char *const flaw_kind_names[] = {
	[FLAW_LOST] = "lost", [FLAW_THROTTLED] = "throttled",	   [FLAW_UNRESOLVED] = "unresolved",
	[FLAW_CUT] = "cut",   [FLAW_LANGUAGE] = "language_frames",
};

const char *const caveat_kind_names[] = {
	[CAVEAT_INCOMPLETE] = "incomplete",
	[CAVEAT_DAMAGED] = "damaged",
	[CAVEAT_STOPPED] = "stopped",
	[CAVEAT_WRAPPED] = "wrapped",
	[CAVEAT_GAP] = "gap",
	[CAVEAT_ESTIMATE] = "estimate",
	[CAVEAT_SHORTFALL] = "shortfall",
	[CAVEAT_GUEST] = "guest",
	[CAVEAT_NO_STACKS] = "no_stacks",
	[CAVEAT_BLIND_SPOT] = "blind_spot",
	[CAVEAT_SWITCHES] = "switches",
	[CAVEAT_NOTE] = "note",
};

static const struct {
	enum blind_spot flag;
	const char *text;
	enum advice_topic topic;
} blind_spots[] = {
	{ BLIND_MASKED_INTERRUPTS,
	  "code that runs with interrupts masked is not seen; its time goes to the place that unmasks them" },
	{ BLIND_KERNEL, "time in the kernel was not sampled, for lack of permission",
	  ADVICE_KERNEL },
	{ BLIND_KERNEL_NAMES, "the kernel hid the addresses of its functions",
	  ADVICE_KERNEL_NAMES },
	{ BLIND_GUESTS,
	  "time in KVM guests was not sampled, as they have the counters then; -e cpu-clock sees it" },
};

static const char *const stop_texts[] = {
	[END_DATA_LIMIT] = "reached its --data-limit; what ran after that is not in it",
	[END_DISK_SPACE] = "was closed before the disk filled up; what ran after that is not in it",
};

static const struct capture_summary *most_missing(const struct summary *summary,
						  enum loss_cause cause)
{
	const struct capture_summary *most = summary_capture(summary, 0);

	pointers_for_each(struct capture_summary, capture, summary->captures)
		if (capture->capture_events.missing[cause] > most->capture_events.missing[cause])
			most = capture;
	return most;
}

static void loss_flaw_find(struct flaw *flaw, const struct summary *summary, bool is_throttle)
{
	enum loss_cause chief = is_throttle ? LOSS_KERNEL_THROTTLE : LOSS_RING_FULL;
	struct summary_totals totals = summary_totals(summary);
	u64 missing[LOSS_CAUSE_COUNT] = {};

	flaw->samples = is_throttle ? totals.throttled : totals.lost;
	flaw->share = share_of(flaw->samples, totals.samples + totals.lost + totals.throttled);
	if (!flaw->samples)
		return;
	for (enum loss_cause cause = 0; cause < LOSS_CAUSE_COUNT; cause++) {
		if (loss_is_throttle(cause) != is_throttle)
			continue;
		pointers_for_each(struct capture_summary, capture, summary->captures)
			missing[cause] += capture->capture_events.missing[cause];
		if (missing[cause] > missing[chief])
			chief = cause;
	}
	flaw->why = explain_loss(chief, most_missing(summary, chief));
	flaw->has_other_causes = missing[chief] && missing[chief] < flaw->samples;
}

/* Sums the causes from @first to before @end into @flaw, and returns the heaviest cause. */
static u32 flaw_measure(struct flaw *flaw, const struct tally *causes, u32 first, u32 end,
			struct tally all)
{
	struct tally sum = {};
	u32 chief = first;

	for (u32 cause = first; cause < end; cause++) {
		tally_add(&sum, causes[cause]);
		if (tally_compare(causes[cause], causes[chief]) > 0)
			chief = cause;
	}
	flaw->samples = sum.samples;
	flaw->share = tally_share(sum, all);
	flaw->has_other_causes = causes[chief].samples < sum.samples;
	return chief;
}

/* All generated code without a name is in one module, but each runtime has its own remedy. */
static u64 module_key(const struct location *location)
{
	return (uintptr_t)location->path ^ (u64)location->runtime << 56;
}

/* A location with @cause, from the module that has the most samples with that cause. */
static const struct location *chief_location(const struct dataset *data, const struct table *counts,
					     u32 cause)
{
	const struct location *chief = NULL;
	g_auto(Table) by_path = {};

	for (size_t i = 0; i < counts->capacity; i++) {
		struct table_slot slot = counts->slots[i];
		const struct location *location;
		u64 sum;

		if (!slot.value || slot.key >> 32 != cause)
			continue;
		location = resolver_function(data->resolver, (u32)slot.key);
		sum = table_get(&by_path, module_key(location)) + slot.value;
		table_put(&by_path, module_key(location), sum);
		if (!chief || (COMPARE(sum, table_get(&by_path, module_key(chief))) ?:
				       strcmp(chief->path, location->path)) > 0)
			chief = location;
	}
	return chief;
}

static void unresolved_flaw_find(struct flaw *flaw, const struct dataset *data,
				 const struct event_stats *stats)
{
	u32 chief = flaw_measure(flaw, stats->leaves, UNNAMED_NOT + 1, UNNAMED_COUNT, stats->all);
	struct witness witness = { summary_capture(&data->summary, stats->unnamed_captures[chief]),
				   chief_location(data, &stats->unnamed_locations, chief) };

	if (!witness.location)
		return;
	flaw->why = explain_unnamed(data, chief, witness);
	flaw->module = witness.location->module;
}

static void cut_flaw_find(struct flaw *flaw, const struct dataset *data,
			  const struct event_stats *stats)
{
	u32 chief =
		flaw_measure(flaw, stats->ends, STACK_END_CUT_REQUEST, STACK_END_COUNT, stats->all);
	struct witness witness = { summary_capture(&data->summary, stats->cut_captures[chief]),
				   chief_location(data, &stats->cut_locations, chief) };

	if (!flaw->samples)
		return;
	flaw->why = explain_stack_end(data, chief, witness);
	if (witness.location && (chief == STACK_END_NO_RULE || chief == STACK_END_NO_BINARY ||
				 chief == STACK_END_BAD_FRAME))
		flaw->module = witness.location->module;
}

static void language_flaw_find(struct flaw *flaw, const struct dataset *data,
			       const struct event_stats *stats)
{
	const struct language_gap *gap;

	if (!stats->gaps)
		return;
	gap = resolver_gap(data->resolver, flaw_measure(flaw, (void *)stats->gaps->data, 1,
							stats->gaps->len, stats->all));
	flaw->why = (struct explanation){ gap->key, gap->cause, g_strdup(gap->remedy) };
	flaw->language = gap->language;
}

void trust_add(struct trust *trust, enum caveat_kind kind, const char *format, ...)
{
	struct caveat caveat = { .kind = kind };
	va_list args;

	va_start(args, format);
	caveat.text = g_strdup_vprintf(format, args);
	va_end(args);
	g_array_append_val(trust->caveats, caveat);
}

/* Appends the capture's advice, if it has any, to the caveat that was added last. */
static void advice_add(struct trust *trust, const struct capture_summary *capture,
		       enum advice_topic topic)
{
	struct caveat *last =
		&g_array_index(trust->caveats, struct caveat, trust->caveats->len - 1);
	g_autofree char *text = last->text, *advice = advice_join(capture->advice, TOPICS(topic));

	last->text = g_strjoin("; ", text, advice, NULL);
}

static void capture_caveats_add(struct trust *trust, const struct capture_summary *capture,
				bool has_samples)
{
	const struct capture_state *state = &capture->state;
	g_autofree char *duration = time_format(capture_duration_ns(capture));
	g_autofree char *gap = time_format(capture->capture_events.gap_ns);
	u32 reason = capture->end.reason;

	if (!state->closed)
		trust_add(trust, CAVEAT_INCOMPLETE, "%s is incomplete: it %s; it covers %s",
			  capture->path,
			  state->is_running ? "is still being recorded" : "was cut off", duration);
	else if (reason == END_FAILURE)
		trust_add(trust, CAVEAT_INCOMPLETE,
			  "%s is incomplete: the recording failed after %s", capture->path,
			  duration);
	if (state->damaged_blocks)
		trust_add(trust, CAVEAT_DAMAGED,
			  "%s is damaged: %" PRIu64 " of its blocks, with at least %" PRIu64
			  " samples, could not be read",
			  capture->path, state->damaged_blocks, state->damaged_samples);
	if (reason < G_N_ELEMENTS(stop_texts) && stop_texts[reason])
		trust_add(trust, CAVEAT_STOPPED, "%s %s", capture->path, stop_texts[reason]);
	if (state->wrapped)
		trust_add(trust, CAVEAT_WRAPPED,
			  "%s holds the last %s; --keep-last dropped what came before",
			  capture->path, duration);
	if (capture->capture_events.gap_ns)
		trust_add(
			trust, CAVEAT_GAP,
			"%s lost mapping records for %s; addresses that they put in doubt have no name",
			capture->path, gap);
	pointers_for_each(char, note, capture->notes)
		trust_add(trust, CAVEAT_NOTE, "%s", note);
	for (size_t i = 0; i < G_N_ELEMENTS(blind_spots); i++)
		if (capture->setup.blind_spots & blind_spots[i].flag &&
		    (has_samples || blind_spots[i].flag == BLIND_KERNEL_NAMES)) {
			trust_add(trust, CAVEAT_BLIND_SPOT, "%s", blind_spots[i].text);
			advice_add(trust, capture, blind_spots[i].topic);
		}
}

/* Adds what the scheduling intervals lack. @shows_waits if the view has their kinds and wakers. */
static void switch_caveats_add(struct trust *trust, const struct capture_summary *capture,
			       bool shows_waits)
{
	const struct capture_events *events = &capture->capture_events;
	const struct record_switches *switches = &capture->switches;
	const char *blindness = wake_blindness_text(switches->blind_spots);
	g_autofree char *lost = time_format(events->lost_switches_ns);
	g_autofree char *least = time_format(switches->min_wait_ns);
	bool by_output = events->output_lost_switches;

	if (events->lost_switches || events->lost_switches_ns) {
		trust_add(trust, CAVEAT_SWITCHES,
			  "the %s did not keep up: %" PRIu64
			  " scheduler events were lost, and %s of %s is left out",
			  by_output ? "output" : "collector", events->lost_switches, lost,
			  capture->path);
		advice_add(trust, capture, by_output ? ADVICE_FASTER_OUTPUT : ADVICE_LARGER_RINGS);
	}
	if (blindness) {
		trust_add(
			trust, CAVEAT_SWITCHES,
			"%sa woken thread counts as blocked until it runs: wake-ups were not seen, %s",
			shows_waits ? "wakers are unknown, and " : "", blindness);
		advice_add(trust, capture, ADVICE_WAKEUPS);
	}
	if (shows_waits && switches->blind_spots & SWITCHES_NO_PERMISSION) {
		trust_add(
			trust, CAVEAT_SWITCHES,
			"only waits of more than about 5 ms have a stack and a kind, which are from /proc");
		advice_add(trust, capture, ADVICE_SWITCH_STACKS);
	}
	if (shows_waits && switches->min_wait_ns)
		trust_add(trust, CAVEAT_SWITCHES,
			  "waits below %s count as short, and have no stack or kind", least);
}

static double event_period(const struct event_summary *event)
{
	return event->read.samples ? share_of(event->read.weight, event->read.samples) :
				     (double)event->record.period;
}

double event_coverage(const struct dataset *data, const struct event_summary *event)
{
	u64 fired = MAX(event->totals.fired, event->read.samples);

	if (!event->totals.count || event->record.flags & EVENT_TOTAL_IS_INFERRED ||
	    filter_has_time(data->options.filter))
		return -1;
	pointers_for_each(struct capture_summary, capture, data->summary.captures)
		if (!capture_is_complete(capture) || capture->state.wrapped)
			return -1;
	return event_period(event) * (double)fired / (double)event->totals.count;
}

static void not_sampled_caveat_add(struct trust *trust, const struct summary *summary,
				   const struct event_summary *event)
{
	struct tally all = event->read;
	g_autofree char *where = NULL;
	bool is_stolen;
	double share;

	tally_add(&all, event->not_sampled);
	share = tally_share(event->not_sampled, all);
	if (share < SHORTFALL_SHARE)
		return;
	where = explain_not_sampled(summary, event, share, &is_stolen);
	trust_add(trust, CAVEAT_SHORTFALL,
		  "%.0f%% of %s is in the row " NOT_SAMPLED_NAME ": it fell %s", 100 * share,
		  event->name, where);
	advice_add(trust, summary_capture(summary, 0), is_stolen ? ADVICE_NONE : ADVICE_WHOLE_CPUS);
}

static void event_caveats_add(struct trust *trust, const struct dataset *data,
			      const struct event_summary *event)
{
	const struct record_totals *totals = &event->totals;
	double coverage = event_coverage(data, event);
	double missing = (1 - coverage) * (double)totals->count;

	if (totals_are_multiplexed(totals)) {
		trust_add(
			trust, CAVEAT_ESTIMATE,
			"%s had a counter for %.0f%% of the time, so its figures are scaled estimates",
			event->name, 100 * share_of(totals->running_ns, totals->enabled_ns));
		advice_add(trust, summary_capture(&data->summary, 0), ADVICE_FEWER_EVENTS);
	}
	if (event->not_sampled.weight) {
		not_sampled_caveat_add(trust, &data->summary, event);
	} else if (coverage >= 0 && coverage < 1 - SHORTFALL_SHARE &&
		   missing > MAX(SHORTFALL_PERIODS,
				 SHORTFALL_DEVIATIONS * sqrt((double)event->read.samples)) *
				     event_period(event)) {
		g_autofree char *where =
			explain_shortfall(&data->summary, event, 1 - coverage, event_period(event));

		trust_add(trust, CAVEAT_SHORTFALL,
			  "samples account for %.0f%% of the exact total of %s; the rest fell %s",
			  100 * coverage, event->name, where);
	}
}

static void sample_caveats_add(struct trust *trust, const struct event_stats *stats)
{
	u64 stackless = stats->ends[STACK_END_NOT_RECORDED].samples;

	if (stats->guest_samples)
		trust_add(
			trust, CAVEAT_GUEST,
			"%.1f%% of the samples are inside a KVM guest; record in the guest to name them",
			100 * trust->guest_share);
	if (stackless && stackless < stats->all.samples)
		trust_add(trust, CAVEAT_NO_STACKS,
			  "%.1f%% of the samples have no stack, and add to no caller's total",
			  100 * share_of(stackless, stats->all.samples));
}

static int caveat_compare(const void *a, const void *b)
{
	return COMPARE(((const struct caveat *)a)->kind, ((const struct caveat *)b)->kind);
}

/* Drops repeated caveats, which merged captures often have, and sorts the rest gravest first. */
static void caveats_tidy(GArray *caveats)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
	u32 count = 0;

	array_for_each(struct caveat, caveat, caveats) {
		if (g_hash_table_contains(seen, caveat->text)) {
			g_free(caveat->text);
			continue;
		}
		g_hash_table_add(seen, caveat->text);
		g_array_index(caveats, struct caveat, count++) = *caveat;
	}
	g_array_set_size(caveats, count);
	g_array_sort(caveats, caveat_compare);
}

void trust_init(struct trust *trust, const struct dataset *data, u32 event, u32 needs)
{
	const struct event_stats *stats = &data->stats[event];
	const struct summary *summary = &data->summary;
	bool has_samples = needs & (NEED_SAMPLES | NEED_RUNNING_SAMPLES);

	*trust = (struct trust){
		.exact_share = share_of(stats->exact_samples, stats->all.samples),
		.guest_share = share_of(stats->guest_samples, stats->all.samples),
		.caveats = g_array_new(FALSE, FALSE, sizeof(struct caveat)),
	};
	loss_flaw_find(&trust->flaws[FLAW_LOST], summary, false);
	loss_flaw_find(&trust->flaws[FLAW_THROTTLED], summary, true);
	unresolved_flaw_find(&trust->flaws[FLAW_UNRESOLVED], data, stats);
	cut_flaw_find(&trust->flaws[FLAW_CUT], data, stats);
	language_flaw_find(&trust->flaws[FLAW_LANGUAGE], data, stats);
	if (stats->all.samples && !event_is_time(summary_event(summary, event)))
		trust->exact_remedy =
			advice_join(summary_capture(summary, 0)->advice, TOPICS(ADVICE_PRECISE));

	pointers_for_each(struct capture_summary, capture, summary->captures) {
		capture_caveats_add(trust, capture, has_samples);
		if (data->options.wall || needs & (NEED_WAITS | NEED_THREAD_STATES))
			switch_caveats_add(trust, capture, !(needs & NEED_THREAD_STATES));
	}
	for (u32 i = 0; has_samples && i < summary->events->len; i++)
		if (i == event || (data->event == ALL_EVENTS && needs & NEED_SAMPLES))
			event_caveats_add(trust, data, summary_event(summary, i));
	sample_caveats_add(trust, stats);
	caveats_tidy(trust->caveats);
}

void trust_deinit(struct trust *trust)
{
	if (!trust->caveats)
		return;
	array_for_each(struct caveat, caveat, trust->caveats)
		g_free(caveat->text);
	g_array_unref(trust->caveats);
	for (enum flaw_kind kind = 0; kind < FLAW_COUNT; kind++)
		g_free(trust->flaws[kind].why.remedy);
	g_free(trust->exact_remedy);
}
