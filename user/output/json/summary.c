// SPDX-License-Identifier: GPL-2.0-only
#include <math.h>

#include "analyze/trust/trust.h"
#include "output/json/summary.h"

void summary_json_set(json_t *object, const struct summary *summary)
{
	struct summary_totals totals = summary_totals(summary);

	json_set_text(object, "source", summary_source(summary));
	json_set_count(object, "samples", totals.samples);
	json_set_count(object, "lost", totals.lost);
	json_set_count(object, "throttled", totals.throttled);
	json_set_count(object, "duration_ns", totals.duration_ns);
	json_set_flag(object, "complete", totals.complete);
}

json_t *event_json_add(json_t *array, const struct dataset *data, const struct event_summary *event)
{
	const struct record_totals *totals = &event->totals;
	double coverage = event_coverage(data, event);
	json_t *object = json_add_object(array);

	json_set_text(object, "name", event->name);
	json_set_count(object, "samples", event->read.samples);
	json_set_count(object, "weight", event->read.weight);
	json_set_count(object, "not_sampled_weight", event->not_sampled.weight);
	json_set_text(object, "unit", event_is_time(event) ? "ns" : "events");
	json_set_count(object, "config", event->record.config);
	json_set_count_if(object, "period", event->record.period, event->record.period);
	json_set_count_if(object, "frequency_hz", event->record.frequency_hz,
			  event->record.frequency_hz);
	json_set_flag(object, "user", event->record.flags & EVENT_IN_USER);
	json_set_flag(object, "kernel", event->record.flags & EVENT_IN_KERNEL);
	json_set_flag(object, "precise", event->record.flags & EVENT_IS_PRECISE);
	json_set_count(object, "exact_samples", event->exact_samples);
	json_set_count(object, "fired", totals->fired);
	json_set_count(object, "stored", totals->stored);
	json_set_count(object, "lost", totals->lost);
	json_set_count(object, "filtered", totals->filtered);
	json_set_count(object, "idle", totals->idle);
	json_set_count_if(object, "count", totals->count, totals->count);
	json_set_flag(object, "count_is_inferred", event->record.flags & EVENT_TOTAL_IS_INFERRED);
	json_set_real(object, "coverage", coverage < 0 ? NAN : coverage);
	json_set_count(object, "enabled_ns", totals->enabled_ns);
	json_set_count(object, "running_ns", totals->running_ns);
	json_set_flag(object, "estimated", totals_are_multiplexed(totals));
	return object;
}

void switches_json_set(json_t *object, const struct summary *summary)
{
	u64 min_wait_ns = 0, lost = 0, lost_ns = 0;
	u32 blind_spots = 0;
	bool has_any = false;

	pointers_for_each(struct capture_summary, capture, summary->captures) {
		has_any |= capture->switches.cpu_count > 0;
		blind_spots |= capture->switches.blind_spots;
		min_wait_ns = MAX(min_wait_ns, capture->switches.min_wait_ns);
		lost += capture->capture_events.lost_switches;
		lost_ns += capture->capture_events.lost_switches_ns;
	}
	object = json_set_object_if(object, "switches", has_any);
	if (!object)
		return;
	json_set_count(object, "min_wait_ns", min_wait_ns);
	json_set_flag(object, "wakers", !blind_spots);
	json_set_count(object, "lost", lost);
	json_set_count(object, "lost_ns", lost_ns);
}

void losses_json_set(json_t *object, const struct summary *summary)
{
	json_t *losses = json_set_array(object, "losses");

	for (u32 i = 0; i < summary->captures->len; i++) {
		array_for_each(struct loss_span, span,
			       summary_capture(summary, i)->capture_events.losses) {
			json_t *loss = json_add_object(losses);

			json_set_count(loss, "capture", i);
			json_set_count(loss, "from_ns", span->from_ns);
			json_set_count(loss, "until_ns", span->until_ns);
			json_set_count(loss, "samples", span->samples);
			json_set_text(loss, "kind",
				      loss_is_throttle(span->cause) ? "throttled" : "lost");
			json_set_text(loss, "cause", loss_text(span->cause)->key);
		}
	}
}

static void flaw_set(json_t *object, const struct flaw *flaw)
{
	json_set_count(object, "samples", flaw->samples);
	json_set_real(object, "share", flaw->share);
	json_set_text(object, "cause", flaw->why.key);
	json_set_text(object, "explanation", flaw->why.cause);
	json_set_text(object, "remedy", flaw->why.remedy);
}

void trust_json_set(json_t *parent, const struct trust *trust, const struct summary *summary)
{
	json_t *object = json_set_object(parent, "trust"), *caveats;

	for (enum flaw_kind kind = 0; kind < FLAW_COUNT; kind++) {
		json_t *flaw = json_set_object(object, flaw_kind_names[kind]);

		flaw_set(flaw, &trust->flaws[kind]);
		if (kind == FLAW_UNRESOLVED || kind == FLAW_CUT)
			json_set_text(flaw, "module", trust->flaws[kind].module);
		if (kind == FLAW_LANGUAGE)
			json_set_text(flaw, "language", trust->flaws[kind].language);
	}
	json_set_real(object, "exact_share", trust->exact_share);
	json_set_real(object, "guest_share", trust->guest_share);
	losses_json_set(object, summary);
	caveats = json_set_array(object, "caveats");
	array_for_each(struct caveat, caveat, trust->caveats) {
		json_t *element = json_add_object(caveats);

		json_set_text(element, "kind", caveat_kind_names[caveat->kind]);
		json_set_text(element, "text", caveat->text);
	}
}
