// SPDX-License-Identifier: GPL-2.0-only
/* The call chains of samples and waits come back the same, and take little room. */
#include "capture/codec/stack_codec.h"
#include "capture/file/block.h"
#include "support/memory_capture.h"
#include "support/sample_generator.h"
#include "support/unit.h"

/* With this for a form, most stacks are unwound, and the others come in between. */
#define MIXED_FORMS (-1)

struct program {
	u32 seed;
	int form;
	u32 thread_count;
	u32 sample_count;
	u32 flush_every;
};

static const struct sample *program_next(struct generator *generator, struct program program,
					 u32 index)
{
	int mixed = index % 11 == 3 ? STACK_PRUNED : index % 37 ? STACK_UNWOUND : STACK_AS_TAKEN;

	return program_sample_generate(generator,
				       program.form == MIXED_FORMS ? mixed : program.form,
				       program.thread_count);
}

/* Returns the size of the capture. */
static size_t program_round_trip(struct program program)
{
	g_autoptr(Generator) written = generator_new(program.seed);
	g_autoptr(Generator) expected = generator_new(program.seed);
	g_autoptr(CaptureReader) reader = NULL;
	g_auto(MemoryCapture) capture;
	struct sample_context context;

	memory_capture_init(&capture, (struct capture_limit){});
	for (u32 i = 1; i <= program.sample_count; i++) {
		capture_stream_sample(capture.stream, program_next(written, program, i));
		if (i % program.flush_every == 0)
			capture_stream_flush(capture.stream);
	}
	memory_capture_close(&capture, 0);

	reader = memory_capture_open(&capture);
	for (u32 i = 1; i <= program.sample_count; i++)
		assert_same_sample(sample_next(reader, &context),
				   program_next(expected, program, i));
	assert_null(sample_next(reader, &context));
	assert_int_equal(capture_state(reader)->damaged_blocks, 0);
	return capture.bytes->len;
}

static void stacks_of_each_form_come_back(void **state)
{
	for (int form = MIXED_FORMS; form <= STACK_PRUNED; form++)
		for (u32 seed = 1; seed <= 3; seed++)
			program_round_trip((struct program){ seed, form, seed * seed * seed, 4000,
							     300 * seed });
}

/* There are more threads than last chains, and 10 s end a chunk. */
static void chains_come_back_across_threads_and_chunks(void **state)
{
	program_round_trip((struct program){ 4, MIXED_FORMS, 200, 60000, 5000 });
}

/* Its chains average 40 frames, of which about 3 are new, each from three call sites. */
static void a_program_takes_a_few_bytes_a_sample(void **state)
{
	assert_in_range(program_round_trip((struct program){ 5, STACK_UNWOUND, 1, 40000, 5000 }),
			3 * 40000, 7 * 40000);
}

static struct record wait_of(const struct sample *sample)
{
	struct record wait = { RECORD_SCHED_INTERVAL,
			       .interval = { *sample, .waker_tid = sample->tid + 1 } };

	wait.interval.sample.event = STATE_BLOCKED;
	wait.interval.sample.weight = 100000;
	return wait;
}

static void the_stacks_of_waits_come_back(void **state)
{
	const struct program program = { 6, MIXED_FORMS, 20, 3000, 700 };
	g_autoptr(Generator) written = generator_new(program.seed);
	g_autoptr(Generator) expected = generator_new(program.seed);
	g_autoptr(CaptureReader) reader = NULL;
	g_auto(MemoryCapture) capture;
	struct capture_stream *stream;
	struct sample_context context;
	const struct record *record;
	struct record wait;
	u32 count = 0;

	memory_capture_init(&capture, (struct capture_limit){});
	capture_write(capture.writer, &(struct record){ RECORD_SWITCHES, .switches.cpu_count = 1 });
	stream = capture_stream_new_for_intervals(capture.writer, capture.sink);
	for (u32 i = 1; i <= program.sample_count; i++) {
		wait = wait_of(program_next(written, program, i));
		capture_stream_write(stream, &wait);
		if (i % program.flush_every == 0 || i == program.sample_count)
			capture_stream_flush(stream);
	}
	capture_stream_free(stream);
	memory_capture_close(&capture, sched_interval_end_ns(&wait.interval));

	reader = memory_capture_open(&capture);
	capture_select_content(reader, CONTENT_SCHED_INTERVALS);
	while ((record = capture_next(reader, &context))) {
		if (record->type != RECORD_SCHED_INTERVAL)
			continue;
		wait = wait_of(program_next(expected, program, ++count));
		assert_same_sample(&record->interval.sample, &wait.interval.sample);
		assert_int_equal(record->interval.waker_tid, wait.interval.waker_tid);
	}
	assert_int_equal(count, program.sample_count);
}

/* Samples of one recursion, at these depths in turn. Returns the size of the capture. */
static size_t recursion_round_trip(const u32 *depths, size_t depth_count, u32 count)
{
	g_autofree u64 *chain = g_new(u64, SAMPLE_MAX_USER_CHAIN);
	struct sample_stack stack = { .form = STACK_UNWOUND };
	struct sample sample = { .time_ns = MEMORY_CAPTURE_START_NS, .stack = &stack };
	g_autoptr(CaptureReader) reader = NULL;
	g_auto(MemoryCapture) capture;
	struct sample_context context;

	for (u32 i = 0; i < SAMPLE_MAX_USER_CHAIN; i++)
		chain[i] = 0x401000 + i % 3;
	memory_capture_init(&capture, (struct capture_limit){});
	for (int pass = 0; pass < 2; pass++) {
		for (u32 i = 0; i < count; i++) {
			stack.user_chain_length = depths[i % depth_count];
			stack.user_chain = chain + SAMPLE_MAX_USER_CHAIN - stack.user_chain_length;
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

static void chains_of_any_length_come_back(void **state)
{
	const u32 depths[] = { 1,
			       16,
			       0,
			       15,
			       31,
			       14,
			       57,
			       56,
			       113,
			       CHAIN_SLOT_MAX_LENGTH,
			       CHAIN_SLOT_MAX_LENGTH + 1,
			       3,
			       SAMPLE_MAX_USER_CHAIN,
			       20000,
			       1 };

	recursion_round_trip(depths, G_N_ELEMENTS(depths), 2 * G_N_ELEMENTS(depths));
}

/* Otherwise a small file could keep a reader at work for hours. */
static void a_deep_chain_that_repeats_is_padded_to_the_ratio(void **state)
{
	const u32 depth = 10000, count = 1000;
	size_t least = depth * count / BLOCK_FRAMES_RATIO;

	assert_in_range(recursion_round_trip(&depth, 1, count), least, least + 2 * KIB);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(stacks_of_each_form_come_back),
		cmocka_unit_test(chains_come_back_across_threads_and_chunks),
		cmocka_unit_test(a_program_takes_a_few_bytes_a_sample),
		cmocka_unit_test(the_stacks_of_waits_come_back),
		cmocka_unit_test(chains_of_any_length_come_back),
		cmocka_unit_test(a_deep_chain_that_repeats_is_padded_to_the_ratio),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
