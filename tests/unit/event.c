// SPDX-License-Identifier: GPL-2.0-only
/* From typed event names to the codes and counters of each vendor's cores. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "event/builtin.h"
#include "event/catalog.h"

#include <cmocka.h>

#define ALL UINT32_MAX

static const struct core haswell = { PMU_VENDOR_INTEL, CORE_MAIN, 6, 0x3c };
static const struct core skylake = { PMU_VENDOR_INTEL, CORE_MAIN, 6, 0x5e };
static const struct core broadwell = { PMU_VENDOR_INTEL, CORE_MAIN, 6, 0x3d };
static const struct core core2 = { PMU_VENDOR_INTEL, CORE_MAIN, 6, 0x17 };
static const struct core sapphire = { PMU_VENDOR_INTEL, CORE_MAIN, 6, 0x8f };
static const struct core bulldozer = { PMU_VENDOR_AMD, CORE_MAIN, 0x15, 1 };
static const struct core ice_lake = { PMU_VENDOR_INTEL, CORE_MAIN, 6, 0x7e };
static const struct core alder_big = { PMU_VENDOR_INTEL, CORE_MAIN, 6, 0x97, 4 };
static const struct core alder_small = { PMU_VENDOR_INTEL, CORE_EFFICIENT, 6, 0x97, 10 };
static const struct core future_intel = { PMU_VENDOR_INTEL, CORE_MAIN, 19, 1 };
static const struct core zen2 = { PMU_VENDOR_AMD, CORE_MAIN, 0x17, 0x31 };
static const struct core zen4 = { PMU_VENDOR_AMD, CORE_MAIN, 0x19, 0x11 };
static const struct core arm = { PMU_VENDOR_ARM };

static struct event_list list_of(const char *text)
{
	g_autoptr(GError) error = NULL;
	struct event_list list = {};

	if (!event_list_parse(&list, text, &error))
		fail_msg("%s: %s", text, error->message);
	return list;
}

static struct event event_of(const char *text)
{
	struct event_list list = list_of(text);

	assert_int_equal(list.count, 1);
	return list.events[0];
}

static void assert_says(const GError *error, const char *part)
{
	if (!error || !strstr(error->message, part))
		fail_msg("wanted '%s' in '%s'", part, error ? error->message : "no error");
}

static void x86_require(void)
{
	if (!(ON_THIS_ARCHITECTURE & ON_INTEL)) {
		print_message("libpfm has x86 tables only on x86\n");
		skip();
	}
}

static void vtune_spelling(void **state)
{
	struct event_list list = list_of(
		" cpu_clk_unhalted.Ref_TSC : SA = 1.8M , CPU_CLK_UNHALTED,inst_retired:any:uP");

	assert_int_equal(list.count, 3);
	assert_string_equal(list.events[0].name, "CPU_CLK_UNHALTED.REF_TSC");
	assert_int_equal(list.events[0].period, 1800000);
	assert_true(event_is_cycles(&list.events[1]));
	assert_int_equal(list.events[1].period, 0);
	assert_true(list.events[1].in_user && list.events[1].in_kernel);
	assert_false(list.events[1].modes_named || list.events[1].is_default);
	assert_string_equal(list.events[2].name, "INST_RETIRED.ANY:u");
	assert_false(list.events[2].in_kernel);
	assert_int_equal(list.events[2].precision, PRECISION_REQUIRED);
}

static void defaults_and_time(void **state)
{
	struct event cycles = event_default(true), time = event_default(false);

	assert_true(event_is_cycles(&cycles) && cycles.is_default);
	assert_int_equal(cycles.precision, PRECISION_PREFERRED);
	assert_true(time.is_time && !event_needs_pmu(&time));
	assert_int_equal(event_of("CPU-Clock:sa=250us").period, 250000);
	assert_false(event_of("page-faults").is_time);
}

static void twins_get_distinct_names(void **state)
{
	struct event_list list = list_of("cycles:sa=5000,cycles:sa=7000,cycles:k,cycles:p");

	assert_string_equal(list.events[0].name, "cycles");
	assert_string_equal(list.events[1].name, "cycles:sa=7000");
	assert_string_equal(list.events[2].name, "cycles:k");
	assert_string_equal(list.events[3].name, "cycles:p");
}

static void raw_forms_agree(void **state)
{
	static const char *const forms[] = {
		"r18401c2",
		"R0x1D701C2",
		"event=0xc2,umask=1,cmask=1,inv,edge",
		"umask=0x01, EVENT=194:inv=1:edge:cmask=1",
		"cpu/event=0xc2,umask=1,cmask=1,inv,edge/",
	};
	struct event_list list;

	x86_require();
	for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
		struct event event = event_of(forms[i]);

		assert_int_equal(event_config(&event, &skylake), 0x18401c2);
	}
	list = list_of("event=1,umask=2:sa=9000:u,event=3,cpu/event=4,period=70/k,cycles");
	assert_int_equal(list.count, 4);
	assert_int_equal(list.events[0].period, 9000);
	assert_int_equal(event_config(&list.events[1], &zen2), 3);
	assert_int_equal(list.events[2].period, 70);
	assert_false(list.events[2].in_user);
}

static void bad_text_is_refused(void **state)
{
	static const char *const cases[][2] = {
		{ "", "name is missing" },
		{ "cycles,", "name is missing" },
		{ ":u", "name is missing" },
		{ "cycels", "did you mean cycles" },
		{ "cyc les", "did you mean cycles" },
		{ "branch_misses", "did you mean branch-misses" },
		{ "INST_RETRIED.ANY", "did you mean INST_RETIRED.ANY" },
		{ "ref", "ref-cycles" },
		{ "cycles:x", "does not take ':x'" },
		{ "r003c:z", "does not take ':z'" },
		{ "cycles:sa=5:sa=6", "does not take ':sa=6'" },
		{ "cycles:sa=0", "out of range" },
		{ "cycles:sa=1e18", "out of range" },
		{ "cycles:sa=many", "cycles:sa" },
		{ "cpu-clock:sa=100", "10us" },
		{ "cpu-clock:p", "no precise form" },
		{ "cycles,CYCLES", "twice" },
		{ "r123456789abcdef01", "64 bits" },
		{ "event=0x12345", "bits" },
		{ "cpu/event=1,bogus=2/", "unknown term 'bogus=2'" },
		{ "period=5", "lacks event" },
		{ "uncore_imc/event=1/", "uncore_imc" },
		{ "cpu/event=1", "cannot read" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(GError) error = NULL;
		struct event_list list = {};

		assert_false(event_list_parse(&list, cases[i][0], &error));
		assert_says(error, cases[i][1]);
		assert_int_equal(error->code, BLIP_ERROR_USAGE);
	}
}

static void limits_hold(void **state)
{
	g_autofree char *long_name = g_strnfill(100000, 'x');
	struct event_list list = {};

	assert_false(event_list_parse(&list, long_name, NULL));
	for (int i = 0; i <= EVENT_LIST_MAX; i++) {
		g_autofree char *code = g_strdup_printf("r%04x", i + 1);

		assert_int_equal(event_list_parse(&list, code, NULL), i < EVENT_LIST_MAX);
	}
}

static void direct_codes(void **state)
{
	static const struct {
		const char *text;
		const struct core *core;
		struct event_code code;
	} cases[] = {
		{ "CPU_CLK_UNHALTED.THREAD", &skylake, { 0x3c, ALL, 2 } },
		{ "CPU_CLK_UNHALTED.REF_TSC", &future_intel, { 0x300, 0, 4 } },
		{ "INST_RETIRED.ANY", &alder_small, { 0xc0, ALL, 1 } },
		{ "cache-misses", &future_intel, { 0x412e, ALL, 0 } },
		{ "r0200", &ice_lake, { 0x3c, ALL, 2 } },
		{ "r0100", &skylake, { 0xc0, ALL, 1 } },
		{ "r0100", &ice_lake, { 0x100, 0, 1 } },
		{ "TOPDOWN.SLOTS", &alder_big, { 0x400, 0, 8 } },
		{ "r100003c", &skylake, { 0x100003c, 0xff, 0 } },
		{ "INST_RETIRED.PREC_DIST", &skylake, { 0x1c0, 0x2, 0 } },
		{ "mem_load_retired.l3_miss", &skylake, { 0x20d1, 0xf, 0 } },
		{ "r14a3", &ice_lake, { 0x14a3, 0xff, 0 } },
		{ "r08a3", &ice_lake, { 0x08a3, 0xf, 0 } },
		{ "r08a3", &haswell, { 0x08a3, 0x4, 0 } },
		{ "r04a4", &alder_big, { 0x04a4, 0x1, 0 } },
		{ "r04a4", &alder_small, { 0x04a4, 0xf, 0 } },
		/* CYCLE_ACTIVITY.STALLS_L1D_MISS, _L2_MISS and _L3_MISS */
		{ "rc000ca3", &sapphire, { 0xc000ca3, 0xf, 0 } },
		{ "r50005a3", &alder_big, { 0x50005a3, 0xf, 0 } },
		{ "r60006a3", &sapphire, { 0x60006a3, 0xf, 0 } },
		{ "r40004a3", &sapphire, { 0x40004a3, 0xff, 0 } },
		/* Without SMT these cores have eight counters, but not for every event. */
		{ "r04d4", &skylake, { 0x04d4, 0xf, 0 } },
		{ "r01d3", &skylake, { 0x01d3, 0xf, 0 } },
		{ "r140014a3", &skylake, { 0x140014a3, 0xf, 0 } },
		{ "r010e", &skylake, { 0x010e, 0xff, 0 } },
		{ "r019c", &haswell, { 0x019c, 0xf, 0 } },
		{ "r01d3", &broadwell, { 0x01d3, 0xf, 0 } },
		/* No table has these: another count mask, unit mask or event. */
		{ "r20014a3", &skylake, { 0x20014a3, 0xf, 0 } },
		{ "r0fd3", &skylake, { 0x0fd3, 0xf, 0 } },
		{ "r01de", &sapphire, { 0x01de, 0xf, 0 } },
		{ "r01cb", &core2, { 0x01cb, 0x1, 0 } },
		{ "event=0x1c0", &bulldozer, { 0x1000000c0, 0x38, 0 } },
		{ "event=0x1d8", &bulldozer, { 0x1000000d8, 0x7, 0 } },
		{ "CPU_CLK_UNHALTED.THREAD", &zen2, { 0x76, ALL, 0 } },
		{ "ref-cycles", &zen4, { 0x100000120, ALL, 0 } },
		{ "event=0x1c0,umask=2", &zen4, { 0x1000002c0, ALL, 0 } },
		{ "cycles", &arm, { 0x11, ALL, 1 } },
		{ "INST_RETIRED.ANY", &arm, { 0x08, ALL, 0 } },
		{ "L1-dcache-load-misses", &arm, { 0x03, ALL, 0 } },
	};

	x86_require();
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct event event = event_of(cases[i].text);
		struct event_code code;

		if (!event_to_direct(&event, cases[i].core, &code, NULL) ||
		    memcmp(&code, &cases[i].code, sizeof(code)) != 0)
			fail_msg("case %zu, %s", i, cases[i].text);
	}
}

