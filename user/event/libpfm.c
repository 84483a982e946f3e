// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <perfmon/pfmlib.h>

#include "base/shortage.h"
#include "event/libpfm.h"
#include "event/selector.h"
#include "event/vendor_table.h"

/* The installed library may have more tables than its header had when blip was built. */
#define TABLE_ID_LIMIT (2 * PFM_PMU_MAX)
/* With event 0, unit masks from this one on stand for the fields of PERF_METRICS. */
#define FIRST_METRIC_UMASK 0x8000

/* A processor for each of libpfm's x86 tables, by the start of its name; the last match holds. */
static const struct example {
	const char *prefix;
	u32 family;
	u32 model;
	u32 stepping;
} examples[] = {
	{ "core", 6, 0x0f },
	{ "atom", 6, 0x1c },
	{ "nhm", 6, 0x1a },
	{ "nhm_ex", 6, 0x2e },
	{ "wsm", 6, 0x25 },
	{ "wsm_dp", 6, 0x2c },
	{ "snb", 6, 0x2a },
	{ "snb_ep", 6, 0x2d },
	{ "ivb", 6, 0x3a },
	{ "ivb_ep", 6, 0x3e },
	{ "hsw", 6, 0x3c },
	{ "hsw_ep", 6, 0x3f },
	{ "bdw", 6, 0x3d },
	{ "bdw_ep", 6, 0x4f },
	{ "skl", 6, 0x5e },
	{ "skx", 6, 0x55 },
	{ "clx", 6, 0x55, 5 },
	{ "icl", 6, 0x7e },
	{ "icx", 6, 0x6a },
	{ "spr", 6, 0x8f },
	{ "gnr", 6, 0xad },
	{ "adl", 6, 0x97 },
	{ "slm", 6, 0x37 },
	{ "glm", 6, 0x5c },
	{ "tmt", 6, 0x86 },
	{ "knl", 6, 0x57 },
	{ "knm", 6, 0x85 },
	{ "amd64_fam15h", 0x15, 0 },
	{ "amd64_fam17h", 0x17, 0x01 },
	{ "amd64_fam17h_zen2", 0x17, 0x31 },
	{ "amd64_fam19h_zen3", 0x19, 0x01 },
	{ "amd64_fam19h_zen4", 0x19, 0x11 },
	{ "amd64_fam1ah", 0x1a, 0x02 },
};

static enum pmu_vendor name_vendor(const char *name)
{
	if (g_str_has_prefix(name, "amd64"))
		return PMU_VENDOR_AMD;
	return g_str_has_prefix(name, "arm") ? PMU_VENDOR_ARM : PMU_VENDOR_INTEL;
}

/* A hybrid processor has two tables, named like adl_glc and adl_grt. */
static enum core_kind name_kind(const char *name)
{
	static const char *const efficient[] = { "_grt", "_cmt", "_skt", NULL };
	const char *suffix = strrchr(name, '_');

	return suffix && g_strv_contains(efficient, suffix) ? CORE_EFFICIENT : CORE_MAIN;
}

static struct core example_core(const struct example *example)
{
	return (struct core){
		.vendor = name_vendor(example->prefix),
		.family = example->family,
		.model = example->model,
		.stepping = example->stepping,
	};
}

struct core libpfm_example(const struct libpfm_table *table)
{
	struct core core = { .vendor = table->vendor };

	for (size_t i = 0; i < G_N_ELEMENTS(examples); i++)
		if (g_str_has_prefix(table->name, examples[i].prefix))
			core = example_core(&examples[i]);
	core.kind = name_kind(table->name);
	return core;
}

/* libpfm's name for a processor that shares its vendor's table with @core. */
static const char *example_name(const struct core *core)
{
	const char *wanted = vendor_processor_name(core);

	for (size_t i = 0; i < G_N_ELEMENTS(examples); i++) {
		struct core example = example_core(&examples[i]);

		if (wanted ? !g_strcmp0(vendor_processor_name(&example), wanted) :
			     example.family == core->family && example.model == core->model)
			return examples[i].prefix;
	}
	return "none";
}

