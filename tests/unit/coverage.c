// SPDX-License-Identifier: GPL-2.0-only
/* The stand-ins for what no sample covers, over a long recording and at a capture's limit. */
#include "record/source/driverless/coverage.h"
#include "support/memory_capture.h"
#include "support/unit.h"

#define PERIOD 1000
#define SPAN_NS (5 * NS_PER_S)

struct bench {
	struct memory_capture capture;
	struct sample_sink sink;
	struct coverage coverage;
	struct coverage_reading reading;
	struct coverage_tally tally;
};

static struct bench *bench_new(struct capture_limit limit)
{
	struct bench *bench = g_new0(struct bench, 1);

	memory_capture_init(&bench->capture, limit);
	bench->sink.stream = bench->capture.stream;
	bench->reading.until_ns = MEMORY_CAPTURE_START_NS;
	coverage_init(&bench->coverage, 0, 0, PERIOD);
	return bench;
}

static void bench_free(struct bench *bench)
{
	coverage_deinit(&bench->coverage);
	memory_capture_deinit(&bench->capture);
	g_free(bench);
}

static void span_pass(struct bench *bench, u64 sampled, u64 missed)
{
	bench->tally.samples += sampled;
	bench->tally.weight += sampled * PERIOD;
	bench->reading.total += (sampled + missed) * PERIOD;
	bench->reading.since_ns = bench->reading.until_ns;
	bench->reading.until_ns += SPAN_NS;
	coverage_submit(&bench->coverage, bench->reading);
	coverage_settle(&bench->coverage, bench->reading.until_ns + 1, bench->tally, &bench->sink);
}

static void a_late_span_has_its_own_part_and_no_other(void **state)
{
	struct bench *bench = bench_new((struct capture_limit){});
	struct capture_reader *reader;
	u64 counts[2] = {}, last_ns;
	struct sample_context context;

	for (int i = 0; i < 1000; i++)
		span_pass(bench, 995, 5);
	span_pass(bench, 500, 500);
	span_pass(bench, 0, 10000);
	last_ns = bench->reading.since_ns;
	memory_capture_close(&bench->capture, bench->reading.until_ns);

	reader = memory_capture_open(&bench->capture);
	for (const struct sample *sample; (sample = sample_next(reader, &context));)
		counts[sample->time_ns >= last_ns]++;
	capture_close(reader);
	bench_free(bench);
	assert_int_equal(counts[0], 500);
	assert_int_equal(counts[1], 10000);
}

static void those_that_do_not_fit_are_no_dropped_samples(void **state)
{
	struct bench *bench = bench_new((struct capture_limit){ .size = 32 * KIB });

	for (int i = 0; i < 10000 && !capture_writer_is_full(bench->capture.writer); i++) {
		span_pass(bench, 0, 1000);
		capture_stream_flush(bench->capture.stream);
	}
	assert_true(capture_writer_is_full(bench->capture.writer));
	assert_int_equal(capture_stream_dropped(bench->capture.stream), 0);
	bench_free(bench);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_late_span_has_its_own_part_and_no_other),
		cmocka_unit_test(those_that_do_not_fit_are_no_dropped_samples),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
