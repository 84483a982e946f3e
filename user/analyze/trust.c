// SPDX-License-Identifier: GPL-2.0-only
/* Finds what a report lacks and why: its flaws and its caveats. */
#include <math.h>

#include "analyze/shortfall.h"
#include "analyze/switch_caveats.h"

/* A shortfall counts from this share on, if it is also more than a few periods. */
#define SHORTFALL_SHARE 0.05
#define SHORTFALL_PERIODS 20
/* And more than chance takes from samples that come at random. */
#define SHORTFALL_DEVIATIONS 4

const char *const flaw_kind_names[] = {
	[FLAW_LOST] = "lost",
	[FLAW_THROTTLED] = "throttled",
	[FLAW_UNRESOLVED] = "unresolved",
	[FLAW_CUT] = "cut",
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
	enum blind_spot spot;
	const char *text;
} blind_spots[] = {
	{ BLIND_MASKED_INTERRUPTS,
	  "code that runs with interrupts masked is not seen; its time goes to the place that unmasks them" },
	{ BLIND_KERNEL,
	  "time in the kernel was not sampled, for lack of permission; record as root to see it" },
	{ BLIND_KERNEL_NAMES,
	  "the kernel hid the addresses of its functions; record as root, or set kernel.kptr_restrict to 0" },
	{ BLIND_GUESTS,
	  "time in KVM guests was not sampled, as they have the counters then; -e cpu-clock sees it" },
};

static const char *const stop_texts[] = {
	[END_DATA_LIMIT] = "reached its --data-limit; what ran after that is not in it",
	[END_DISK_SPACE] = "was closed before the disk filled up; what ran after that is not in it",
};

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
			missing[cause] += capture->chronicle.missing[cause];
		if (missing[cause] > missing[chief])
			chief = cause;
	}
	flaw->cause_key = loss_text(chief)->key;
	flaw->cause = loss_text(chief)->cause;
	flaw->remedy = loss_text(chief)->remedy;
	flaw->has_other_causes = missing[chief] && missing[chief] < flaw->samples;
}

/* Measures the causes from @first to before @end, and returns the heaviest. */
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

static u32 unnamed_module_find(const struct table *modules, enum unnamed_cause cause)
{
	struct table_slot most = { .key = MODULE_NONE };

	for (size_t i = 0; i < modules->capacity; i++)
		if (modules->slots[i].value > most.value && modules->slots[i].key >> 32 == cause)
			most = modules->slots[i];
	return (u32)most.key;
}

static void unresolved_flaw_find(struct flaw *flaw, const struct scan *scan,
				 const struct event_hits *hits)
{
	u32 chief = flaw_measure(flaw, hits->leaves, UNNAMED_NOT + 1, UNNAMED_COUNT, hits->all);
	u32 module = unnamed_module_find(&hits->unnamed_modules, chief);

	if (!flaw->samples)
		return;
	flaw->cause_key = unnamed_text(chief)->key;
	flaw->cause = unnamed_text(chief)->cause;
	flaw->remedy = unnamed_text(chief)->remedy;
	flaw->module = module_get(&scan->frames, module)->name;
}

