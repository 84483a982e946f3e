// SPDX-License-Identifier: GPL-2.0-only
/* Whatever samples go into a capture come back the same, stacks byte for byte. */
#include "capture/codec/pack.h"
#include "capture/codec/unpack.h"
#include "support/memory_capture.h"
#include "support/sample_generator.h"
#include "support/unit.h"

static void assert_round_trip(u32 seed, u32 count, u32 stack_percent, u32 flush_every)
{
	g_autoptr(Generator) written = generator_new(seed);
	g_autoptr(Generator) expected = generator_new(seed);
	g_autoptr(CaptureReader) reader = NULL;
	g_auto(MemoryCapture) capture;
	struct sample_context context;
	const struct sample *sample = NULL;

	memory_capture_init(&capture, (struct capture_limit){});
	for (u32 i = 1; i <= count; i++) {
		sample = sample_generate(written, stack_percent);
		capture_stream_sample(capture.stream, sample);
		if (i % flush_every == 0)
			memory_capture_flush(&capture, sample->time_ns);
	}
	memory_capture_close(&capture, sample->time_ns);

	reader = memory_capture_open(&capture);
	for (u32 i = 0; i < count; i++)
		assert_same_sample(sample_next(reader, &context),
				   sample_generate(expected, stack_percent));
	assert_null(sample_next(reader, &context));
	assert_true(capture_state(reader)->closed);
	assert_int_equal(capture_state(reader)->damaged_blocks, 0);
}

static void snapshots_come_back_byte_for_byte(void **state)
{
	for (u32 seed = 1; seed <= 6; seed++)
		assert_round_trip(seed, 1500, 80, 97 * seed * seed);
}

static void samples_come_back_past_the_address_numbers(void **state)
{
	assert_round_trip(7, 200000, 0, UINT32_MAX);
}

static void samples_come_back_through_several_index_blocks(void **state)
{
	assert_round_trip(8, 1500, 5, 1);
}

/* Writes @count snapshots of @size random bytes, of which @changed words change between two. */
static size_t snapshots_round_trip(size_t size, u32 count, u32 changed)
{
	g_autofree u32 *memory = g_malloc(size);
	struct stack_extent extent = { 0x7f0000000000, (u8 *)memory, (u32)size };
	struct sample_stack stack = { .extents = &extent, .extent_count = 1 };
	struct sample sample = { .time_ns = MEMORY_CAPTURE_START_NS, .stack = &stack };
	g_autoptr(CaptureReader) reader = NULL;
	g_auto(MemoryCapture) capture;
	struct sample_context context;

	memory_capture_init(&capture, (struct capture_limit){});
	for (int pass = 0; pass < 2; pass++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(9);

		for (size_t i = 0; i < size / 4; i++)
			memory[i] = (u32)(i * 2654435761U) ^ (i < 4096 ? g_rand_int(random) : 0);
		for (u32 i = 0; i < count; i++) {
			for (u32 j = 0; j < changed; j++)
				memory[(size_t)2 * j] = g_rand_int(random);
			if (reader)
				assert_same_sample(sample_next(reader, &context), &sample);
			else
				capture_stream_sample(capture.stream, &sample);
		}
		if (!reader) {
			memory_capture_close(&capture, sample.time_ns);
			reader = memory_capture_open(&capture);
		}
	}
	return capture.bytes->len;
}

static void a_snapshot_larger_than_the_page_cache_comes_back(void **state)
{
	snapshots_round_trip(26 * MIB, 2, 1);
}

/* Each thread has a page of stack and one of registers, and the first comes back after all. */
static void the_pages_of_many_threads_are_forgotten(void **state)
{
	const u32 thread_count = 10000;
	g_autofree struct packer *packer = g_new(struct packer, 1);
	g_autofree struct unpacker *unpacker = g_new(struct unpacker, 1);
	u64 words[2];
	struct stack_extent extent = { 0x7ffd00000000, (const u8 *)words, sizeof(words) };
	struct sample_stack stack = { words, .extents = &extent, .register_count = 2,
				      .extent_count = 1 };
	struct sample sample = { .stack = &stack }, unpacked;

	packer_init(packer);
	for (u32 i = 0; i <= thread_count; i++) {
		words[0] = words[1] = sample.tid = 1 + i % thread_count;
		packer_add(packer, &sample);
		assert_in_range(packer->stacks.snapshots.model.page_numbers.count, 1, 6144);
	}
	packer_finish(packer);

	unpacker_init(unpacker, 2);
	unpacker_limit(unpacker, packer->stacks.load);
	for (enum column i = 0; i < COLUMN_COUNT; i++)
		unpacker->columns[i] =
			cursor_over(packer_column(packer, i).bytes, packer_column(packer, i).size);
	for (u32 i = 0; i <= thread_count; i++) {
		words[0] = words[1] = sample.tid = 1 + i % thread_count;
		assert_true(unpacker_next(unpacker, &unpacked));
		assert_same_sample(&unpacked, &sample);
	}
	unpacker_deinit(unpacker);
	packer_deinit(packer);
}

static void a_snapshot_costs_only_its_changes(void **state)
{
	size_t first = snapshots_round_trip(16 * KIB, 1, 4);

	assert_in_range(first, 16 * KIB, 20 * KIB);
	assert_in_range(snapshots_round_trip(16 * KIB, 1001, 4) - first, 16000, 24000);
}

static void streams_interleave(void **state)
{
	struct capture_stream *streams[2];
	g_autoptr(CaptureReader) reader = NULL;
	g_auto(MemoryCapture) capture;
	const struct sample *sample;
	u64 next[2] = {};
	struct sample_context context;

	memory_capture_init(&capture, (struct capture_limit){});
	streams[0] = capture.stream;
	streams[1] = capture_stream_new(capture.writer, capture.sink);
	for (u64 i = 0; i < 4000; i++) {
		u16 cpu = i % 2;
		struct sample taken = { MEMORY_CAPTURE_START_NS + i * 10 * NS_PER_MS, .ip = i / 2,
					.cpu = cpu };

		capture_stream_sample(streams[cpu], &taken);
		if (i % 77 == 0)
			capture_stream_flush(streams[cpu]);
	}
	capture_stream_flush(streams[1]);
	memory_capture_close(&capture, 0);

	reader = memory_capture_open(&capture);
	while ((sample = sample_next(reader, &context))) {
		assert_int_equal(sample->ip, next[sample->cpu]++);
		assert_in_range(next[0] + 200 - next[1], 0, 400);
	}
	assert_int_equal(next[0], 2000);
	assert_int_equal(next[1], 2000);
	capture_stream_free(streams[1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(snapshots_come_back_byte_for_byte),
		cmocka_unit_test(samples_come_back_past_the_address_numbers),
		cmocka_unit_test(samples_come_back_through_several_index_blocks),
		cmocka_unit_test(a_snapshot_larger_than_the_page_cache_comes_back),
		cmocka_unit_test(the_pages_of_many_threads_are_forgotten),
		cmocka_unit_test(a_snapshot_costs_only_its_changes),
		cmocka_unit_test(streams_interleave),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