static void direct_refusals(void **state)
{
	static const struct {
		const char *text;
		const struct core *core;
		const char *reason;
		bool perf_can;
	} cases[] = {
		{ "FRONTEND_RETIRED.DSB_MISS", &skylake, "second register", true },
		{ "event=0xb7,umask=1,offcore_rsp=0x10001", &skylake, "second register", true },
		{ "r01b7", &skylake, "second register", true },
		{ "r01bb", &haswell, "second register", true },
		{ "event=0xc6,umask=1,cmask=1", &ice_lake, "second register", true },
		{ "r012b", &alder_big, "second register", true },
		{ "r02b7", &alder_small, "second register", true },
		{ "r04c2", &sapphire, "second register", true },
		{ "ra8001c0", &skylake, "no counter", true },
		{ "r20d1", &haswell, "sibling", true },
		{ "r20d1", &future_intel, "this model's rules", true },
		{ "rff03", &zen2, "pair", true },
		{ "page-faults", &skylake, "not by the PMU", true },
		{ "LLC-load-misses", &skylake, "kernel's driver", true },
		{ "TOPDOWN.SLOTS", &skylake, "cannot count" },
		{ "TOPDOWN.SLOTS", &alder_small, "--cpus" },
		{ "LONGEST_LAT_CACHE.MISS", &zen2, "Intel processors only" },
		{ "event=0x1c0", &skylake, "AMD processors only" },
		{ "r08003c", &skylake, "0x80000" },
	};

	x86_require();
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct event event = event_of(cases[i].text);
		g_autoptr(GError) error = NULL;
		struct perf_event_attr attr = {};
		struct event_code code;

		assert_false(event_to_direct(&event, cases[i].core, &code, &error));
		assert_says(error, cases[i].reason);
		assert_int_equal(event_to_perf(&event, cases[i].core, &attr, NULL),
				 cases[i].perf_can);
	}
}

