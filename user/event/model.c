// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "event/model.h"
#include "event/selector.h"
#include "event/vendor_table.h"

struct model_tables {
	struct model model;
	struct libpfm_table libpfm[CORE_KIND_COUNT];
	const struct vendor_table *vendor[CORE_KIND_COUNT];
};

static void tables_find(struct model_tables *tables)
{
	const char *forced = getenv(FORCE_VARIABLE);
	struct model *model = &tables->model;
	bool is_id = forced && processor_id_parse(forced, &model->core);
	const struct libpfm_table *libpfm = tables->libpfm;
	struct processor processor = {};

	libpfm_start(is_id ? &model->core : NULL, tables->libpfm);
	libpfm += libpfm[CORE_MAIN].name ? CORE_MAIN : CORE_EFFICIENT;
	if (!forced) {
		processor_detect(&processor);
		model->core = processor.groups[0].core;
	} else if (!is_id && libpfm->name) {
		model->core = libpfm_example(libpfm);
	}
	model->is_forced = forced;
	model->name = libpfm->name;
	model->table = vendor_processor_name(&model->core);
	model->description = libpfm->description ?: model->table;
	model->kinds = 1U << model->core.kind;
	for (u32 i = 0; i < processor.group_count; i++)
		model->kinds |= 1U << processor.groups[i].core.kind;

	for (int kind = 0; kind < CORE_KIND_COUNT; kind++) {
		struct core core = model->core;

		core.kind = kind;
		/* A forced processor has all its cores; a forced small core is alone. */
		if ((model->kinds >> kind & 1) || (forced && model->core.kind == CORE_MAIN))
			tables->vendor[kind] = vendor_table_find(&core);
		if (tables->vendor[kind])
			model->kinds |= 1U << kind;
		if (!(model->kinds >> kind & 1))
			tables->libpfm[kind].name = NULL;
	}
}

static const struct model_tables *tables_get(void)
{
	static struct model_tables tables;
	static gsize is_found;

	if (g_once_init_enter(&is_found)) {
		tables_find(&tables);
		g_once_init_leave(&is_found, true);
	}
	return &tables;
}

bool model_identify(struct model *model, GError **error)
{
	g_autofree char *names = NULL;

	*model = tables_get()->model;
	if (!model->is_forced || model->core.vendor != PMU_VENDOR_UNKNOWN)
		return true;
	names = libpfm_model_names();
	return fail_usage(error,
			  FORCE_VARIABLE " names the unknown model '%s'; give an ID such as "
					 "Intel-6-8F, or one of:%s",
			  getenv(FORCE_VARIABLE), names);
}

/* Gives @bits, which libpfm made of @plain_name and some attributes, the vendor's code. */
static void libpfm_correct(const struct model_tables *tables, enum core_kind kind,
			   const char *plain_name, struct event_bits *bits)
{
	const struct vendor_event *event = vendor_event_find(tables->vendor[kind], plain_name);
	struct event_bits plain;
	u64 typed;

	if (!event || libpfm_encode(&tables->libpfm[kind], plain_name, &plain, NULL) != MODEL_FOUND)
		return;
	typed = bits->selector ^ plain.selector;
	if (typed & SELECTOR_CMASK)
		typed |= SELECTOR_CMASK;
	bits->selector = (bits->selector & typed) | (event->selector & ~typed);
	if (bits->extra == plain.extra)
		bits->extra = event->extra;
}

/* Takes libpfm's c=N, e and i, which every x86 counter has. */
static bool attribute_apply(const char *text, u64 *selector)
{
	static const struct {
		char letter;
		u64 field;
	} attributes[] = { { 'c', SELECTOR_CMASK },
			   { 'e', SELECTOR_EDGE },
			   { 'i', SELECTOR_INVERT } };

	for (size_t i = 0; i < G_N_ELEMENTS(attributes); i++) {
		u64 field = attributes[i].field, unit = field & -field, value = 1;

		if (g_ascii_tolower(text[0]) != attributes[i].letter)
			continue;
		if (text[1] ? text[1] != '=' || !count_parse(text + 2, &value, NULL) :
			      field != unit)
			return false;
		*selector = (*selector & ~field) | value * unit;
		return value <= field / unit;
	}
	return false;
}