static void cut_flaw_find(struct flaw *flaw, const struct event_hits *hits)
{
	u32 chief =
		flaw_measure(flaw, hits->ends, STACK_END_CUT_REQUEST, STACK_END_COUNT, hits->all);

	if (!flaw->samples)
		return;
	flaw->cause_key = stack_end_text(chief)->key;
	flaw->cause = stack_end_text(chief)->cause;
	flaw->remedy = stack_end_text(chief)->remedy;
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

static void capture_caveats_add(struct trust *trust, const struct capture_summary *capture,
				bool has_samples)
{
	const struct capture_state *state = &capture->state;
	g_autofree char *duration = time_format(capture_duration_ns(capture));
	g_autofree char *gap = time_format(capture->chronicle.gap_ns);
	u32 reason = capture->end.reason;

	if (!state->closed)
		trust_add(
			trust, CAVEAT_INCOMPLETE,
			"%s is incomplete: it is still being recorded, or was cut off; it covers %s",
			capture->path, duration);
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
	if (capture->chronicle.gap_ns)
		trust_add(
			trust, CAVEAT_GAP,
			"%s lost mapping records for %s; addresses that they put in doubt have no name",
			capture->path, gap);
	pointers_for_each(char, note, capture->notes)
		trust_add(trust, CAVEAT_NOTE, "%s", note);
	for (size_t i = 0; i < G_N_ELEMENTS(blind_spots); i++)
		if (capture->setup.blind_spots & blind_spots[i].spot &&
		    (has_samples || blind_spots[i].spot == BLIND_KERNEL_NAMES))
			trust_add(trust, CAVEAT_BLIND_SPOT, "%s", blind_spots[i].text);
}

static double event_period(const struct event_summary *event)
{
	return event->read.samples ? share_of(event->read.weight, event->read.samples) :
				     (double)event->record.period;
}

double event_coverage(const struct scan *scan, const struct event_summary *event)
{
	u64 fired = MAX(event->totals.fired, event->read.samples);

	if (!event->totals.count || filter_has_time(scan->options.filter))
		return -1;
	pointers_for_each(struct capture_summary, capture, scan->summary.captures)
		if (!capture_is_complete(capture) || capture->state.wrapped)
			return -1;
	return event_period(event) * (double)fired / (double)event->totals.count;
}

static void not_sampled_caveat_add(struct trust *trust, const struct event_summary *event)
{
	struct tally all = event->read;
	bool has_kernel = event_is_time(event) && !(event->record.flags & EVENT_IN_KERNEL);

	tally_add(&all, event->not_sampled);
	if (tally_share(event->not_sampled, all) >= SHORTFALL_SHARE)
		trust_add(
			trust, CAVEAT_SHORTFALL,
			"%.0f%% of %s is in the row " NOT_SAMPLED_NAME
			": it fell %swhere a thread ended before its next sample; record as root, or set kernel.perf_event_paranoid to 0",
			100 * tally_share(event->not_sampled, all), event->name,
			has_kernel ? "in the kernel, or " : "");
}

static void event_caveats_add(struct trust *trust, const struct scan *scan,
			      const struct event_summary *event)
{
	const struct record_totals *totals = &event->totals;
	double coverage = event_coverage(scan, event);
	double missing = (1 - coverage) * (double)totals->count;

	if (totals_are_multiplexed(totals))
		trust_add(
			trust, CAVEAT_ESTIMATE,
			"%s had a counter for %.0f%% of the time, so its figures are scaled estimates; record fewer events at once",
			event->name, 100 * share_of(totals->running_ns, totals->enabled_ns));
	if (event->not_sampled.weight) {
		not_sampled_caveat_add(trust, event);
	} else if (coverage >= 0 && coverage < 1 - SHORTFALL_SHARE &&
		   missing > MAX(SHORTFALL_PERIODS,
				 SHORTFALL_DEVIATIONS * sqrt((double)event->read.samples)) *
				     event_period(event)) {
		g_autofree char *place =
			shortfall_explain(&scan->summary, event, 1 - coverage, event_period(event));

		trust_add(trust, CAVEAT_SHORTFALL,
			  "samples account for %.0f%% of the exact total of %s; the rest fell %s",
			  100 * coverage, event->name, place);
	}
}

static void hit_caveats_add(struct trust *trust, const struct event_hits *hits)
{
	u64 stackless = hits->ends[STACK_END_NOT_RECORDED].samples;

	if (hits->guest_samples)
		trust_add(
			trust, CAVEAT_GUEST,
			"%.1f%% of the samples are inside a KVM guest; record in the guest to name them",
			100 * trust->guest_share);
	if (stackless && stackless < hits->all.samples)
		trust_add(trust, CAVEAT_NO_STACKS,
			  "%.1f%% of the samples have no stack, and add to no caller's total",
			  100 * share_of(stackless, hits->all.samples));
}

static int caveat_compare(const void *a, const void *b)
{
	return COMPARE(((const struct caveat *)a)->kind, ((const struct caveat *)b)->kind);
}

/* Merged captures often say the same. */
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

/* The usual remedies name options of 'blip record'. */
static void remedies_fit_to_perf(struct trust *trust)
{
	struct flaw *lost = &trust->flaws[FLAW_LOST], *cut = &trust->flaws[FLAW_CUT];

	if (lost->cause_key == loss_text(LOSS_RING_FULL)->key)
		lost->remedy = "give perf a larger -m or a lower -F";
	if (cut->cause_key == stack_end_text(STACK_END_CUT_REQUEST)->key) {
		cut->cause = "they are larger than what perf copied";
		cut->remedy = "give perf --call-graph dwarf,65528, or use 'blip record -g'";
	}
}

void trust_init(struct trust *trust, const struct scan *scan, u32 event)
{
	const struct event_hits *hits = &scan->hits[event];
	const struct summary *summary = &scan->summary;
	bool has_samples = scan->options.content != CONTENT_STINTS;

	*trust = (struct trust){
		.exact_share = share_of(hits->exact_samples, hits->all.samples),
		.guest_share = share_of(hits->guest_samples, hits->all.samples),
		.caveats = g_array_new(FALSE, FALSE, sizeof(struct caveat)),
	};
	loss_flaw_find(&trust->flaws[FLAW_LOST], summary, false);
	loss_flaw_find(&trust->flaws[FLAW_THROTTLED], summary, true);
	unresolved_flaw_find(&trust->flaws[FLAW_UNRESOLVED], scan, hits);
	cut_flaw_find(&trust->flaws[FLAW_CUT], hits);
	if (g_str_equal(summary_source(summary), SOURCE_PERF_DATA))
		remedies_fit_to_perf(trust);

	pointers_for_each(struct capture_summary, capture, summary->captures) {
		capture_caveats_add(trust, capture, has_samples);
		if (scan->options.wall || scan->options.content != CONTENT_SAMPLES)
			switch_caveats_add(trust, capture, !scan->options.bare_stints);
	}
	for (u32 i = 0; has_samples && i < summary->events->len; i++)
		if (scan->event == SCAN_ALL_EVENTS || i == event)
			event_caveats_add(trust, scan, summary_event(summary, i));
	hit_caveats_add(trust, hits);
	caveats_tidy(trust->caveats);
}

void trust_deinit(struct trust *trust)
{
	array_for_each(struct caveat, caveat, trust->caveats)
		g_free(caveat->text);
	g_array_unref(trust->caveats);
}
