// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>
#include <string.h>

#include <perfmon/pfmlib.h>

#include "base/error.h"
#include "event/model.h"
#include "event/selector.h"

#define FORCE_VARIABLE "LIBPFM_FORCE_PMU"
/* The installed library may have more tables than its header had when blip was built. */
#define TABLE_ID_LIMIT (2 * PFM_PMU_MAX)
/* With event 0, unit masks from this one on stand for the fields of PERF_METRICS. */
#define FIRST_METRIC_UMASK 0x8000

/* A processor for each of libpfm's x86 tables, by the start of its name; the first match holds. */
static const struct {
	const char *prefix;
	u32 family;
	u32 model;
} examples[] = {
	{ "core", 6, 0x0f },
	{ "atom", 6, 0x1c },
	{ "nhm", 6, 0x1a },
	{ "wsm", 6, 0x25 },
	{ "snb", 6, 0x2a },
	{ "ivb", 6, 0x3a },
	{ "hsw", 6, 0x3c },
	{ "bdw", 6, 0x3d },
	{ "skl", 6, 0x5e },
	{ "skx", 6, 0x55 },
	{ "clx", 6, 0x55 },
	{ "icl", 6, 0x7e },
	{ "icx", 6, 0x6a },
	{ "spr", 6, 0x8f },
	{ "gnr", 6, 0xad },
	{ "adl", 6, 0x97 },
	{ "slm", 6, 0x37 },
	{ "glm", 6, 0x5c },
	{ "tmt", 6, 0x86 },
	{ "kn", 6, 0x57 },
	{ "amd64_fam15h", 0x15, 0 },
	{ "amd64_fam17h_zen2", 0x17, 0x31 },
	{ "amd64_fam17h", 0x17, 0x01 },
	{ "amd64_fam19h_zen3", 0x19, 0x01 },
	{ "amd64_fam19h", 0x19, 0x11 },
	{ "amd64_fam1ah", 0x1a, 0x02 },
};

static enum pmu_vendor table_vendor(const pfm_pmu_info_t *table)
{
	if (g_str_has_prefix(table->name, "amd64"))
		return PMU_VENDOR_AMD;
	return g_str_has_prefix(table->name, "arm") ? PMU_VENDOR_ARM : PMU_VENDOR_INTEL;
}

/* A hybrid part has two tables, named like adl_glc and adl_grt. */
static enum core_kind table_kind(const pfm_pmu_info_t *table)
{
	static const char *const efficient[] = { "_grt", "_cmt", "_skt", NULL };
	const char *suffix = strrchr(table->name, '_');

	return suffix && g_strv_contains(efficient, suffix) ? CORE_EFFICIENT : CORE_MAIN;
}

static bool table_read(int id, pfm_pmu_info_t *table)
{
	*table = (pfm_pmu_info_t){ .size = sizeof(*table) };
	return pfm_get_pmu_info((pfm_pmu_t)id, table) == PFM_SUCCESS &&
	       table->type == PFM_PMU_TYPE_CORE;
}

/* Leaves the name NULL for a kind of core that has none. */
static void tables_find(pfm_pmu_info_t tables[CORE_KIND_COUNT])
{
	pfm_pmu_info_t table;

	memset(tables, 0, CORE_KIND_COUNT * sizeof(*tables));
	pfm_initialize();
	for (int id = PFM_PMU_NONE; id < TABLE_ID_LIMIT; id++) {
		pfm_pmu_info_t *best;

		if (!table_read(id, &table) || !table.is_present)
			continue;
		/* Intel's small architectural table is present beside the model's own. */
		best = &tables[table_kind(&table)];
		if (table.nevents > best->nevents)
			*best = table;
	}
}

static bool fail_forced(const char *name, GError **error)
{
	g_autoptr(GString) known = g_string_new(NULL);
	pfm_pmu_info_t table;

	for (int id = PFM_PMU_NONE; id < TABLE_ID_LIMIT; id++)
		if (table_read(id, &table))
			g_string_append_printf(known, " %s", table.name);
	return fail_usage(error, FORCE_VARIABLE " names the unknown model '%s'; choose one of:%s",
			  name, known->str);
}

static struct core table_example(const pfm_pmu_info_t *table)
{
	struct core core = { .vendor = table_vendor(table), .kind = table_kind(table) };

	for (size_t i = 0; i < G_N_ELEMENTS(examples) && !core.family; i++) {
		if (g_str_has_prefix(table->name, examples[i].prefix)) {
			core.family = examples[i].family;
			core.model = examples[i].model;
		}
	}
	return core;
}

