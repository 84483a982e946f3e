// SPDX-License-Identifier: GPL-2.0-only
/* No machine without a PMU can show skid, so the arithmetic behind the figure is tested here. */
#include <setjmp.h>
#include <stdarg.h>

#include "doctor/known_loops.h"
#include "doctor/selftest.h"

#include <cmocka.h>

#ifdef __x86_64__
#define INSTRUCTION_SIZE 3
#else
#define INSTRUCTION_SIZE 4
#endif

extern const char selftest_sled_top[], selftest_sled_branch[];

static void skid_counts_from_the_branch(void **state)
{
	u64 top = (uintptr_t)selftest_sled_top, branch = (uintptr_t)selftest_sled_branch;

	assert_int_equal(branch - top, 4096 * INSTRUCTION_SIZE);
	assert_int_equal(sled_skid(branch), 0);
	assert_int_equal(sled_skid(top), 1);
	assert_int_equal(sled_skid(branch - INSTRUCTION_SIZE), 4096);
	assert_int_equal(known_loop_at(branch), LOOP_SLED);
	assert_int_equal(known_loop_at(top - 1), LOOP_OTHER);
	loops_run_sled(NS_PER_MS);
}

static void skid_needs_enough_samples(void **state)
{
	g_autoptr(GArray) distances = g_array_new(FALSE, FALSE, sizeof(u32));
	struct skid none = {}, skid = {};

	skid_summarize(&none, distances);
	assert_non_null(none.absence);
	g_free(none.absence);
	for (u32 distance = 200; distance-- > 0;)
		g_array_append_val(distances, distance);
	skid_summarize(&skid, distances);
	assert_null(skid.absence);
	assert_int_equal(skid.median, 100);
	assert_int_equal(skid.percentile_90, 180);
}

static void cost_ignores_other_interruptions(void **state)
{
	g_autofree struct gaps *gaps = g_new0(struct gaps, 1);

	gaps->step_ns = 30;
	for (int i = 0; i < 100; i++) {
		gaps->lengths_ns[gaps->count++] = 1530;
		gaps->lengths_ns[gaps->count++] = i % 5 ? 200 : 4000000;
	}
	assert_int_equal(gaps_cost_ns(gaps, 100), 1500);
	assert_int_equal(gaps_cost_ns(gaps, 1000), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(skid_counts_from_the_branch),
		cmocka_unit_test(skid_needs_enough_samples),
		cmocka_unit_test(cost_ignores_other_interruptions),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
