// SPDX-License-Identifier: GPL-2.0-only
/* Parses the value of -e: names, raw codes and their modifiers. */
#include <string.h>

#include "base/error.h"
#include "event/builtin.h"
#include "event/catalog.h"
#include "event/raw.h"

#define MIN_TIME_PERIOD_NS (10 * NS_PER_US)
/* Leaves room in a name for every modifier. */
#define MAX_NAME_LENGTH (EVENT_NAME_SIZE - 32)

struct modifiers {
	char *period;
	bool user;
	bool kernel;
	bool precise;
};

/* Takes sa=N, VTune's USR and OS, and perf's runs of letters such as "upp". */
static bool modifier_take(const char *text, struct modifiers *modifiers)
{
	g_autofree char *word = g_ascii_strdown(text, -1);

	if (g_str_has_prefix(word, "sa=") && !modifiers->period) {
		modifiers->period = g_strdup(text + strlen("sa="));
	} else if (!strcmp(word, "usr")) {
		modifiers->user = true;
	} else if (!strcmp(word, "os")) {
		modifiers->kernel = true;
	} else if (*word && !word[strspn(word, "ukp")]) {
		modifiers->user |= !!strchr(word, 'u');
		modifiers->kernel |= !!strchr(word, 'k');
		modifiers->precise |= !!strchr(word, 'p');
	} else {
		return false;
	}
	return true;
}

/* Returns what is left of @text: the name, with any attributes that are libpfm's to read. */
static char *modifiers_take(const char *text, struct modifiers *modifiers)
{
	g_auto(GStrv) parts = g_strsplit(text, ":", -1);
	GString *rest = g_string_new(parts[0]);

	for (size_t i = 1; parts[0] && parts[i]; i++)
		if (!modifier_take(parts[i], modifiers))
			g_string_append_printf(rest, ":%s", parts[i]);
	return g_string_free(rest, FALSE);
}

static bool period_parse(const char *text, struct event *event, GError **error)
{
	if (!(event->is_time && time_parse(text, &event->period, NULL)) &&
	    !count_parse(text, &event->period, error)) {
		g_prefix_error(error, "%s:sa: ", event->name);
		return false;
	}
	if (event->is_time && event->period < MIN_TIME_PERIOD_NS)
		return fail_usage(error, "%s:sa=%s is below the shortest interval, 10us (sa=10000)",
				  event->name, text);
	if (!event->period || event->period >= EVENT_MAX_PERIOD)
		return fail_usage(error, "%s:sa=%s is out of range; give 1 to %" PRIu64 " events",
				  event->name, text, EVENT_MAX_PERIOD - 1);
	return true;
}

static bool modifiers_apply(const struct modifiers *modifiers, struct event *event, GError **error)
{
	if (modifiers->period && !period_parse(modifiers->period, event, error))
		return false;
	if (modifiers->precise && !event_needs_pmu(event))
		return fail_usage(error,
				  "%s has no precise form, since no counter raises it; drop :p",
				  event->name);
	if (modifiers->precise)
		event->precision = PRECISION_REQUIRED;
	event->modes_named = modifiers->user || modifiers->kernel;
	if (modifiers->user != modifiers->kernel) {
		event->in_user = modifiers->user;
		event->in_kernel = modifiers->kernel;
		g_strlcat(event->name, modifiers->user ? ":u" : ":k", sizeof(event->name));
	}
	return true;
}

static enum model_result name_find(const char *name, struct event *event)
{
	const struct builtin *builtin = builtin_find(name, ON_THIS_ARCHITECTURE);

	if (!builtin)
		return model_find(name, event);
	*event = builtin_event(builtin);
	return MODEL_FOUND;
}

static bool fail_unknown(const char *name, enum model_result result, GError **error)
{
	g_autofree char *first = g_strndup(name, strcspn(name, ":"));
	g_autoptr(GArray) catalog = NULL;
	g_autofree char *nearest = NULL;
	struct model model;
	struct event event;

	if (strcmp(first, name) != 0 &&
	    (raw_is_code(first) || name_find(first, &event) == MODEL_FOUND))
		return fail_usage(error,
				  "%s does not take '%s'; the modifiers are :sa=N, :u, :k and :p",
				  first, name + strlen(first));
	if (!model_identify(&model, error))
		return false;
	catalog = catalog_new(&model.core);
	nearest = catalog_nearest(catalog, name);
	if (result == MODEL_NEEDS_UMASK && nearest)
		return fail_usage(error,
				  "the event '%s' needs a unit mask, as in %s; see 'blip list %s'",
				  name, nearest, first);
	if (nearest)
		return fail_usage(error, "unknown event '%s'; did you mean %s?", name, nearest);
	if (!model.description)
		return fail_usage(
			error,
			"unknown event '%s'; there is no table for this processor, so give its raw code or a name from 'blip list'",
			name);
	return fail_usage(error, "unknown event '%s'; see 'blip list'", name);
}