static void perf_attributes(void **state)
{
	struct event_list list;
	struct perf_event_attr attr = {};

	x86_require();
	list = list_of("instructions:u:p,r01c2:k,FRONTEND_RETIRED.DSB_MISS,cpu-clock");
	assert_true(event_to_perf(&list.events[0], &alder_small, &attr, NULL));
	assert_int_equal(attr.type, PERF_TYPE_HARDWARE);
	assert_int_equal(attr.config, 10ULL << 32 | PERF_COUNT_HW_INSTRUCTIONS);
	assert_true(attr.exclude_kernel && !attr.exclude_user && attr.precise_ip == 2);
	assert_true(event_to_perf(&list.events[1], &alder_small, &attr, NULL));
	assert_true(attr.type == 10 && attr.config == 0x1c2 && attr.exclude_user);
	assert_true(event_to_perf(&list.events[2], &skylake, &attr, NULL));
	assert_true(attr.type == PERF_TYPE_RAW && attr.config == 0x1c6 && attr.config1 == 0x11);
	assert_true(event_to_perf(&list.events[3], &alder_small, &attr, NULL));
	assert_true(attr.type == PERF_TYPE_SOFTWARE && attr.config == PERF_COUNT_SW_CPU_CLOCK);
}

static void model_attributes(void **state)
{
	g_autoptr(GError) needs_umask = NULL, privilege = NULL;
	struct event_list list = {};
	struct event event;

	x86_require();
	event = event_of("uops_issued:any:c=1:i:sa=50k:u");
	assert_int_equal(event_config(&event, &skylake), 0x180010e);
	assert_int_equal(event.period, 50000);
	assert_false(event_list_parse(&list, "MEM_LOAD_RETIRED", &needs_umask));
	assert_says(needs_umask, "needs a unit mask, as in MEM_LOAD_RETIRED.");
	assert_false(event_list_parse(&list, "UOPS_ISSUED.ANY:u=1", &privilege));
	assert_says(privilege, "does not take ':u=1'");
}

