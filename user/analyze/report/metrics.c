// SPDX-License-Identifier: GPL-2.0-only
#include <math.h>

#include "analyze/report/metrics.h"
#include "analyze/trust/trust.h"
#include "preset/formula.h"

#define SIGMAS 1.96
/* The same bound as FEW_SAMPLES puts on a count. */
#define MAX_RELATIVE_MARGIN 0.4
/* A percentage with at most this margin is shown, however near 0 it is. */
#define MAX_PERCENT_MARGIN 1.0
#define MAX_FILTERED_SHARE 0.05

/* A formula whose names have been looked up among the dataset's events. */
struct bound_formula {
	struct formula *formula;
	u32 *events; /* for each of its names */
	const double *scales;
};

static void bound_free(void *data)
{
	struct bound_formula *bound = data;

	g_clear_pointer(&bound->formula, formula_free);
	g_free(bound->events);
	g_free(bound);
}

/* Whether @capture measures @wanted. A capture with only some of its events would skew it. */
static bool capture_measures(const struct capture_summary *capture,
			     const struct record_metric *wanted)
{
	array_for_each(const struct record_metric, metric, capture->metrics)
		if (g_str_equal(metric->formula, wanted->formula) && !*metric->obstacle)
			return true;
	return false;
}

/* event_bind() and metric_bind() return the obstacle, or NULL. */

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

static char *metric_bind(struct bound_formula *bound, const struct dataset *data,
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
	bound->formula = formula_parse(record->formula, NULL, &error);
	if (!bound->formula)
		return g_strdup(error->message);
	bound->events = g_new(u32, bound->formula->names->len);
	for (u32 i = 0; i < bound->formula->names->len && !obstacle; i++)
		obstacle = event_bind(data, bound->formula->names->pdata[i], &bound->events[i]);
	return obstacle;
}

/*
 * The factor that scales an event's weights to its counter's exact total. Each event misses its own
 * fraction, through late interrupts, throttling or lost samples, which would skew a ratio. The
 * factor is 1 if many samples were filtered out, since their periods are unknown.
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
	metrics->formulas = g_ptr_array_new_with_free_func(bound_free);
	metrics->storage = g_string_chunk_new(KIB);
	for (u32 i = 0; i < data->summary.events->len; i++)
		metrics->scales[i] = event_scale(data, summary_event(&data->summary, i));
	array_for_each(struct record_metric, record, metrics->records) {
		struct bound_formula *bound = g_new0(struct bound_formula, 1);
		g_autofree char *obstacle = metric_bind(bound, data, record);

		record->obstacle =
			obstacle ? g_string_chunk_insert(metrics->storage, obstacle) : NULL;
		bound->scales = metrics->scales;
		g_ptr_array_add(metrics->formulas, bound);
	}
	return metrics;
}

void metrics_free(struct metrics *metrics)
{
	g_array_unref(metrics->records);
	g_ptr_array_unref(metrics->formulas);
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

/* Evaluates the formula, with the weight of event @shifted raised by @shift. */
static double bound_evaluate(const struct bound_formula *bound, const struct tally *tallies,
			     u32 shifted, double shift)
{
	double values[FORMULA_MAX_LENGTH / 2 + 1];

	for (u32 i = 0; i < bound->formula->names->len; i++) {
		u32 event = bound->events[i];

		values[i] = ((double)tallies[event].weight + (event == shifted ? shift : 0)) *
			    bound->scales[event];
	}
	return formula_evaluate(bound->formula, values);
}

static bool bound_uses(const struct bound_formula *bound, u32 event)
{
	for (u32 i = 0; i < bound->formula->names->len; i++)
		if (bound->events[i] == event)
			return true;
	return false;
}

/* How far one deviation of @event moves the result. Tries both ways, since max() can hide one. */
static double bound_sensitivity(const struct bound_formula *bound, const struct tally *tallies,
				u32 event, double deviation, double value)
{
	double up = bound_evaluate(bound, tallies, event, deviation);
	double down = bound_evaluate(bound, tallies, event,
				     -MIN(deviation, (double)tallies[event].weight));

	return isnan(down) ? INFINITY : MAX(fabs(up - value), fabs(down - value));
}

struct metric_value metrics_measure(const struct metrics *metrics, u32 index,
				    const struct tally *tallies)
{
	const struct summary *summary = &metrics->data->summary;
	const struct bound_formula *bound = metrics->formulas->pdata[index];
	bool is_percent = metrics_record(metrics, index)->flags & METRIC_IS_PERCENT;
	bool has_enough = !bound->formula->names->len;
	struct tally all[SUMMARY_MAX_EVENTS];
	struct metric_value result = {};

	for (u32 i = 0; !tallies && i < summary->events->len; i++)
		all[i] = metrics->data->stats[i].all;
	tallies = tallies ?: all;
	result.value = bound_evaluate(bound, tallies, 0, 0);
	for (u32 event = 0; event < summary->events->len; event++) {
		double deviation = weight_deviation(summary_event(summary, event), tallies[event]);

		if (!bound_uses(bound, event))
			continue;
		has_enough |= tallies[event].samples >= FEW_SAMPLES;
		result.margin =
			hypot(result.margin, SIGMAS * bound_sensitivity(bound, tallies, event,
									deviation, result.value));
	}
	result.is_withheld = !has_enough || !isfinite(result.value) ||
			     !(result.margin <= MAX(MAX_RELATIVE_MARGIN * fabs(result.value),
						    is_percent ? MAX_PERCENT_MARGIN : 0));
	return result;
}
