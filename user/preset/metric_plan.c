// SPDX-License-Identifier: GPL-2.0-only
#include <fnmatch.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "event/builtin.h"
#include "event/processor_id.h"
#include "preset/formula.h"
#include "preset/metric_plan.h"

#define DEFAULT_EVENT "default"

struct planner {
	const struct preset *preset;
	const char *processor;
	struct metric_plan *plan;
	bool may_add;
	struct planned_metric *metric; /* being planned */
	u32 depth;
	bool has_blamed;
	GError **error;
};

static bool blame(struct planner *planner, const struct preset_entry *entry)
{
	if (!planner->has_blamed)
		preset_blame(planner->preset, entry, planner->error);
	planner->has_blamed = true;
	return false;
}

static const char *model_match(const struct preset *preset, const char *processor)
{
	array_for_each(const struct preset_entry, entry, preset->entries) {
		g_auto(GStrv) patterns = preset_words(entry->value);

		for (char **pattern = patterns; entry->section == PRESET_MODELS && *pattern;
		     pattern++) {
			g_autofree char *stem = g_strconcat(*pattern, "-*", NULL);

			if (!fnmatch(*pattern, processor, FNM_CASEFOLD) ||
			    !fnmatch(stem, processor, FNM_CASEFOLD))
				return entry->name;
		}
	}
	return NULL;
}

static bool is_for_model(const struct planner *planner, const struct preset_entry *entry)
{
	const char *model = planner->plan->model;

	return model && g_strv_contains((const char *const *)entry->models, model);
}

static bool entry_holds(const struct planner *planner, const struct preset_entry *entry)
{
	return !*entry->models || is_for_model(planner, entry);
}

/* The definition of @name for this model, or else the general one, or else another model's. */
static const struct preset_entry *definition_find(const struct planner *planner, const char *name)
{
	const struct preset_entry *found = NULL;

	array_for_each(const struct preset_entry, entry, planner->preset->entries) {
		if (entry->section < PRESET_EVENTS || g_ascii_strcasecmp(entry->name, name))
			continue;
		if (is_for_model(planner, entry))
			return entry;
		if (!found || !*entry->models)
			found = entry;
	}
	return found;
}

static bool name_is_known(const void *planner, const char *name)
{
	return definition_find(planner, name) || builtin_find(name, ON_ANY);
}

/* IBS, AMD's precise sampling, drops the ops that do not retire, so its samples are no count. */
static bool is_ibs(const struct planner *planner, const struct event *event)
{
	return event->precision != PRECISION_ANY &&
	       !g_ascii_strncasecmp(planner->processor, "AMD-", strlen("AMD-"));
}

/* The index of @wanted in the plan, or -1. Without :u or :k it matches an event of any mode. */
static int event_find(const struct planner *planner, const struct event *wanted, bool *has_ibs_twin)
{
	const struct event_list *list = &planner->plan->events;
	int found = -1;

	for (u32 i = list->count; i--;) {
		const struct event *event = &list->events[i];

		if (!events_count_alike(event, wanted))
			continue;
		if (is_ibs(planner, event) && !event->is_default && !is_ibs(planner, wanted)) {
			*has_ibs_twin = true;
			continue;
		}
		if (event->in_user == wanted->in_user && event->in_kernel == wanted->in_kernel)
			return (int)i;
		if (!wanted->modes_named)
			found = (int)i;
	}
	return found;
}

static bool event_append(struct event_list *list, struct event event, GError **error)
{
	const struct event *first = &list->events[0];

	if (list->count == EVENT_LIST_MAX)
		return fail_usage(error, "at most %d events can be sampled at once",
				  EVENT_LIST_MAX);
	for (u32 i = 0; i < list->count; i++)
		if (!g_ascii_strcasecmp(list->events[i].name, event.name))
			return fail_usage(error, "another event is called %s; rename this one",
					  event.name);
	/* Take the first event's modes: user cycles over all instructions would mean nothing. */
	if (!event.modes_named && first->modes_named) {
		event.in_user = first->in_user;
		event.in_kernel = first->in_kernel;
	}
	list->events[list->count++] = event;
	return true;
}

