// SPDX-License-Identifier: GPL-2.0-only
#include <math.h>
#include <string.h>

#include "analyze/report/metrics.h"
#include "analyze/trust/trust.h"

#define SIGMAS 1.96
/* The same bound as FEW_SAMPLES puts on a count. */
#define MAX_RELATIVE_MARGIN 0.4
/* A percentage near 0 is worth showing when it is surely near 0. */
#define MAX_PERCENT_MARGIN 1.0
#define MAX_FILTERED_SHARE 0.05

struct gauge {
	struct formula *formula;
	u32 *events; /* for each of its names */
	const double *scales;
};

static void gauge_free(void *data)
{
	struct gauge *gauge = data;

	g_clear_pointer(&gauge->formula, formula_free);
	g_free(gauge->events);
	g_free(gauge);
}

/* Samples of a capture that has only some of a formula's events would skew it. */
static bool capture_measures(const struct capture_summary *capture,
			     const struct record_metric *wanted)
{
	array_for_each(const struct record_metric, metric, capture->metrics)
		if (g_str_equal(metric->formula, wanted->formula) && !*metric->obstacle)
			return true;
	return false;
}

/* These return the obstacle, or NULL. */

static char *event_bind(const struct dataset *data, const char *name, u32 *index)
{
	for (*index = 0; *index < data->summary.events->len; ++*index) {
		const struct event_summary *event = summary_event(&data->summary, *index);

		if (g_ascii_strcasecmp(event->name, name))
			continue;
		/* Without a fixed period, nothing tells how many events no sample stands for. */
		if (!event->read.samples && !event->record.period)
			return g_strdup_printf(
				"%s has no samples: it is rare, or this processor does not count it",
				name);
		return NULL;
	}
	return g_strdup_printf("%s was not sampled", name);
}

static char *gauge_bind(struct gauge *gauge, const struct dataset *data,
			const struct record_metric *record)
{
	g_autoptr(GError) error = NULL;
	char *obstacle = NULL;

	if (*record->obstacle)
		return g_strdup(record->obstacle);
	pointers_for_each(struct capture_summary, capture, data->summary.captures)
		if (!capture_measures(capture, record))
			return g_strdup_printf("%s does not measure it in the same way",
					       capture->path);
	gauge->formula = formula_parse(record->formula, NULL, &error);
	if (!gauge->formula)
		return g_strdup(error->message);
	gauge->events = g_new(u32, gauge->formula->names->len);
	for (u32 i = 0; i < gauge->formula->names->len && !obstacle; i++)
		obstacle = event_bind(data, gauge->formula->names->pdata[i], &gauge->events[i]);
	return obstacle;
}

/*
 * Each event misses a part of its own, through late interrupts, throttling or lost samples, and a
 * ratio would show that. The counter's exact total tells how much, unless it has many events that
 * were filtered out, at periods that nobody knows.
 */
static double event_scale(const struct dataset *data, const struct event_summary *event)
{
	const struct record_totals *totals = &event->totals;
	double coverage = event_coverage(data, event);

	if (coverage <= 0 || totals->stored < FEW_SAMPLES ||
	    share_of(totals->filtered, totals->fired) > MAX_FILTERED_SHARE)
		return 1;
	return share_of(totals->stored + totals->lost, totals->stored) / coverage;
}

struct metrics *metrics_new(const struct dataset *data)
{
	struct metrics *metrics = g_new(struct metrics, 1);

	metrics->data = data;
	metrics->records = g_array_copy(summary_metrics(&data->summary));
	metrics->gauges = g_ptr_array_new_with_free_func(gauge_free);
	metrics->storage = g_string_chunk_new(KIB);
	for (u32 i = 0; i < data->summary.events->len; i++)
		metrics->scales[i] = event_scale(data, summary_event(&data->summary, i));
	array_for_each(struct record_metric, record, metrics->records) {
		struct gauge *gauge = g_new0(struct gauge, 1);
		g_autofree char *obstacle = gauge_bind(gauge, data, record);

		record->obstacle =
			obstacle ? g_string_chunk_insert(metrics->storage, obstacle) : NULL;
		gauge->scales = metrics->scales;
		g_ptr_array_add(metrics->gauges, gauge);
	}
	return metrics;
}

void metrics_free(struct metrics *metrics)
{
	g_array_unref(metrics->records);
	g_ptr_array_unref(metrics->gauges);
	g_string_chunk_free(metrics->storage);
	g_free(metrics);
}

/* Samples arrive by chance, so n of them stand for about n +- sqrt(n + 1) periods. */
static double weight_deviation(const struct event_summary *event, struct tally tally)
{
	struct tally typical = tally.samples ? tally : event->read;
	double period = typical.samples ? share_of(typical.weight, typical.samples) :
					  (double)event->record.period;

	return period * sqrt((double)tally.samples + 1);
}

/* The formula, with the weight of event @shifted raised by @shift. */
static double gauge_read(const struct gauge *gauge, const struct tally *tallies, u32 shifted,
			 double shift)
{
	double values[FORMULA_MAX_LENGTH / 2 + 1];

	for (u32 i = 0; i < gauge->formula->names->len; i++) {
		u32 event = gauge->events[i];

		values[i] = ((double)tallies[event].weight + (event == shifted ? shift : 0)) *
			    gauge->scales[event];
	}
	return formula_evaluate(gauge->formula, values);
}

static bool gauge_uses(const struct gauge *gauge, u32 event)
{
	for (u32 i = 0; i < gauge->formula->names->len; i++)
		if (gauge->events[i] == event)
			return true;
	return false;
}

/* The larger change that one deviation to either side makes, since max() can hide one of them. */
static double gauge_sway(const struct gauge *gauge, const struct tally *tallies, u32 event,
			 double deviation, double value)
{
	double up = gauge_read(gauge, tallies, event, deviation);
	double down =
		gauge_read(gauge, tallies, event, -MIN(deviation, (double)tallies[event].weight));

	return isnan(down) ? INFINITY : MAX(fabs(up - value), fabs(down - value));
}

static struct metric_value gauge_measure(const struct metrics *metrics, u32 index,
					 const struct tally *tallies)
{
	const struct summary *summary = &metrics->data->summary;
	const struct gauge *gauge = metrics->gauges->pdata[index];
	bool is_percent = metrics_record(metrics, index)->flags & METRIC_IS_PERCENT;
	struct metric_value result = { gauge_read(gauge, tallies, 0, 0) };
	bool has_enough = !gauge->formula->names->len;

	for (u32 event = 0; event < summary->events->len; event++) {
		double deviation = weight_deviation(summary_event(summary, event), tallies[event]);

		if (!gauge_uses(gauge, event))
			continue;
		has_enough |= tallies[event].samples >= FEW_SAMPLES;
		result.margin = hypot(result.margin, SIGMAS * gauge_sway(gauge, tallies, event,
									 deviation, result.value));
	}
	result.is_withheld = !has_enough || !isfinite(result.value) ||
			     !(result.margin <= MAX(MAX_RELATIVE_MARGIN * fabs(result.value),
						    is_percent ? MAX_PERCENT_MARGIN : 0));
	return result;
}

struct metric_value metrics_measure(const struct metrics *metrics, u32 index,
				    const struct tally *tallies)
{
	struct tally all[SUMMARY_MAX_EVENTS];

	for (u32 i = 0; !tallies && i < metrics->data->summary.events->len; i++)
		all[i] = metrics->data->stats[i].all;
	return gauge_measure(metrics, index, tallies ?: all);
}