/* The environment is the only way to choose libpfm's processor. */
static void library_initialize(const struct core *like)
{
	g_autofree char *forced = g_strdup(getenv(FORCE_VARIABLE));

	if (like)
		setenv(FORCE_VARIABLE, example_name(like), 1);
	errno = 0;
	pfm_initialize();
	shortage_note(errno);
	if (like && forced)
		setenv(FORCE_VARIABLE, forced, 1);
	else if (like)
		unsetenv(FORCE_VARIABLE);
}

static bool table_read(int id, pfm_pmu_info_t *table)
{
	*table = (pfm_pmu_info_t){ .size = sizeof(*table) };
	return pfm_get_pmu_info((pfm_pmu_t)id, table) == PFM_SUCCESS &&
	       table->type == PFM_PMU_TYPE_CORE;
}

void libpfm_start(const struct core *like, struct libpfm_table tables[CORE_KIND_COUNT])
{
	pfm_pmu_info_t info;

	memset(tables, 0, CORE_KIND_COUNT * sizeof(*tables));
	library_initialize(like);
	for (int id = PFM_PMU_NONE; id < TABLE_ID_LIMIT; id++) {
		struct libpfm_table *best;

		if (!table_read(id, &info) || !info.is_present)
			continue;
		/* Take the largest: Intel's small architectural table is present as well. */
		best = &tables[name_kind(info.name)];
		if (info.nevents > best->event_count)
			*best = (struct libpfm_table){ info.name, info.desc, name_vendor(info.name),
						       info.first_event, info.nevents };
	}
}

char *libpfm_model_names(void)
{
	GString *names = g_string_new(NULL);
	pfm_pmu_info_t info;

	for (int id = PFM_PMU_NONE; id < TABLE_ID_LIMIT; id++)
		if (table_read(id, &info))
			g_string_append_printf(names, " %s", info.name);
	return g_string_free(names, FALSE);
}

/* libpfm 4.13 gives events like TOPDOWN.BACKEND_BOUND_SLOTS code 0, which is a fixed counter. */
static u64 slots_code_mend(const char *name, u64 code)
{
	bool is_wrong = strcasestr(name, "TOPDOWN") && strcasestr(name, "_SLOTS") &&
			!(code & SELECTOR_EVENT) && (code & SELECTOR_UMASK) < FIRST_METRIC_UMASK;

	return is_wrong ? code | (SELECTOR_INTEL_SLOTS & SELECTOR_EVENT) : code;
}

/* @full_name is like "skl::UOPS_ISSUED:ANY:k=1:u=1:e=0". */
static char *plain_name_extract(const struct libpfm_table *table, const char *full_name)
{
	g_auto(GStrv) words = g_strsplit(full_name, ":", -1);
	GString *plain;

	if (g_strv_length(words) < 3 || !g_str_equal(words[0], table->name))
		return NULL;
	plain = g_string_new(words[2]);
	for (char **word = words + 3; *word; word++)
		if (!strchr(*word, '='))
			g_string_append_printf(plain, ":%s", *word);
	return g_string_free(plain, FALSE);
}

enum model_result libpfm_encode(const struct libpfm_table *table, const char *name,
				struct event_bits *bits, char **plain_name)
{
	g_autofree char *full_name = g_strdup_printf("%s::%s", table->name, name);
	g_autofree char *spelled_out = NULL;
	u64 codes[8] = {};
	pfm_pmu_encode_arg_t argument = {
		.codes = codes,
		.count = G_N_ELEMENTS(codes),
		.fstr = &spelled_out,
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

	/* Refuse libpfm's attributes for privilege levels, which would be dropped silently. */
	if (table->vendor == PMU_VENDOR_ARM) {
		if (strpbrk(name, ":."))
			return MODEL_BAD_ATTRIBUTE;
		codes[0] &= SELECTOR_ARM_EVENT;
	} else {
		if ((codes[0] & SELECTOR_X86_CONTROL) != SELECTOR_X86_CONTROL)
			return MODEL_BAD_ATTRIBUTE;
		codes[0] = slots_code_mend(name, codes[0] & ~SELECTOR_X86_CONTROL);
	}
	*bits = (struct event_bits){ .selector = codes[0], .extra = codes[1], .exists = true };
	if (plain_name)
		*plain_name = plain_name_extract(table, spelled_out);
	return MODEL_FOUND;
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

void libpfm_visit(const struct libpfm_table *table, model_visitor *visit, void *context)
{
	for (int index = table->first_event; index >= 0; index = pfm_get_event_next(index))
		event_visit(index, visit, context);
}
