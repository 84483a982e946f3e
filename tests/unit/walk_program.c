// SPDX-License-Identifier: GPL-2.0-only
/* The assembler of walks, and the module's checker and interpreter. */
#include <string.h>

#include "support/unit.h"

#include "support/walk_run.h"

#define MEMORY_ADDR 0x10000

static u8 bytes[512];
static struct walk_program program;
static struct walk_register first, second;
static struct walk_runner *runner;

static size_t bytes_read(struct process_memory *memory, u64 addr, void *to, size_t size)
{
	if (addr - MEMORY_ADDR >= sizeof(bytes))
		return 0;
	size = MIN(size, sizeof(bytes) - (addr - MEMORY_ADDR));
	memcpy(to, bytes + (addr - MEMORY_ADDR), size);
	return size;
}

static void begin(u32 max_words)
{
	walk_begin(&program, 77, max_words * sizeof(u64));
	first = walk_register_new(&program);
	second = walk_register_new(&program);
}

static bool try_run(u32 process, struct walk_output *output)
{
	struct process_memory memory = { bytes_read };
	struct walked_thread thread = { &memory, .process = process };
	struct sample_stack stack = {};

	return walk_runner_run(runner, &program, &thread, &stack) &&
	       walk_output_get(&stack, output);
}

static struct walk_output run_in(u32 process)
{
	struct walk_output output = {};

	assert_true(try_run(process, &output));
	assert_int_equal(output.tag, 77);
	return output;
}

static struct walk_output run(void)
{
	walk_finish(&program);
	return run_in(1);
}

static void move(struct walk_register reg, u64 value)
{
	walk_set(&program, reg, BLIP_WALK_MOVE, walk_constant(value));
}

static void arithmetic_wraps_around(void **state)
{
	static const struct {
		enum blip_walk_op op;
		u64 value, operand, result;
	} cases[] = {
		{ BLIP_WALK_MOVE, 1, 2, 2 },
		{ BLIP_WALK_ADD, -1, 3, 2 },
		{ BLIP_WALK_SUBTRACT, 1, 3, -2 },
		{ BLIP_WALK_MULTIPLY, -3, 5, -15 },
		{ BLIP_WALK_AND, 12, 10, 8 },
		{ BLIP_WALK_OR, 12, 10, 14 },
		{ BLIP_WALK_XOR, 12, 10, 6 },
		{ BLIP_WALK_SHIFT_LEFT, 3, 64 + 63, 1ULL << 63 },
		{ BLIP_WALK_SHIFT_RIGHT, -1, 64 + 60, 15 },
		{ BLIP_WALK_SHIFT_RIGHT_SIGNED, -64, 64 + 4, -4 },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		begin(1);
		move(first, cases[i].value);
		move(second, cases[i].operand + 9);
		walk_set(&program, first, cases[i].op, walk_plus(second, -9));
		walk_emit(&program, walk_value(first));
		assert_int_equal(run().words[0], cases[i].result);
	}
}

static bool jumps(u64 value, enum blip_walk_op op, u64 operand)
{
	struct walk_label past;

	begin(1);
	past = walk_label_new(&program);
	move(first, value);
	walk_branch(&program, first, op, walk_constant(operand), past);
	walk_emit(&program, walk_constant(0));
	walk_place(&program, past);
	return !run().count;
}

static void comparisons_are_unsigned(void **state)
{
	const u64 values[] = { 0, 5, -1 };

	for (size_t i = 0; i < 9; i++) {
		u64 a = values[i / 3], b = values[i % 3];

		assert_int_equal(jumps(a, BLIP_WALK_JUMP_IF_EQUAL, b), a == b);
		assert_int_equal(jumps(a, BLIP_WALK_JUMP_IF_NOT_EQUAL, b), a != b);
		assert_int_equal(jumps(a, BLIP_WALK_JUMP_IF_BELOW, b), a < b);
		assert_int_equal(jumps(a, BLIP_WALK_JUMP_IF_NOT_BELOW, b), a >= b);
	}
}

