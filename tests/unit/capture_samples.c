// SPDX-License-Identifier: GPL-2.0-only
/* Whatever samples go into a capture come back the same, stacks byte for byte. */
#include <string.h>

#include "support/memory_capture.h"
#include "support/unit.h"

#define THREADS 5
#define MEMORY_SIZE (40 * KIB)
#define MAX_CHAIN 1200
#define MAX_EXTENTS 4

/* Makes the same samples from the same seed, so that the reading side can make them again. */
struct generator {
	GRand *random;
	u8 memory[THREADS][MEMORY_SIZE];
	u64 chain[MAX_CHAIN];
	u64 registers[SAMPLE_MAX_REGISTERS];
	struct stack_extent extents[MAX_EXTENTS];
	struct sample_stack stack;
	struct sample sample;
};

static u32 below(struct generator *generator, u64 limit)
{
	return (u32)g_rand_int_range(generator->random, 0, (gint32)limit);
}

static u64 any_u64(struct generator *generator)
{
	u64 high = g_rand_int(generator->random);

	return high << 32 | g_rand_int(generator->random);
}

static u64 stack_base(u32 thread)
{
	static const u64 bases[THREADS] = { 0x7ffc12340000, 0x7f0000001003, 0, 0xffe00ffc,
					    UINT64_MAX - MEMORY_SIZE };

	return bases[thread];
}

/* A word of any of the kinds that the packer tells apart. */
static u64 any_word(struct generator *generator, u64 addr)
{
	switch (below(generator, 5)) {
	case 0:
		return below(generator, 300);
	case 1:
		return addr + below(generator, 80000) - 40000;
	case 2:
		return 0x55d000001000 + (u64)below(generator, 50) * 37;
	default:
		return any_u64(generator) >> below(generator, 64);
	}
}

/* An array whose words all change, in their low bytes or in all of them. */
static void array_rewrite(struct generator *generator, u8 *memory)
{
	size_t length = below(generator, 200), width = 1 + below(generator, 8);
	size_t at = below(generator, MEMORY_SIZE - 8 * length) & ~7U;

	for (size_t i = 0; i < length; i++) {
		u64 word = any_u64(generator);

		memcpy(memory + at + 8 * i, &word, width);
	}
}

static void extents_generate(struct generator *generator, u32 thread)
{
	u8 *memory = generator->memory[thread];
	size_t offset = below(generator, MEMORY_SIZE);

	if (!below(generator, 3))
		array_rewrite(generator, memory);
	for (u32 changes = below(generator, 60); changes; changes--) {
		size_t at = below(generator, MEMORY_SIZE - 8) & (below(generator, 8) ? ~7U : ~0U);
		u64 word = any_word(generator, stack_base(thread) + at);

		memcpy(memory + at, &word, sizeof(word));
	}
	for (u32 count = below(generator, MAX_EXTENTS + 1); count && offset < MEMORY_SIZE;
	     count--) {
		u32 size = below(generator, MEMORY_SIZE - offset + 1);

		generator->extents[generator->stack.extent_count++] =
			(struct stack_extent){ stack_base(thread) + offset, memory + offset, size };
		offset += size + below(generator, 5000);
	}
}

static void stack_generate(struct generator *generator, u32 thread)
{
	for (int i = 0; i < 8; i++) {
		u64 word = any_word(generator, stack_base(thread));

		generator->registers[below(generator, SAMPLE_MAX_REGISTERS)] = word;
		generator->chain[below(generator, MAX_CHAIN)] = word + 1;
	}
	generator->stack = (struct sample_stack){
		.registers = generator->registers,
		.kernel_chain = generator->chain + 3,
		.user_chain = generator->chain,
		.extents = generator->extents,
	};
	generator->stack.register_set = (u8)below(generator, 5);
	generator->stack.cut = (u8)below(generator, 6);
	generator->stack.traits = (u8)below(generator, 32);
	generator->stack.register_count = below(generator, SAMPLE_MAX_REGISTERS + 1);
	generator->stack.kernel_chain_length = below(generator, SAMPLE_MAX_KERNEL_CHAIN + 1);
	generator->stack.user_chain_length = below(generator, 4) ? 0 : below(generator, MAX_CHAIN);
	generator->stack.form = (u8)below(generator, 3);
	if (generator->stack.form != STACK_UNWOUND) {
		extents_generate(generator, thread);
		return;
	}
	generator->stack.register_count = 0;
	generator->stack.chain_end = (u8)below(generator, CHAIN_END_COUNT);
	if (generator->stack.register_set)
		generator->stack.user_pc =
			below(generator, 2) ? generator->sample.ip : any_u64(generator);
}