enum {
	EVENT_LEFT_OUT = -1,
	EVENT_ONLY_IBS = -2,
};

/* Finds or adds an event, and sets @index to its index or, if it may not be added, to why not. */
static bool event_need(struct planner *planner, const char *text, const char *alias, int *index)
{
	struct event_list *list = &planner->plan->events;
	g_autofree struct event_list *parsed = g_new0(struct event_list, 1);
	struct event *event = &parsed->events[0];
	bool has_ibs_twin = false;

	if (!event_list_parse(parsed, text, planner->error))
		return false;
	if (parsed->count > 1)
		return fail_usage(planner->error, "'%s' is several events; give each its own name",
				  text);
	*index = event_find(planner, event, &has_ibs_twin);
	if (*index >= 0) {
		struct event *found = &list->events[*index];

		if (planner->may_add && !found->period)
			found->period = event->period;
		if (is_ibs(planner, found) && !is_ibs(planner, event))
			found->precision = PRECISION_ANY;
		return true;
	}
	if (!planner->may_add) {
		*index = has_ibs_twin ? EVENT_ONLY_IBS : EVENT_LEFT_OUT;
		return true;
	}
	if (alias)
		g_strlcpy(event->name, alias, sizeof(event->name));
	else if (has_ibs_twin)
		g_strlcat(event->name, ".counted", sizeof(event->name));
	*index = (int)list->count;
	return event_append(list, *event, planner->error);
}

static char *obstacle_note(struct planner *planner, char *obstacle)
{
	const char *kept = text_intern(planner->plan->storage, obstacle);
	struct record_metric *record = &planner->metric->record;

	record->obstacle = record->obstacle ?: kept;
	return g_strdup("0");
}

static char *event_expand(struct planner *planner, const char *text, const char *alias)
{
	int index = EVENT_LEFT_OUT;

	if (!event_need(planner, text, alias, &index))
		return NULL;
	if (index == EVENT_ONLY_IBS)
		return obstacle_note(
			planner, g_strdup_printf("-e has %s only with :p, and IBS misses the ops "
						 "that do not retire; give it without :p too",
						 text));
	if (index == EVENT_LEFT_OUT)
		return obstacle_note(planner, g_strdup_printf("-e leaves out %s", text));
	planner->metric->events |= 1U << index;
	return g_strdup_printf("{%s}", planner->plan->events.events[index].name);
}

static char *model_obstacle(const char *processor)
{
	if (g_str_equal(processor, PROCESSOR_ID_MIXED))
		return g_strdup("the CPUs are of different kinds, which count differently; "
				"choose one kind with --cpus");
	return g_strdup_printf("the analysis has no formula for this processor (%s)", processor);
}

static char *entry_expand(struct planner *planner, const struct preset_entry *entry);

static char *name_expand(struct planner *planner, const char *name)
{
	const struct preset_entry *entry = definition_find(planner, name);
	g_autofree char *text = NULL;

	if (!entry)
		return event_expand(planner, name, NULL);
	text = entry_expand(planner, entry);
	if (!text || entry->section == PRESET_EVENTS)
		return g_steal_pointer(&text);
	return g_strdup_printf("(%s)", text);
}

static bool fail_length(GError **error)
{
	return fail_usage(error, "with its terms, the formula is longer than %d characters",
			  FORMULA_MAX_LENGTH);
}

static char *formula_expand(struct planner *planner, const char *text)
{
	const struct formula_names known = { name_is_known, planner };
	g_autoptr(Formula) formula = formula_parse(text, &known, planner->error);
	g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
	size_t length = 0;

	if (!formula)
		return NULL;
	pointers_for_each(const char, name, formula->names) {
		char *expanded = name_expand(planner, name);

		if (!expanded)
			return NULL;
		g_ptr_array_add(texts, expanded);
		length += strlen(expanded);
		if (length > FORMULA_MAX_LENGTH && !fail_length(planner->error))
			return NULL;
	}
	return formula_substitute(formula, (char **)texts->pdata);
}

