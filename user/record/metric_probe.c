// SPDX-License-Identifier: GPL-2.0-only
/* Finds which metrics of an analysis this machine can measure, by asking the sources. */
#include <string.h>

#include "record/source/source_table.h"
#include "record/state.h"

static u32 first_bits(u32 count)
{
	return (u32)(((u64)1 << count) - 1);
}

static void events_choose(struct source_request *request, const struct metric_plan *plan,
			  u32 chosen)
{
	request->events.count = 0;
	for (u32 i = 0; i < plan->events.count; i++)
		if (chosen >> i & 1)
			request->events.events[request->events.count++] = plan->events.events[i];
}

/* The name of the source that takes the events, or NULL. Only @name is asked, unless it is NULL. */
static const char *events_try(const struct recording *recording, u32 chosen, const char *name,
			      GError **error)
{
	struct record_settings settings = *recording->settings;
	struct source_request request = recording->request;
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

/* Of "cannot use source NAME: CAUSE; REMEDY". */
static char *refusal_cause(const GError *refusal)
{
	const char *colon = strstr(refusal->message, ": ");
	const char *cause = colon ? colon + strlen(": ") : refusal->message;

	return g_strndup(cause, strcspn(cause, ";"));
}

/* Each metric whose events fit beside those of the metrics before it. */
static u32 events_select(struct recording *recording, u32 chosen)
{
	const struct metric_plan *plan = recording->settings->metrics;
	const char *source = events_try(recording, chosen, NULL, NULL);

	for (u32 i = 0; source && i < plan->metrics->len; i++) {
		const struct planned_metric *metric =
			&g_array_index(plan->metrics, struct planned_metric, i);
		u32 wanted = chosen | metric->events;
		g_autoptr(GError) refusal = NULL;
		const char *taker;

		if (metric->record.obstacle || wanted == chosen)
			continue;
		taker = events_try(recording, wanted, source, &refusal) ?:
				events_try(recording, wanted, NULL, NULL);
		if (!taker) {
			recording->metric_refusals[i] = refusal_cause(refusal);
			continue;
		}
		source = taker;
		chosen = wanted;
	}
	return chosen;
}

struct source *metric_probe_open(struct recording *recording, GError **error)
{
	const struct metric_plan *plan = recording->settings->metrics;
	u32 required, wanted;

	if (!plan)
		return source_open(&recording->request, error);
	wanted = required = first_bits(plan->required);
	array_for_each(const struct planned_metric, metric, plan->metrics)
		wanted |= metric->record.obstacle ? 0 : metric->events;
	if (wanted != required && !events_try(recording, wanted, NULL, NULL))
		wanted = events_select(recording, required);
	events_choose(&recording->request, plan, wanted);
	return source_open(&recording->request, error);
}

static bool metric_needs_pmu(const struct metric_plan *plan, const struct planned_metric *metric)
{
	for (u32 i = 0; i < plan->events.count; i++)
		if ((metric->events >> i & 1) && event_needs_pmu(&plan->events.events[i]))
			return true;
	/* Without a formula for this model there are no events to go by. */
	return metric->record.obstacle && !metric->events;
}

static char *obstacle_find(const struct recording *recording, u32 index)
{
	const struct metric_plan *plan = recording->settings->metrics;
	const struct planned_metric *metric =
		&g_array_index(plan->metrics, struct planned_metric, index);
	const struct event *first = &recording->source->events.events[0];

	if (first->is_default && first->is_time && metric_needs_pmu(plan, metric))
		return g_strdup(
			!g_strcmp0(recording->settings->source, "timer") ?
				"--source timer counts no hardware events" :
				"blip finds no PMU here, as in many virtual machines; see 'blip doctor'");
	return g_strdup(recording->metric_refusals[index] ?: metric->record.obstacle);
}

void metric_probe_write(struct recording *recording)
{
	const struct metric_plan *plan = recording->settings->metrics;
	g_autoptr(GArray) records = g_array_new(FALSE, FALSE, sizeof(struct record_metric));
	g_autoptr(GPtrArray) obstacles = g_ptr_array_new_with_free_func(g_free);
	g_auto(GStrv) lines = NULL;

	for (u32 i = 0; plan && i < plan->metrics->len; i++) {
		struct record record = {
			.type = RECORD_METRIC,
			.metric = g_array_index(plan->metrics, struct planned_metric, i).record,
		};

		g_ptr_array_add(obstacles, obstacle_find(recording, i));
		record.metric.obstacle = obstacles->pdata[i];
		recording_submit(recording, &record);
		g_array_append_val(records, record.metric);
	}
	lines = metric_obstacles_describe(records);
	for (char **line = lines; *line; line++)
		notice(&recording->notices, "cannot measure %s", *line);
}
