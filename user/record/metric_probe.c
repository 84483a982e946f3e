// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "record/metric_probe.h"
#include "record/source/source_table.h"

static void events_choose(struct source_request *request, const struct metric_plan *plan,
			  u32 chosen)
{
	request->events.count = 0;
	for (u32 i = 0; i < plan->events.count; i++)
		if (chosen >> i & 1)
			request->events.events[request->events.count++] = plan->events.events[i];
}

/* The name of the source that takes the events, or NULL. Only @name is asked, unless it is NULL. */
static const char *events_try(const struct source_request *original, u32 chosen, const char *name,
			      GError **error)
{
	struct record_settings settings = *original->settings;
	struct source_request request = *original;
	struct source *source;

	settings.source = name ?: settings.source;
	request.settings = &settings;
	request.notices = NULL;
	events_choose(&request, settings.metrics, chosen);
	source = source_open(&request, error);
	if (!source)
		return NULL;
	name = source->ops->name;
	source_close(source);
	return name;
}

/* Takes CAUSE out of "cannot use source NAME: CAUSE; REMEDY". */
static const char *refusal_cause(const GError *refusal)
{
	const char *colon = strstr(refusal->message, ": ");
	const char *cause = colon ? colon + strlen(": ") : refusal->message;
	g_autofree char *copy = g_strndup(cause, strcspn(cause, ";"));

	return g_intern_string(copy);
}

/* Adds each metric's events if they fit beside those chosen so far, or gives it an obstacle. */
static u32 events_select(const struct source_request *request, GArray *metrics, u32 chosen)
{
	const struct metric_plan *plan = request->settings->metrics;
	const char *source = events_try(request, chosen, NULL, NULL);

	for (u32 i = 0; source && i < plan->metrics->len; i++) {
		const struct planned_metric *metric =
			&g_array_index(plan->metrics, struct planned_metric, i);
		u32 wanted = chosen | metric->events;
		g_autoptr(GError) refusal = NULL;
		const char *taker;

		if (metric->record.obstacle || wanted == chosen)
			continue;
		taker = events_try(request, wanted, source, &refusal) ?:
				events_try(request, wanted, NULL, NULL);
		if (!taker) {
			g_array_index(metrics, struct record_metric, i).obstacle =
				refusal_cause(refusal);
			continue;
		}
		source = taker;
		chosen = wanted;
	}
	return chosen;
}

static bool metric_needs_pmu(const struct metric_plan *plan, const struct planned_metric *metric)
{
	for (u32 i = 0; i < plan->events.count; i++)
		if ((metric->events >> i & 1) && event_needs_pmu(&plan->events.events[i]))
			return true;
	/* Without a formula for this model there are no events to go by. */
	return metric->record.obstacle && !metric->events;
}

/* Where the default event has become CPU time, the lack of a PMU is the obstacle to name. */
static void missing_pmu_blame(const struct record_settings *settings, const struct event *first,
			      GArray *metrics)
{
	const struct metric_plan *plan = settings->metrics;

	for (u32 i = 0; first->is_default && first->is_time && i < metrics->len; i++)
		if (metric_needs_pmu(plan, &g_array_index(plan->metrics, struct planned_metric, i)))
			g_array_index(metrics, struct record_metric, i).obstacle =
				!g_strcmp0(settings->source, "timer") ?
					"--source timer counts no hardware events" :
					"blip finds no PMU here, as in many virtual machines; see 'blip doctor'";
}

struct source *metric_probe_open(struct source_request *request, GArray *metrics, GError **error)
{
	const struct metric_plan *plan = request->settings->metrics;
	struct source *source;
	u32 required, wanted;

	if (!plan)
		return source_open(request, error);
	wanted = required = (u32)(((u64)1 << plan->required) - 1);
	array_for_each(const struct planned_metric, metric, plan->metrics) {
		wanted |= metric->record.obstacle ? 0 : metric->events;
		g_array_append_vals(metrics, &metric->record, 1);
	}
	if (wanted != required && !events_try(request, wanted, NULL, NULL))
		wanted = events_select(request, metrics, required);
	events_choose(request, plan, wanted);
	source = source_open(request, error);
	if (source)
		missing_pmu_blame(request->settings, &source->events.events[0], metrics);
	return source;
}
