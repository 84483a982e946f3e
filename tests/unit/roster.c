// SPDX-License-Identifier: GPL-2.0-only
/* For how long the target's processes are remembered. */
#include <unistd.h>

#include "record/perf_events/roster.h"
#include "support/unit.h"

/* No process has a PID from here on. */
#define GONE_PID (1U << 22)
#define GONE_COUNT 100000

static void the_gone_are_forgotten_a_whole_interval_later(void **state)
{
	const u64 step_ns = ROSTER_SWEEP_INTERVAL_NS;
	struct roster roster = {};

	roster_add(&roster, (u32)getpid(), 7, 7);
	for (u32 i = 0; i < GONE_COUNT; i++)
		roster_add(&roster, GONE_PID + i, 8, 8);
	roster_sweep(&roster, step_ns);
	roster_sweep(&roster, 2 * step_ns - 1);
	assert_int_equal(roster.until_ns.count, GONE_COUNT + 1);

	roster_add(&roster, GONE_PID, step_ns + 1, step_ns + 1);
	roster_sweep(&roster, 2 * step_ns);
	assert_true(roster_has(&roster, GONE_PID));
	assert_false(roster_has(&roster, GONE_PID + 1));

	roster_sweep(&roster, 3 * step_ns);
	assert_int_equal(roster.until_ns.count, 1);
	assert_true(roster_has(&roster, (u32)getpid()));
	assert_int_equal(table_get(&roster.from_ns, (u32)getpid()), 7);
	roster_deinit(&roster);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_gone_are_forgotten_a_whole_interval_later),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