static const struct sample *sample_generate(struct generator *generator, u32 stack_percent)
{
	struct sample *sample = &generator->sample;

	if (!below(generator, 4)) {
		sample->tid = below(generator, THREADS);
		sample->pid = below(generator, 9) ? 7 : (u32)any_u64(generator);
		sample->cpu = (u16)(below(generator, 2) * below(generator, 65536));
		sample->event = (u8)below(generator, 2);
		sample->exact = below(generator, 2);
	}
	sample->mode = (u8)below(generator, 5);
	sample->time_ns += below(generator, 20) ? 250000 + below(generator, 3000) :
						  below(generator, 40000000) - (u64)5000000;
	sample->weight = below(generator, 9) ? 1000 + below(generator, 20) : any_word(generator, 0);
	sample->ip = any_word(generator, 0x400000);
	sample->stack = NULL;
	if (below(generator, 100) < stack_percent) {
		stack_generate(generator, sample->tid);
		sample->stack = &generator->stack;
	}
	return sample;
}

static struct generator *generator_new(u32 seed)
{
	struct generator *generator = g_new0(struct generator, 1);

	generator->random = g_rand_new_with_seed(seed);
	generator->sample.time_ns = MEMORY_CAPTURE_START_NS;
	return generator;
}

static void generator_free(struct generator *generator)
{
	g_rand_free(generator->random);
	g_free(generator);
}

static void assert_same_words(const u64 *a, u32 a_count, const u64 *b, u32 b_count)
{
	assert_int_equal(a_count, b_count);
	assert_true(!a_count || !memcmp(a, b, a_count * sizeof(*a)));
}

static void assert_same_stack(const struct sample_stack *a, const struct sample_stack *b)
{
	assert_int_equal(a->register_set, b->register_set);
	assert_int_equal(a->cut, b->cut);
	assert_int_equal(a->traits, b->traits);
	assert_int_equal(a->form, b->form);
	assert_int_equal(a->chain_end, b->chain_end);
	assert_int_equal(a->user_pc, b->user_pc);
	assert_same_words(a->registers, a->register_count, b->registers, b->register_count);
	assert_same_words(a->kernel_chain, a->kernel_chain_length, b->kernel_chain,
			  b->kernel_chain_length);
	assert_same_words(a->user_chain, a->user_chain_length, b->user_chain, b->user_chain_length);
	assert_int_equal(a->extent_count, b->extent_count);
	for (u32 i = 0; i < a->extent_count; i++) {
		assert_int_equal(a->extents[i].addr, b->extents[i].addr);
		assert_int_equal(a->extents[i].size, b->extents[i].size);
		assert_true(!memcmp(a->extents[i].bytes, b->extents[i].bytes, a->extents[i].size));
	}
}

static void assert_same_sample(const struct sample *a, const struct sample *b)
{
	assert_non_null(a);
	assert_int_equal(a->time_ns, b->time_ns);
	assert_int_equal(a->ip, b->ip);
	assert_int_equal(a->weight, b->weight);
	assert_int_equal(a->pid, b->pid);
	assert_int_equal(a->tid, b->tid);
	assert_int_equal(a->cpu, b->cpu);
	assert_int_equal(a->event, b->event);
	assert_int_equal(a->mode, b->mode);
	assert_int_equal(a->exact, b->exact);
	assert_int_equal(!a->stack, !b->stack);
	if (a->stack && b->stack)
		assert_same_stack(a->stack, b->stack);
}

static void assert_round_trip(u32 seed, u32 count, u32 stack_percent, u32 flush_every)
{
	struct generator *generator = generator_new(seed);
	g_autoptr(CaptureReader) reader = NULL;
	g_auto(MemoryCapture) capture;
	struct sample_context context;

	memory_capture_init(&capture, (struct capture_limit){});
	for (u32 i = 1; i <= count; i++) {
		capture_stream_sample(capture.stream, sample_generate(generator, stack_percent));
		if (i % flush_every == 0)
			memory_capture_flush(&capture, generator->sample.time_ns);
	}
	memory_capture_close(&capture, generator->sample.time_ns);
	generator_free(generator);

	generator = generator_new(seed);
	reader = memory_capture_open(&capture);
	for (u32 i = 0; i < count; i++)
		assert_same_sample(sample_next(reader, &context),
				   sample_generate(generator, stack_percent));
	assert_null(sample_next(reader, &context));
	assert_true(capture_state(reader)->closed);
	assert_int_equal(capture_state(reader)->damaged_blocks, 0);
	generator_free(generator);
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
		cmocka_unit_test(a_snapshot_costs_only_its_changes),
		cmocka_unit_test(streams_interleave),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