static bool has_umasks(const struct vendor_table *table, const char *name)
{
	size_t length = strlen(name);

	array_for_each(const struct vendor_event, event, table->events)
		if (!g_ascii_strncasecmp(event->name, name, length) && event->name[length] == '.')
			return true;
	return false;
}

/* In L2_LINES_IN:S:E the last letter is a second unit mask, and no attribute. */
static bool is_umask(const struct vendor_table *table, const char *name, const char *word)
{
	g_autofree char *sibling = g_strdup_printf("%.*s.%s", (int)strcspn(name, ".:"), name, word);

	return vendor_event_find(table, sibling);
}

static enum model_result vendor_encode(const struct vendor_table *table, const char *name,
				       struct event_bits *bits)
{
	g_autofree char *stem = g_strdup(name);
	const struct vendor_event *event;
	g_auto(GStrv) attributes = NULL;
	struct event_bits result;

	while (!(event = vendor_event_find(table, stem))) {
		char *colon = strrchr(stem, ':');

		if (!colon)
			return has_umasks(table, name) ? MODEL_NEEDS_UMASK : MODEL_NO_EVENT;
		*colon = '\0';
	}
	result = (struct event_bits){ event->selector, event->extra, .exists = true };
	attributes = g_strsplit(name + strlen(stem), ":", -1);
	for (size_t i = 1; attributes[0] && attributes[i]; i++)
		if (is_umask(table, name, attributes[i]) ||
		    !attribute_apply(attributes[i], &result.selector))
			return MODEL_BAD_ATTRIBUTE;
	*bits = result;
	return MODEL_FOUND;
}

static enum model_result results_merge(enum model_result first, enum model_result second)
{
	return second == MODEL_FOUND || first == MODEL_NO_EVENT ? second : first;
}

/* A name with attributes goes to libpfm first, since it knows more of them. */
static enum model_result kind_encode(const struct model_tables *tables, enum core_kind kind,
				     const char *name, struct event_bits *bits)
{
	const struct vendor_table *table = tables->vendor[kind];
	enum model_result result = MODEL_NO_EVENT;
	g_autofree char *plain_name = NULL;

	if (tables->libpfm[kind].name && !vendor_event_find(table, name))
		result = libpfm_encode(&tables->libpfm[kind], name, bits, &plain_name);
	if (plain_name)
		libpfm_correct(tables, kind, plain_name, bits);
	if (result == MODEL_FOUND || !table)
		return result;
	return results_merge(result, vendor_encode(table, name, bits));
}

enum model_result model_find(const char *name, struct event *event)
{
	const struct model_tables *tables = tables_get();
	g_autofree char *upper = g_ascii_strup(name, -1);
	enum model_result result = MODEL_NO_EVENT;

	*event = (struct event){
		.perf_type = PERF_TYPE_RAW,
		.vendor = tables->model.core.vendor,
		.in_user = true,
		.in_kernel = true,
	};
	g_strlcpy(event->name, upper, sizeof(event->name));
	for (int kind = 0; kind < CORE_KIND_COUNT; kind++)
		result = results_merge(result, kind_encode(tables, kind, name, &event->bits[kind]));
	return result;
}

void model_visit(model_visitor *visit, void *context)
{
	const struct model_tables *tables = tables_get();

	for (int kind = 0; kind < CORE_KIND_COUNT; kind++)
		if (tables->libpfm[kind].name)
			libpfm_visit(&tables->libpfm[kind], visit, context);
	for (int kind = 0; kind < CORE_KIND_COUNT; kind++) {
		if (!tables->vendor[kind])
			continue;
		array_for_each(const struct vendor_event, event, tables->vendor[kind]->events)
			visit(context, event->name, "", event->is_precise);
	}
}
