// SPDX-License-Identifier: GPL-2.0-only
/* Checks the containers and filters of analyze/, and how figures and names are shortened. */
#include <math.h>

#include "analyze/capture_events.h"
#include "analyze/filter.h"
#include "analyze/interner.h"
#include "analyze/report/spread.h"
#include "analyze/stacks.h"
#include "output/printer.h"
#include "output/text/human.h"
#include "support/unit.h"

static void stacks_come_back_and_equal_ones_share_an_id(void **state)
{
	g_autoptr(GHashTable) ids = g_hash_table_new_full(g_bytes_hash, g_bytes_equal,
							  (GDestroyNotify)g_bytes_unref, NULL);
	g_autoptr(GArray) read = g_array_new(FALSE, FALSE, sizeof(u32));
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	struct stacks stacks;

	stacks_init(&stacks);
	for (int round = 0; round < 20000; round++) {
		u32 frames[8], depth = (u32)g_rand_int_range(random, 1, 9), id;
		GBytes *key;

		for (u32 i = 0; i < depth; i++)
			frames[i] = (u32)g_rand_int_range(random, 0, 3);
		id = stacks_add(&stacks, frames, depth);
		stacks_read(&stacks, id, read);
		assert_int_equal(read->len, depth);
		assert_memory_equal(read->data, frames, depth * sizeof(u32));
		key = g_bytes_new(frames, depth * sizeof(u32));
		assert_int_equal(GPOINTER_TO_UINT(g_hash_table_lookup(ids, key)) ?: id, id);
		g_hash_table_insert(ids, key, GUINT_TO_POINTER(id));
	}
	stacks_deinit(&stacks);
}

static void interner_numbers_densely(void **state)
{
	struct interner interner = {};

	for (u32 i = 0; i < 2000; i++) {
		g_autofree char *text = g_strnfill(i % 1000, 'x');

		assert_int_equal(interner_add_text(&interner, text), i % 1000);
		assert_string_equal(interner_text(&interner, i % 1000), text);
	}
	interner_deinit(&interner);
}

static void spread_counts_absent_runs_as_zero(void **state)
{
	struct spread spread = {};

	spread_add(&spread, 4);
	spread_add(&spread, 8);
	spread_pad(&spread, 4);
	assert_true(fabs(spread.mean - 3) < 1e-9);
	assert_true(fabs(spread_deviation(&spread) - sqrt(44.0 / 3)) < 1e-9);
	assert_int_equal(spread.least, 0);
	assert_int_equal(spread.most, 8);
}

static void capture_events_stays_bounded_and_loses_no_count(void **state)
{
	struct capture_events capture_events;
	u64 samples = 0;

	capture_events_init(&capture_events, 0);
	for (u64 i = 0; i < 50000; i++) {
		u64 time_ns = i * i * NS_PER_MS;

		capture_events_add(
			&capture_events,
			&(struct record){ RECORD_LOSS, .loss = { time_ns, time_ns, .count = 2,
								 .cause = (u32)i % 7 } });
		capture_events_add(
			&capture_events,
			&(struct record){ RECORD_MARK, .task = { time_ns, .name = "m" } });
		capture_events_add(
			&capture_events,
			&(struct record){ RECORD_PAUSE, .pause = { time_ns, 1, !(i & 1) } });
	}
	capture_events_finish(&capture_events, UINT64_MAX);
	array_for_each(struct loss_span, loss, capture_events.losses)
		samples += loss->samples;
	assert_int_equal(samples, 100000);
	assert_in_range(capture_events.losses->len, 2, 1024);
	assert_int_equal(capture_events.marks->len, CAPTURE_EVENTS_MAX);
	assert_int_equal(capture_events.mark_count, 50000);
	assert_int_equal(capture_events.pauses->len, CAPTURE_EVENTS_MAX);
	assert_int_equal(capture_events.pause_count, 25000);
	capture_events_deinit(&capture_events);
}

static void patterns_take_commas_either_way(void **state)
{
	struct filter filter;

	filter_init(&filter);
	filter.threads = (struct name_filter){ g_ptr_array_new(), g_ptr_array_new() };
	g_ptr_array_add(filter.threads.include, "a, b*");
	g_ptr_array_add(filter.threads.exclude, "bad");
	assert_true(name_filter_keeps(&filter.threads, (const char *[]){ "a", NULL }));
	assert_true(name_filter_keeps(&filter.threads, (const char *[]){ "a, b", NULL }));
	assert_true(name_filter_keeps(&filter.threads, (const char *[]){ "7", "b\xe2", NULL }));
	assert_false(name_filter_keeps(&filter.threads, (const char *[]){ "a", "bad", NULL }));
	assert_false(name_filter_keeps(&filter.threads, (const char *[]){ "ab", NULL }));
	filter_deinit(&filter);
}

static void figures_round_across_units(void **state)
{
	struct event_summary time = { .record.flags = EVENT_IS_TIME }, cycles = {};

	assert_string_equal(human_count(0).text, "0");
	assert_string_equal(human_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
	assert_string_equal(human_share(1e-9).text, "<0.01%");
	assert_string_equal(human_weight(&time, 999600).text, "1.00 ms");
	assert_string_equal(human_weight(&time, 86400 * NS_PER_S).text, "86400 s");
	assert_string_equal(human_weight(&cycles, 999).text, "999");
	assert_string_equal(human_weight(&cycles, 99960000).text, "100 M");
}

static void shortened_text_never_exceeds_its_width(void **state)
{
	const char *name = "a漢字e\u0301::b<漢, 字>::c";

	for (u32 width = 2; width < 30; width++) {
		g_autofree char *text =
			printer_shorten(&(struct printer){ .has_unicode = width & 1 }, name, width);

		assert_true(g_utf8_validate(text, -1, NULL));
		assert_in_range(text_width(text), MIN(width, text_width(name)) - 2, width);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(stacks_come_back_and_equal_ones_share_an_id),
		cmocka_unit_test(interner_numbers_densely),
		cmocka_unit_test(spread_counts_absent_runs_as_zero),
		cmocka_unit_test(capture_events_stays_bounded_and_loses_no_count),
		cmocka_unit_test(patterns_take_commas_either_way),
		cmocka_unit_test(figures_round_across_units),
		cmocka_unit_test(shortened_text_never_exceeds_its_width),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