static void reads_take_their_size_and_no_more(void **state)
{
	const u64 wanted[] = { 0x80, 0x8180, 0x83828180, 0x8786858483828180, 0x8786858483828180,
			       0x88 };
	struct walk_output output;

	begin(6);
	for (u8 size = 1; size <= 8; size *= 2) {
		walk_load(&program, first, walk_constant(MEMORY_ADDR + 0x80), size, WALK_OR_END);
		walk_emit(&program, walk_value(first));
	}
	walk_copy(&program, walk_constant(0), second, WALK_OR_END);
	move(second, 9);
	walk_copy(&program, walk_constant(MEMORY_ADDR + 0x80), second, WALK_OR_END);
	output = run();
	assert_int_equal(output.end, BLIP_WALK_END_STOP);
	assert_int_equal(output.count, 6);
	assert_memory_equal(output.words, wanted, sizeof(wanted));
}

static void a_failed_read_changes_nothing(void **state)
{
	struct walk_operand edge = walk_constant(MEMORY_ADDR + sizeof(bytes) - 4);
	struct walk_label labels[3];
	struct walk_output output;

	begin(8);
	for (size_t i = 0; i < G_N_ELEMENTS(labels); i++)
		labels[i] = walk_label_new(&program);
	move(first, 16);
	walk_load(&program, first, edge, 8, labels[0]);
	walk_stop(&program);
	walk_place(&program, labels[0]);
	walk_copy(&program, edge, first, labels[1]);
	walk_stop(&program);
	walk_place(&program, labels[1]);
	walk_hash(&program, first, edge, labels[2]);
	walk_stop(&program);
	walk_place(&program, labels[2]);
	walk_emit(&program, walk_value(first));
	walk_load(&program, first, edge, 8, WALK_OR_END);
	output = run();
	assert_int_equal(output.end, BLIP_WALK_END_FAULT);
	assert_int_equal(output.count, 1);
	assert_int_equal(output.words[0], 16);
}

/* Of a loop that begins with the first instruction, and reads @reads times at @addr. */
static u32 rounds_within_budget(u32 reads, u64 addr, u32 idle_steps)
{
	struct walk_output output;
	struct walk_label again;

	begin(BLIP_WALK_MAX_OUTPUT / sizeof(u64));
	again = walk_label_new(&program);
	walk_place(&program, again);
	walk_emit(&program, walk_constant(0));
	while (reads--)
		walk_load(&program, first, walk_constant(addr), 1, again);
	while (idle_steps--)
		move(first, 0);
	walk_jump(&program, again);
	output = run();
	assert_int_equal(output.end, BLIP_WALK_END_BUDGET);
	return output.count;
}

static void each_budget_ends_a_loop(void **state)
{
	assert_int_equal(rounds_within_budget(0, 0, 6), BLIP_WALK_MAX_STEPS / 8);
	assert_int_equal(rounds_within_budget(4, MEMORY_ADDR, 0), BLIP_WALK_MAX_READS / 4 + 1);
	assert_int_equal(rounds_within_budget(1, 0, 0), BLIP_WALK_MAX_FAULTS);
}

static void a_copy_is_whole_or_absent(void **state)
{
	const u64 sizes[] = { 16, 17, 1ULL << 32, -1 };

	for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
		struct walk_output output;

		begin(3);
		walk_emit(&program, walk_constant(0));
		move(first, sizes[i]);
		walk_copy(&program, walk_constant(MEMORY_ADDR), first, WALK_OR_END);
		output = run();
		assert_int_equal(output.end, i ? BLIP_WALK_END_OUTPUT : BLIP_WALK_END_STOP);
		assert_int_equal(output.count, i ? 1 : 3);
	}
}

static u64 hash_of(u64 size)
{
	begin(1);
	move(first, size);
	walk_hash(&program, first, walk_constant(MEMORY_ADDR), WALK_OR_END);
	walk_emit(&program, walk_value(first));
	return run().words[0];
}

static void a_hash_follows_its_bytes_and_no_others(void **state)
{
	const u64 sizes[] = { 0, 13, BLIP_WALK_MAX_HASHED, -1 };

	for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
		u64 before = hash_of(sizes[i]);

		assert_int_not_equal(hash_of(sizes[i] + 1), before);
		for (u64 at = 0; at < sizeof(bytes); at++) {
			bytes[at] ^= 0x80;
			assert_int_equal(hash_of(sizes[i]) != before,
					 at < MIN(sizes[i], BLIP_WALK_MAX_HASHED));
			bytes[at] ^= 0x80;
		}
	}
}

