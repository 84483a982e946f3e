// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "preset/formula.h"
#include "preset/ini_text.h"
#include "preset/preset.h"

#define MAX_NAME_LENGTH 64

static const char *const section_names[] = {
	[PRESET_ANALYSIS] = "analysis", [PRESET_MODELS] = "models",   [PRESET_EVENTS] = "events",
	[PRESET_TERMS] = "terms",	[PRESET_METRICS] = "metrics", NULL,
};

GStrv preset_words(const char *list)
{
	GStrv words = g_strsplit_set(list, ", ", 0), kept = words;

	for (char **word = words; *word; word++) {
		if (**word)
			*kept++ = *word;
		else
			g_free(*word);
	}
	*kept = NULL;
	return words;
}

static bool section_read(struct preset_entry *entry, const char *section, GError **error)
{
	g_autofree char *lower = g_ascii_strdown(section, -1);
	size_t length = strcspn(lower, " ");
	g_autofree char *kind = g_strndup(lower, length);
	int index;

	entry->models = preset_words(lower + length);
	if (!length)
		return fail_usage(error, "this is in no section; put [analysis] above it");
	index = text_choose(kind, section_names, "section", error);
	if (index < 0)
		return false;
	entry->section = (enum preset_section)index;
	return !*entry->models || entry->section >= PRESET_EVENTS ||
	       fail_usage(error, "[%s] holds for every model; leave out '%s'", kind,
			  *entry->models);
}

static bool name_read(struct preset_entry *entry, const char *key, GError **error)
{
	bool is_lowered = entry->section < PRESET_EVENTS;

	entry->is_percent = entry->section == PRESET_METRICS && g_str_has_suffix(key, "%");
	entry->name = is_lowered ? g_ascii_strdown(key, -1) :
				   g_strchomp(g_strndup(key, strlen(key) - entry->is_percent));
	if (entry->section == PRESET_ANALYSIS)
		g_strdelimit(entry->name, "_ ", '-');
	if (!*entry->name || strlen(entry->name) > MAX_NAME_LENGTH || strpbrk(entry->name, "{}"))
		return fail_usage(error,
				  "the name before '=' needs 1 to %d characters, and no braces",
				  MAX_NAME_LENGTH);
	return true;
}

static bool value_check(const struct preset_entry *entry, GError **error)
{
	g_autoptr(Formula) formula = NULL;

	if (!*entry->value)
		return entry->section == PRESET_ANALYSIS ||
		       fail_usage(error, "%s has no value", entry->name);
	if (entry->section < PRESET_TERMS || !g_ascii_strcasecmp(entry->value, PRESET_BY_MODEL))
		return true;
	formula = formula_parse(entry->value, NULL, error);
	return formula;
}

/* Events, terms and metrics share one name space. A model's entry may override a general one. */
static bool entries_clash(const struct preset_entry *a, const struct preset_entry *b)
{
	if (MIN(a->section, PRESET_EVENTS) != MIN(b->section, PRESET_EVENTS) ||
	    g_ascii_strcasecmp(a->name, b->name))
		return false;
	for (char **model = a->models; *model; model++)
		if (g_strv_contains((const char *const *)b->models, *model))
			return true;
	return !*a->models && !*b->models;
}

static const struct preset_entry *entry_find(const struct preset *preset,
					     enum preset_section section, const char *name)
{
	array_for_each(const struct preset_entry, entry, preset->entries)
		if (entry->section == section && g_str_equal(entry->name, name))
			return entry;
	return NULL;
}

static bool entry_check(const struct preset *preset, const struct preset_entry *entry,
			GError **error)
{
	array_for_each(const struct preset_entry, other, preset->entries)
		if (other < entry && entries_clash(other, entry))
			return fail_usage(error, "%s is set in line %u already; remove one",
					  entry->name, other->line);
	for (char **model = entry->models; *model; model++)
		if (!entry_find(preset, PRESET_MODELS, *model))
			return fail_usage(error, "its section's model '%s' is not in [models]",
					  *model);
	return value_check(entry, error);
}

static bool entry_add(void *context, const struct ini_entry *read, GError **error)
{
	GArray *entries = context;
	struct preset_entry entry = { .value = g_strdup(read->value), .line = read->line };
	bool is_good = section_read(&entry, read->section, error) &&
		       name_read(&entry, read->key, error) &&
		       (entries->len < PRESET_MAX_ENTRIES ||
			fail_usage(error, "an analysis has at most %d keys", PRESET_MAX_ENTRIES));

	g_array_append_val(entries, entry);
	return is_good;
}

static void entry_clear(void *element)
{
	struct preset_entry *entry = element;

	g_strfreev(entry->models);
	g_free(entry->name);
	g_free(entry->value);
}

static bool entries_read(struct preset *preset, const char *bytes, size_t size, GError **error)
{
	if (size > PRESET_MAX_SIZE)
		return fail_usage(error,
				  "%s is larger than %" PRIu64 " KiB, the most for an analysis",
				  preset->origin, PRESET_MAX_SIZE / KIB);
	if (size && !ini_text_parse(preset->origin, bytes, size, entry_add, preset->entries, error))
		return false;
	array_for_each(const struct preset_entry, entry, preset->entries)
		if (!entry_check(preset, entry, error))
			return preset_blame(preset, entry, error);
	return preset->entries->len ||
	       fail_usage(error,
			  "%s:1: it sets nothing; start from 'blip list --analysis hotspots'",
			  preset->origin);
}

struct preset *preset_parse(const char *origin, const void *bytes, size_t size, GError **error)
{
	g_autoptr(Preset) preset = g_new(struct preset, 1);

	preset->origin = g_strdup(origin);
	preset->entries = g_array_new(FALSE, FALSE, sizeof(struct preset_entry));
	g_array_set_clear_func(preset->entries, entry_clear);
	return entries_read(preset, bytes, size, error) ? g_steal_pointer(&preset) : NULL;
}

void preset_free(struct preset *preset)
{
	g_free(preset->origin);
	g_array_unref(preset->entries);
	g_free(preset);
}

const struct preset_entry *preset_setting(const struct preset *preset, const char *name)
{
	const struct preset_entry *entry = entry_find(preset, PRESET_ANALYSIS, name);

	return entry && *entry->value ? entry : NULL;
}

bool preset_blame(const struct preset *preset, const struct preset_entry *entry, GError **error)
{
	g_prefix_error(error, "%s:%u: ", preset->origin, entry->line);
	return false;
}
