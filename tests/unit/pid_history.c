// SPDX-License-Identifier: GPL-2.0-only
/* For how long the target's processes are remembered. */
#include <unistd.h>

#include "record/perf_events/pid_history.h"
#include "support/unit.h"

/* No process has a PID from here on. */
#define GONE_PID (1U << 22)
#define GONE_COUNT 100000

static void the_gone_are_forgotten_a_whole_interval_later(void **state)
{
	const u64 step_ns = PID_HISTORY_SWEEP_INTERVAL_NS;
	struct pid_history history = {};

	pid_history_add(&history, (u32)getpid(), 7, 7);
	for (u32 i = 0; i < GONE_COUNT; i++)
		pid_history_add(&history, GONE_PID + i, 8, 8);
	pid_history_sweep(&history, step_ns);
	pid_history_sweep(&history, 2 * step_ns - 1);
	assert_int_equal(history.until_ns.count, GONE_COUNT + 1);

	pid_history_add(&history, GONE_PID, step_ns + 1, step_ns + 1);
	pid_history_sweep(&history, 2 * step_ns);
	assert_true(pid_history_has(&history, GONE_PID));
	assert_false(pid_history_has(&history, GONE_PID + 1));

	pid_history_sweep(&history, 3 * step_ns);
	assert_int_equal(history.until_ns.count, 1);
	assert_true(pid_history_has(&history, (u32)getpid()));
	assert_int_equal(table_get(&history.from_ns, (u32)getpid()), 7);
	pid_history_deinit(&history);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_gone_are_forgotten_a_whole_interval_later),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