bool model_identify(struct model *model, GError **error)
{
	const char *forced = getenv(FORCE_VARIABLE);
	pfm_pmu_info_t tables[CORE_KIND_COUNT], *table;
	struct processor processor;

	tables_find(tables);
	table = &tables[tables[CORE_MAIN].name ? CORE_MAIN : CORE_EFFICIENT];
	if (forced && !table->name)
		return fail_forced(forced, error);

	processor_detect(&processor);
	*model = (struct model){
		.name = table->name,
		.description = table->desc,
		.is_forced = forced,
		.core = forced ? table_example(table) : processor.groups[0].core,
	};
	return true;
}

/* libpfm 4.13 gives TOPDOWN.BACKEND_BOUND_SLOTS and its kin event 0, which means a fixed counter.
 */
static u64 slots_code_mend(const char *name, u64 code)
{
	bool is_wrong = strcasestr(name, "TOPDOWN") && strcasestr(name, "_SLOTS") &&
			!(code & SELECTOR_EVENT) && (code & SELECTOR_UMASK) < FIRST_METRIC_UMASK;

	return is_wrong ? code | (SELECTOR_INTEL_SLOTS & SELECTOR_EVENT) : code;
}

static enum model_result table_encode(const pfm_pmu_info_t *table, const char *name,
				      struct event_bits *bits)
{
	g_autofree char *full_name = g_strdup_printf("%s::%s", table->name, name);
	u64 codes[8] = {};
	pfm_pmu_encode_arg_t argument = {
		.codes = codes,
		.count = G_N_ELEMENTS(codes),
		.size = sizeof(argument),
	};

	switch (pfm_get_os_event_encoding(strstr(name, "::") ? name : full_name,
					  PFM_PLM0 | PFM_PLM3, PFM_OS_NONE, &argument)) {
	case PFM_SUCCESS:
		break;
	case PFM_ERR_NOTFOUND:
		return MODEL_NO_EVENT;
	case PFM_ERR_UMASK:
		return MODEL_NEEDS_UMASK;
	default:
		return MODEL_BAD_ATTRIBUTE;
	}

	/* libpfm's own ways to name privilege levels would be dropped without a word. */
	if (table_vendor(table) == PMU_VENDOR_ARM) {
		if (strpbrk(name, ":."))
			return MODEL_BAD_ATTRIBUTE;
		codes[0] &= SELECTOR_ARM_EVENT;
	} else {
		if ((codes[0] & SELECTOR_X86_CONTROL) != SELECTOR_X86_CONTROL)
			return MODEL_BAD_ATTRIBUTE;
		codes[0] = slots_code_mend(name, codes[0] & ~SELECTOR_X86_CONTROL);
	}
	*bits = (struct event_bits){ .selector = codes[0], .extra = codes[1], .exists = true };
	return MODEL_FOUND;
}

enum model_result model_find(const char *name, struct event *event)
{
	g_autofree char *upper = g_ascii_strup(name, -1);
	enum model_result result = MODEL_NO_EVENT;
	pfm_pmu_info_t tables[CORE_KIND_COUNT];

	tables_find(tables);
	*event = (struct event){ .perf_type = PERF_TYPE_RAW, .in_user = true, .in_kernel = true };
	g_strlcpy(event->name, upper, sizeof(event->name));
	for (int kind = 0; kind < CORE_KIND_COUNT; kind++) {
		enum model_result outcome;

		if (!tables[kind].name)
			continue;
		event->vendor = table_vendor(&tables[kind]);
		outcome = table_encode(&tables[kind], name, &event->bits[kind]);
		if (outcome == MODEL_FOUND || result == MODEL_NO_EVENT)
			result = outcome;
	}
	return result;
}

static void event_visit(int index, model_visitor *visit, void *context)
{
	pfm_event_info_t event = { .size = sizeof(event) };
	bool has_umasks = false;

	if (pfm_get_event_info(index, PFM_OS_NONE, &event) != PFM_SUCCESS)
		return;
	for (int i = 0; i < event.nattrs; i++) {
		pfm_event_attr_info_t umask = { .size = sizeof(umask) };
		g_autofree char *name = NULL;

		if (pfm_get_event_attr_info(index, i, PFM_OS_NONE, &umask) != PFM_SUCCESS ||
		    umask.type != PFM_ATTR_UMASK)
			continue;
		name = g_strdup_printf("%s.%s", event.name, umask.name);
		visit(context, name, umask.desc, umask.is_precise);
		has_umasks = true;
	}
	if (!has_umasks)
		visit(context, event.name, event.desc, event.is_precise);
}

void model_visit(model_visitor *visit, void *context)
{
	pfm_pmu_info_t tables[CORE_KIND_COUNT];

	tables_find(tables);
	for (int kind = 0; kind < CORE_KIND_COUNT; kind++)
		for (int index = tables[kind].name ? tables[kind].first_event : -1; index >= 0;
		     index = pfm_get_event_next(index))
			event_visit(index, visit, context);
}
