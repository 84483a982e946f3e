// SPDX-License-Identifier: GPL-2.0-only
/* Checks that aggregators can share a pass, and that the names outlive it. */
#include <stdlib.h>

#include "analyze/waits/concurrency.h"
#include "analyze/waits/waits.h"
#include "output/export/export.h"
#include "support/memory_capture.h"
#include "support/unit.h"

#define KERNEL_ADDR 0xffffffff81000000

enum view {
	FOLDED,
	SCRIPT,
	WAITS,
	CONCURRENCY,
	VIEW_COUNT
};

/* Two threads take turns to wait for a lock, and have samples of two events in two functions. */
static int capture_make(void **state)
{
	const struct record facts[] = {
		{ RECORD_SWITCHES, .switches = { .cpu_count = 2 } },
		{ RECORD_KERNEL_SYMBOL, .kernel_symbol = { KERNEL_ADDR, 1, "work", "" } },
		{ RECORD_KERNEL_SYMBOL, .kernel_symbol = { KERNEL_ADDR + 1, 1, "futex_wait", "" } },
	};
	u64 time_ns = MEMORY_CAPTURE_START_NS;
	struct capture_stream *intervals;
	g_auto(MemoryCapture) capture;

	memory_capture_init(&capture, (struct capture_limit){});
	intervals = capture_stream_new_for_intervals(capture.writer, capture.sink);
	for (size_t i = 0; i < G_N_ELEMENTS(facts); i++)
		capture_write(capture.writer, &facts[i]);
	for (u32 i = 0; i < 60; i++, time_ns += NS_PER_MS) {
		struct sample sample = { time_ns,   KERNEL_ADDR + i / 45, NS_PER_MS,	      7,
					 7 + i % 2, .event = i % 3 == 0,  .mode = MODE_KERNEL };
		struct record turn = { RECORD_SCHED_INTERVAL,
				       .interval = { sample, .waker_name = "" } };

		capture_stream_sample(capture.stream, &sample);
		turn.interval.sample.event = STATE_RUNNING;
		capture_stream_write(intervals, &turn);
		turn.interval = (struct record_sched_interval){ { time_ns, KERNEL_ADDR + 1,
								  NS_PER_MS, 7, 8 - i % 2, 0,
								  STATE_BLOCKED, MODE_KERNEL },
								.argument = 0x1000,
								7,
								sample.tid,
								"peer" };
		capture_stream_write(intervals, &turn);
	}
	capture_stream_flush(intervals);
	memory_capture_close(&capture, time_ns);
	capture_stream_free(intervals);
	return !g_file_set_contents("c.blip", (char *)capture.bytes->data, capture.bytes->len,
				    NULL);
}

/* Feeds the views in @mask from one pass, and names their rows when its iterator is gone. */
static void views_read(u32 mask, char **texts)
{
	const struct filter filter = { .until_ns = UINT64_MAX };
	const struct dataset_options options = { (const char *[]){ "c.blip", NULL },
						 .filter = &filter };
	const struct export_options plain = {};
	g_autoptr(Dataset) data = dataset_open(&options, NULL);
	g_autoptr(Waits) waits = waits_new(data, NULL);
	g_autoptr(Concurrency) concurrency = concurrency_new(data, BY_FUNCTION, NULL);
	struct aggregator *all[VIEW_COUNT] = { [WAITS] = &waits->aggregator,
					       &concurrency->aggregator };
	struct aggregator *fed[VIEW_COUNT + 1] = {};
	FILE *out[VIEW_COUNT];
	size_t size, count = 0;

	for (enum view view = 0; view < VIEW_COUNT; view++)
		out[view] = open_memstream(&texts[view], &size);
	all[FOLDED] = folded_exporter.begin(out[FOLDED], data, &plain);
	all[SCRIPT] = script_exporter.begin(out[SCRIPT], data, &plain);
	for (enum view view = 0; view < VIEW_COUNT; view++)
		if (mask & 1 << view)
			fed[count++] = all[view];
	assert_true(pass_run(data, fed, NULL));

	folded_exporter.end(out[FOLDED], all[FOLDED], &plain);
	script_exporter.end(out[SCRIPT], all[SCRIPT], &plain);
	array_for_each(const struct wait_row, row, waits->rows) {
		g_autofree char *site = wait_site_describe(&waits->names, row->cause.stack);

		fprintf(out[WAITS], "%u in %s for %s: %" PRIu64 " ns\n",
			thread_get(&data->threads, row->cause.thread)->tid, site,
			waits_waker(waits, row->cause.waker)->name, row->tally.time_ns);
	}
	array_for_each(const struct concurrency_row, row, concurrency->rows)
		fprintf(out[CONCURRENCY], "%s %" PRIu64 "\n", row->name, row->samples);
	for (enum view view = 0; view < VIEW_COUNT; view++)
		fclose(out[view]);
}

static void one_pass_gives_what_separate_passes_give(void **state)
{
	char *together[VIEW_COUNT + 1] = {};

	views_read((1 << VIEW_COUNT) - 1, together);
	assert_string_equal(together[FOLDED], "[unknown];work 30\n[unknown];futex_wait 10\n");
	assert_non_null(strstr(together[SCRIPT], "instructions: ffffffff81000000 work"));
	assert_string_equal(together[WAITS], "8 in futex_wait for peer: 30000000 ns\n"
					     "7 in futex_wait for peer: 30000000 ns\n");
	assert_string_equal(together[CONCURRENCY], "futex_wait 10\nwork 30\n");
	for (enum view view = 0; view < VIEW_COUNT; view++) {
		char *alone[VIEW_COUNT];

		views_read(1 << view, alone);
		assert_string_equal(alone[view], together[view]);
		for (enum view each = 0; each < VIEW_COUNT; each++)
			free(alone[each]);
		free(together[view]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(one_pass_gives_what_separate_passes_give),
	};

	return cmocka_run_group_tests(tests, capture_make, NULL);
}
