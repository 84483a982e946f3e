// SPDX-License-Identifier: GPL-2.0-only
/* What driverless makes of the kernel's news of missing samples, from a ring in plain memory. */
#include "record/source/driverless/drain.h"
#include "support/memory_capture.h"
#include "support/unit.h"

#define NOW_NS (MEMORY_CAPTURE_START_NS + NS_PER_S)

static void news_put(struct cpu_event *cpu_event, u32 type, const u64 *words, size_t count)
{
	struct perf_event_header header = { type, 0, (u16)(sizeof(header) + count * sizeof(u64)) };

	assert_true(perf_ring_put(&cpu_event->ring, &header, sizeof(header), words,
				  count * sizeof(u64)));
}

static void hardware_drops_are_apart_from_a_full_ring(void **state)
{
	struct cpu_event cpu_event = { .ring_fd = -1 };
	/* The kernel's own count of losses is of the ring alone. */
	struct driverless_ring ring = { &cpu_event, .lost_by_pause = 30, .paused_ns = NOW_NS };
	g_autofree struct sample_sink *sink = g_new0(struct sample_sink, 1);
	u64 missing[LOSS_HARDWARE + 1] = {};
	struct memory_capture capture;
	struct capture_reader *reader;
	struct sample_context context;

	memory_capture_init(&capture, (struct capture_limit){});
	sink->stream = capture.stream;
	assert_true(perf_ring_map(&cpu_event.ring, -1, 64 * KIB));
	news_put(&cpu_event, PERF_RECORD_LOST_SAMPLES, (u64[]){ 2, 0, NOW_NS, 1 }, 4);
	news_put(&cpu_event, PERF_RECORD_LOST, (u64[]){ 1, 30, 0, NOW_NS, 1 }, 5);
	driverless_ring_drain(&ring, sink);
	perf_ring_unmap(&cpu_event.ring);
	memory_capture_close(&capture, NOW_NS + 1);

	reader = memory_capture_open(&capture);
	for (const struct record *record; (record = capture_next(reader, &context));)
		if (record->type == RECORD_LOSS || record->type == RECORD_THROTTLE)
			missing[record->loss.cause] += record->loss.count;
	capture_close(reader);
	memory_capture_deinit(&capture);
	assert_memory_equal(missing, ((u64[]){ [LOSS_RING_FULL] = 30, [LOSS_HARDWARE] = 2 }),
			    sizeof(missing));
	assert_int_equal(sink->lost, 32);
	assert_int_equal(sink->dropped, 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(hardware_drops_are_apart_from_a_full_ring),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