static char *entry_expand(struct planner *planner, const struct preset_entry *entry)
{
	char *text = NULL;

	if (!entry_holds(planner, entry) || !g_ascii_strcasecmp(entry->value, PRESET_BY_MODEL))
		return obstacle_note(planner, model_obstacle(planner->processor));
	if (planner->depth++ > FORMULA_MAX_DEPTH)
		fail_usage(planner->error, "%s refers to itself, or is nested more than %d deep",
			   entry->name, FORMULA_MAX_DEPTH);
	else if (entry->section == PRESET_EVENTS)
		text = event_expand(planner, entry->value, entry->name);
	else
		text = formula_expand(planner, entry->value);
	planner->depth--;
	if (!text)
		blame(planner, entry);
	return text;
}

static bool metric_is_planned(const struct metric_plan *plan, const char *name)
{
	array_for_each(const struct planned_metric, metric, plan->metrics)
		if (!g_ascii_strcasecmp(metric->record.name, name))
			return true;
	return false;
}

static bool metric_add(struct planner *planner, const struct preset_entry *entry)
{
	struct metric_plan *plan = planner->plan;
	struct planned_metric metric = { .record.flags =
						 entry->is_percent ? METRIC_IS_PERCENT : 0 };
	g_autoptr(Formula) formula = NULL;
	g_autofree char *text = NULL;

	if (plan->metrics->len == CAPTURE_MAX_METRICS)
		return fail_usage(planner->error, "an analysis has at most %d metrics",
				  CAPTURE_MAX_METRICS);
	planner->metric = &metric;
	text = entry_expand(planner, definition_find(planner, entry->name));
	planner->metric = NULL;
	formula = text ? formula_parse(text, NULL, planner->error) : NULL;
	if (!formula)
		return false;
	metric.record.name = text_intern(plan->storage, g_strdup(entry->name));
	if (!metric.record.obstacle)
		metric.record.formula = text_intern(plan->storage, g_steal_pointer(&text));
	return g_array_append_val(plan->metrics, metric);
}

static bool listed_events_add(struct event_list *list, const char *text, GError **error)
{
	size_t first = strcspn(text, ", ");

	if (first == strlen(DEFAULT_EVENT) && !g_ascii_strncasecmp(text, DEFAULT_EVENT, first)) {
		list->events[list->count++] = event_default(true);
		text += first + strspn(text + first, ", ");
	}
	return !*text || event_list_parse(list, text, error);
}

static bool required_events_add(struct planner *planner)
{
	const struct preset_entry *listed = preset_setting(planner->preset, "events");
	struct event_list *list = &planner->plan->events;
	int index;

	if (listed && !listed_events_add(list, listed->value, planner->error))
		return blame(planner, listed);
	array_for_each(const struct preset_entry, entry, planner->preset->entries)
		if (entry->section == PRESET_EVENTS && !*entry->models &&
		    definition_find(planner, entry->name) == entry &&
		    !event_need(planner, entry->value, entry->name, &index))
			return blame(planner, entry);
	if (!list->count)
		list->events[list->count++] = event_default(true);
	return true;
}

struct metric_plan *metric_plan_new(const struct preset *preset, const char *processor,
				    const struct event_list *typed_events, GError **error)
{
	g_autoptr(MetricPlan) plan = g_new0(struct metric_plan, 1);
	struct planner planner = { preset, processor, plan, .may_add = true, .error = error };

	plan->metrics = g_array_new(FALSE, FALSE, sizeof(struct planned_metric));
	plan->storage = g_string_chunk_new(KIB);
	plan->model = model_match(preset, processor);
	if (typed_events && typed_events->count) {
		plan->events = *typed_events;
		planner.may_add = false;
	} else if (!required_events_add(&planner)) {
		return NULL;
	}
	plan->required = plan->events.count;
	array_for_each(const struct preset_entry, entry, preset->entries) {
		if (entry->section == PRESET_METRICS && entry_holds(&planner, entry) &&
		    !metric_is_planned(plan, entry->name) && !metric_add(&planner, entry)) {
			blame(&planner, entry);
			return NULL;
		}
	}
	return g_steal_pointer(&plan);
}

void metric_plan_free(struct metric_plan *plan)
{
	g_array_unref(plan->metrics);
	g_string_chunk_free(plan->storage);
	g_free(plan);
}