/* Emits each number below @count that is not seen together with @partner, and remembers it. */
static void assemble_keys(u32 count, u64 partner, u32 max_words)
{
	struct walk_label again, known;

	begin(max_words);
	again = walk_label_new(&program);
	known = walk_label_new(&program);
	walk_place(&program, again);
	walk_branch(&program, first, BLIP_WALK_JUMP_IF_SEEN, walk_constant(partner), known);
	walk_emit(&program, walk_value(first));
	walk_remember(&program, first, walk_constant(partner));
	walk_place(&program, known);
	walk_set(&program, first, BLIP_WALK_ADD, walk_constant(1));
	walk_branch(&program, first, BLIP_WALK_JUMP_IF_BELOW, walk_constant(count), again);
	walk_finish(&program);
}

static void a_run_that_is_cut_leaves_the_rest_unseen(void **state)
{
	assemble_keys(100, 0, 70);
	assert_int_equal(run_in(1).count, 70);
	assert_int_equal(run_in(1).count, 30);
	assert_int_equal(run_in(1).count, 0);
}

static void a_full_cache_sees_no_key_of_another(void **state)
{
	for (u32 round = 0; round < 16; round++) {
		assemble_keys(10000, (u64)(round % 4) << 62, 10000);
		assert_int_equal(run_in(round / 4).count, 10000);
	}
}

static void a_note_is_the_last_of_its_name_and_process(void **state)
{
	begin(2);
	walk_remember(&program, second, walk_constant(5));
	walk_set(&program, first, BLIP_WALK_RECALL, walk_constant(0));
	walk_emit(&program, walk_value(first));
	walk_set(&program, first, BLIP_WALK_ADD, walk_constant(10));
	walk_note(&program, walk_constant(0), first);
	walk_set(&program, first, BLIP_WALK_RECALL, walk_constant(1));
	walk_emit(&program, walk_value(first));
	assert_int_equal(run().words[0], 0);
	assert_int_equal(run_in(1).words[0], 10);
	assert_int_equal(run_in(2).words[0], 0);
	assert_int_equal(run_in(1).words[0], 20);
	assert_int_equal(run_in(1).words[1], 0);
}

static void wrong_instructions_are_refused(void **state)
{
	static const struct blip_walk_instruction wrong[] = {
		{ BLIP_WALK_RECALL + 1 },
		{ BLIP_WALK_MOVE, .reg = 0 },
		{ BLIP_WALK_HASH, .reg = 0 },
		{ BLIP_WALK_MOVE, .reg = BLIP_WALK_REGISTERS },
		{ BLIP_WALK_EMIT, .base = BLIP_WALK_REGISTERS },
		{ BLIP_WALK_JUMP_IF_EQUAL, .target = 2 },
		{ BLIP_WALK_LOAD, .reg = 1, .size = 0 },
		{ BLIP_WALK_LOAD, .reg = 1, .size = 3 },
		{ BLIP_WALK_LOAD, .reg = 1, .size = 16 },
		{ BLIP_WALK_EMIT, .reg = 1 },
		{ BLIP_WALK_EMIT, .target = 1 },
		{ BLIP_WALK_COPY, .size = 8 },
		{ BLIP_WALK_THREAD_ID, .reg = 1, .value = 1 },
		{ BLIP_WALK_STOP, .base = 1 },
	};
	struct walk_output output;

	begin(1);
	assert_false(try_run(1, &output));
	move(first, 0);
	assert_false(try_run(1, &output));
	assert_int_equal(run().end, BLIP_WALK_END_STOP);
	for (size_t i = 0; i < G_N_ELEMENTS(wrong); i++) {
		program.instructions[0] = wrong[i];
		assert_false(try_run(1, &output));
	}
}

static int set_up(void **state)
{
	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = i;
	runner = walk_runner_new();
	return 0;
}

static int tear_down(void **state)
{
	walk_runner_free(runner);
	return 0;
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	static const struct CMUnitTest tests[] = {
		TEST(arithmetic_wraps_around),
		TEST(comparisons_are_unsigned),
		TEST(reads_take_their_size_and_no_more),
		TEST(a_failed_read_changes_nothing),
		TEST(each_budget_ends_a_loop),
		TEST(a_copy_is_whole_or_absent),
		TEST(a_hash_follows_its_bytes_and_no_others),
		TEST(a_run_that_is_cut_leaves_the_rest_unseen),
		TEST(a_full_cache_sees_no_key_of_another),
		TEST(a_note_is_the_last_of_its_name_and_process),
		TEST(wrong_instructions_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