static void arm_names(void **state)
{
	struct event event = builtin_event(builtin_find("stall_backend", ON_ARM));
	struct event_code code;

	assert_true(event_to_direct(&event, &arm, &code, NULL));
	assert_int_equal(code.selector, 0x24);
	assert_false(event_may_exist(&event, &skylake));
	assert_null(builtin_find("STALL_BACKEND", ON_X86));
}

static void every_listed_name_parses(void **state)
{
	g_autoptr(GArray) catalog = NULL;

	x86_require();
	catalog = catalog_new(&skylake);
	assert_true(catalog->len > 400);
	array_for_each(const struct catalog_entry, entry, catalog) {
		g_autofree char *typed = g_ascii_strdown(entry->event.name, -1);
		struct event event = event_of(typed);

		assert_string_equal(event.name, entry->event.name);
		assert_int_equal(event_config(&event, &skylake),
				 event_config(&entry->event, &skylake));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(vtune_spelling),
		cmocka_unit_test(defaults_and_time),
		cmocka_unit_test(twins_get_distinct_names),
		cmocka_unit_test(raw_forms_agree),
		cmocka_unit_test(bad_text_is_refused),
		cmocka_unit_test(limits_hold),
		cmocka_unit_test(direct_codes),
		cmocka_unit_test(direct_refusals),
		cmocka_unit_test(perf_attributes),
		cmocka_unit_test(model_attributes),
		cmocka_unit_test(arm_names),
		cmocka_unit_test(every_listed_name_parses),
	};

	if (ON_THIS_ARCHITECTURE & ON_INTEL)
		setenv("LIBPFM_FORCE_PMU", "skl", 1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
