// SPDX-License-Identifier: GPL-2.0-only
/* Finds which metrics of an analysis this machine can measure, by asking the sources. */
#include <string.h>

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

/* NULL if a source takes the events, or else why not. */
static char *events_try(struct recording *recording, u32 chosen)
{
	struct source_request *request = &recording->request;
	g_autoptr(GError) refusal = NULL;
	struct source *source;

	events_choose(request, recording->settings->metrics, chosen);
	request->notices = NULL;
	source = source_open(request, &refusal);
	request->notices = &recording->notices;
	if (!source)
		return g_strdup(refusal->message);
	source->ops->close(source);
	return NULL;
}

/* Each metric whose events fit beside those of the metrics before it. */
static u32 events_select(struct recording *recording, u32 chosen)
{
	const struct metric_plan *plan = recording->settings->metrics;

	for (u32 i = 0; i < plan->metrics->len; i++) {
		const struct planned_metric *metric =
			&g_array_index(plan->metrics, struct planned_metric, i);

		if (metric->record.obstacle || !(metric->events & ~chosen))
			continue;
		recording->metric_refusals[i] = events_try(recording, chosen | metric->events);
		if (!recording->metric_refusals[i])
			chosen |= metric->events;
	}
	return chosen;
}

struct source *metering_open(struct recording *recording, GError **error)
{
	const struct metric_plan *plan = recording->settings->metrics;
	u32 required, wanted;

	if (!plan)
		return source_open(&recording->request, error);
	wanted = required = first_bits(plan->required);
	array_for_each(const struct planned_metric, metric, plan->metrics)
		wanted |= metric->record.obstacle ? 0 : metric->events;
	if (wanted != required) {
		g_autofree char *refusal = events_try(recording, wanted);

		if (refusal)
			wanted = events_select(recording, required);
	}
	events_choose(&recording->request, plan, wanted);
	return source_open(&recording->request, error);
}

/* Of "no source can record this. pmu: ... driverless: CAUSE; REMEDY", the last source's cause. */
static char *refusal_shorten(const char *refusal)
{
	const char *last = g_strrstr(refusal, "driverless: ");

	refusal = last ? last + strlen("driverless: ") : refusal;
	return g_strndup(refusal, strcspn(refusal, ";"));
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
		return g_strdup(!g_strcmp0(recording->settings->source, "timer") ?
					"--source timer counts no hardware events" :
					"this machine offers no PMU, as many virtual machines do "
					"not; see 'blip doctor'");
	if (recording->metric_refusals[index])
		return refusal_shorten(recording->metric_refusals[index]);
	return g_strdup(metric->record.obstacle);
}

void metering_write(struct recording *recording)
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
