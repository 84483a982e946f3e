// SPDX-License-Identifier: GPL-2.0-only
/* What driverless asks the kernel for when an event is precise. The answer does not matter here. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <cmocka.h>

#include "record/source/driverless/event_probe.h"

static struct perf_event_attr attr_for(const char *text, enum pmu_vendor vendor)
{
	const struct record_settings settings = {};
	struct target target = { .scope = SCOPE_COMMAND };
	struct source_request request = { &settings, &target, .frequency_hz = 4001 };
	const struct processor processor = { .groups[0].core.vendor = vendor, .group_count = 1 };
	struct perf_event_attr attr;

	assert_true(cpu_list_parse("0", &target.cpus, NULL));
	target.online = target.cpus;
	assert_true(event_list_parse(&request.events, text, NULL));
	/* Keeps the kernel in, also for a user who may not sample it. */
	request.events.events[0].modes_named = true;
	event_probe(&request.events.events[0], &request, &processor, &attr, NULL);
	assert_int_equal(attr.precise_ip, 2);
	return attr;
}

static void pebs_stays_out_of_guests(void **state)
{
	struct perf_event_attr attr = attr_for("cycles:p:sa=2000003", PMU_VENDOR_INTEL);

	assert_true(attr.exclude_guest);
	assert_int_equal(attr.sample_period, 2000003);
	/* With a clock of its own, the kernel cannot batch records past a switch of tasks. */
	assert_true(attr.use_clockid && attr.sample_type & PERF_SAMPLE_TIME);
}

static void ibs_gets_no_filter_and_whole_units(void **state)
{
	struct perf_event_attr attr = attr_for("cycles:p:sa=2000003", PMU_VENDOR_AMD);

	assert_false(attr.exclude_guest || attr.exclude_host || attr.exclude_hv ||
		     attr.exclude_idle || attr.exclude_user || attr.exclude_kernel);
	assert_int_equal(attr.sample_period, 2000016);
	assert_int_equal(attr_for("cycles:p", PMU_VENDOR_AMD).sample_freq, 4001);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(pebs_stays_out_of_guests),
		cmocka_unit_test(ibs_gets_no_filter_and_whole_units),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