static bool name_parse(const char *name, struct event *event, GError **error)
{
	enum model_result result;

	if (!*name || *name == ':')
		return fail_usage(error, "an event's name is missing; see 'blip list'");
	if (strlen(name) > MAX_NAME_LENGTH)
		return fail_usage(error, "an event's name is longer than %d characters",
				  MAX_NAME_LENGTH);
	if (raw_is_code(name))
		return raw_code_parse(name, event, error);
	if (raw_is_term(name))
		return raw_terms_parse(name, event, error);
	/* libpfm would stop reading at a comma. */
	result = strchr(name, ',') ? MODEL_NO_EVENT : name_find(name, event);
	return result == MODEL_FOUND || fail_unknown(name, result, error);
}

/* Turns perf's cpu/NAME/MODIFIERS into NAME:MODIFIERS, and returns any other @text as it is. */
static char *slashes_remove(const char *text, GError **error)
{
	g_auto(GStrv) parts = g_strsplit(text, "/", -1);
	const char *modifiers;

	if (g_strv_length(parts) <= 1)
		return g_strdup(text);
	if (g_strv_length(parts) != 3) {
		fail_usage(error, "cannot read the event '%s'; write it like cpu/event=0x3c/",
			   text);
		return NULL;
	}
	if (g_ascii_strcasecmp(parts[0], "cpu") && g_ascii_strncasecmp(parts[0], "armv", 4)) {
		fail_usage(
			error,
			"cannot sample the PMU '%s'; write cpu/%s/, and choose cores with --cpus",
			parts[0], parts[1]);
		return NULL;
	}
	modifiers = parts[2] + (parts[2][0] == ':');
	return g_strconcat(parts[1], *modifiers ? ":" : "", modifiers, NULL);
}

static bool event_parse(const char *text, struct event *event, GError **error)
{
	g_autofree char *plain = slashes_remove(text, error);
	struct modifiers modifiers = {};
	g_autofree char *name = plain ? modifiers_take(plain, &modifiers) : NULL;
	g_autofree char *period = modifiers.period;

	return name && name_parse(name, event, error) && modifiers_apply(&modifiers, event, error);
}

/* Tells two uses of one event apart by their remaining modifiers. */
static void name_qualify(struct event *event)
{
	size_t length = strlen(event->name);

	if (event->period)
		g_snprintf(event->name + length, sizeof(event->name) - length, ":sa=%" PRIu64,
			   event->period);
	if (event->precision == PRECISION_REQUIRED)
		g_strlcat(event->name, ":p", sizeof(event->name));
}

static bool list_has_name(const struct event_list *list, const char *name)
{
	for (u32 i = 0; i < list->count; i++)
		if (!strcmp(list->events[i].name, name))
			return true;
	return false;
}

static bool list_add(struct event_list *list, struct event event, GError **error)
{
	if (list->count == EVENT_LIST_MAX)
		return fail_usage(error, "at most %d events can be sampled at once",
				  EVENT_LIST_MAX);
	for (struct event *twin = list->events; twin < list->events + list->count; twin++) {
		if (strcmp(twin->name, event.name) != 0)
			continue;
		if (twin->period != event.period || twin->precision != event.precision)
			name_qualify(event.period || event.precision ? &event : twin);
		break;
	}
	if (list_has_name(list, event.name))
		return fail_usage(error, "the event %s is given twice", event.name);
	list->events[list->count++] = event;
	return true;
}

/* Whether the comma between @before and @after is inside one event. */
static bool is_inner_comma(const char *before, const char *after)
{
	const char *slash = strchr(before, '/');

	if (slash)
		return !strchr(slash + 1, '/');
	return raw_is_term(before) && raw_is_term(after) &&
	       (g_ascii_strncasecmp(after, "event", 5) || !strcasestr(before, "event"));
}

/* Space next to punctuation or at the ends means nothing. Between two words it stays an error. */
static char *spaces_remove(const char *text)
{
	GString *clean = g_string_new(NULL);

	for (const char *at = text; *at; at++) {
		bool is_needless = !clean->len || strchr(",:=/", clean->str[clean->len - 1]) ||
				   strchr(",:=/", at[1]) || g_ascii_isspace(at[1]);

		if (!g_ascii_isspace(*at) || !is_needless)
			g_string_append_c(clean, *at);
	}
	return g_string_free(clean, FALSE);
}

bool event_list_parse(struct event_list *list, const char *text, GError **error)
{
	g_autofree char *clean = spaces_remove(text);
	g_auto(GStrv) parts = g_strsplit(clean, ",", -1);
	char **part = parts;

	do {
		g_autoptr(GString) element = g_string_new(*part ? *part++ : "");
		struct event event;

		while (*part && is_inner_comma(element->str, *part))
			g_string_append_printf(element, ",%s", *part++);
		if (!event_parse(element->str, &event, error) || !list_add(list, event, error))
			return false;
	} while (*part);
	return true;
}
