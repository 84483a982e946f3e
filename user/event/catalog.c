// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "base/text.h"
#include "event/builtin.h"
#include "event/catalog.h"

#define NEAREST_MAX 4

struct builder {
	GArray *entries;
	GHashTable *index_by_name; /* in upper case */
};

static void entry_add(struct builder *builder, const struct catalog_entry *entry)
{
	g_autofree char *key = g_ascii_strup(entry->event.name, -1);
	gpointer index;

	if (g_hash_table_lookup_extended(builder->index_by_name, key, NULL, &index)) {
		g_array_index(builder->entries, struct catalog_entry, GPOINTER_TO_UINT(index))
			.is_precise |= entry->is_precise;
		return;
	}
	g_hash_table_insert(builder->index_by_name, g_steal_pointer(&key),
			    GUINT_TO_POINTER(builder->entries->len));
	g_array_append_vals(builder->entries, entry, 1);
}

static void builtins_add(struct builder *builder, const struct builtin *table,
			 enum catalog_kind kind, const struct core *core)
{
	for (; table->name; table++) {
		struct catalog_entry entry = { builtin_event(table), kind, table->description };

		if (table->perf_type == PERF_TYPE_SOFTWARE)
			entry.kind = CATALOG_SOFTWARE;
		if (table->perf_type == PERF_TYPE_HW_CACHE)
			entry.kind = CATALOG_CACHE;
		if ((table->vendors & 1U << core->vendor) && event_may_exist(&entry.event, core))
			entry_add(builder, &entry);
	}
}

/* Many events, and nearly all of AMD's, are described only under libpfm's name for them. */
static const char *description_borrow(const struct builder *builder, const struct event *event)
{
	array_for_each(const struct catalog_entry, entry, builder->entries)
		if (*entry->description && events_count_alike(&entry->event, event))
			return entry->description;
	return "";
}

static void model_event_add(void *builder, const char *name, const char *description,
			    bool is_precise)
{
	struct catalog_entry entry = {
		.kind = CATALOG_MODEL,
		.description = description,
		.is_precise = is_precise,
	};

	/* A few unit masks are valid only together with another, or with a threshold. */
	if (model_find(name, &entry.event) != MODEL_FOUND)
		return;
	if (!*description)
		entry.description = description_borrow(builder, &entry.event);
	entry_add(builder, &entry);
}

GArray *catalog_new(const struct core *core)
{
	g_autoptr(GHashTable) index = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	struct builder builder = { g_array_new(FALSE, FALSE, sizeof(struct catalog_entry)), index };

	builtins_add(&builder, generic_builtins, CATALOG_GENERIC, core);
	builtins_add(&builder, architectural_builtins, CATALOG_ARCHITECTURAL, core);
	model_visit(model_event_add, &builder);
	return builder.entries;
}

struct candidate {
	const char *name;
	size_t cost;
};

static int candidate_compare(const void *a, const void *b)
{
	return COMPARE(((const struct candidate *)a)->cost, ((const struct candidate *)b)->cost);
}

/* Small typos come first, then names that contain @typed, then larger typos. */
static bool candidate_rate(struct candidate *candidate, const char *typed)
{
	size_t distance = text_distance(typed, candidate->name);
	bool is_part = strlen(typed) >= 3 && strcasestr(candidate->name, typed);

	candidate->cost = is_part ? MIN(distance, 3) : distance;
	return is_part || text_is_near(typed, distance);
}

char *catalog_nearest(const GArray *catalog, const char *typed)
{
	g_autoptr(GArray) candidates = g_array_new(FALSE, FALSE, sizeof(struct candidate));
	const char *names[NEAREST_MAX + 1] = {};

	array_for_each(const struct catalog_entry, entry, catalog) {
		struct candidate candidate = { .name = entry->event.name };

		if (candidate_rate(&candidate, typed))
			g_array_append_val(candidates, candidate);
	}
	g_array_sort(candidates, candidate_compare);
	for (u32 i = 0; i < MIN(candidates->len, NEAREST_MAX); i++) {
		const struct candidate *sorted = (const void *)candidates->data;

		if (sorted[i].cost <= sorted[0].cost + 2)
			names[i] = sorted[i].name;
	}
	return names[0] ? g_strjoinv(", ", (char **)names) : NULL;
}

GStrv catalog_names(void)
{
	g_autoptr(GStrvBuilder) names = g_strv_builder_new();
	struct model model;

	if (model_identify(&model, NULL)) {
		g_autoptr(GArray) catalog = catalog_new(&model.core);

		array_for_each(struct catalog_entry, entry, catalog)
			g_strv_builder_add(names, entry->event.name);
	}
	return g_strv_builder_end(names);
}
