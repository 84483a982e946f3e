// SPDX-License-Identifier: GPL-2.0-only
/* Trimming keeps all frames and nothing above them, wherever a copy of a stack starts or ends. */
#include <elf.h>
#include <string.h>

#include "support/unit.h"

#include "linux/stack/stack_top.h"

#define STACK_SIZE 4096
#define FRAMES_SIZE 256
#define ARGUMENT_COUNT 3
#define VARIABLE_COUNT 20
#define SECRET "KEY=s3cr3t \xc3\xa4\t"

/* As the kernel leaves it at an exec, with some frames below. */
struct first_stack {
	u8 bytes[STACK_SIZE];
	u64 addr;
	size_t word_size;
	size_t at;
	size_t strings;
};

static void word_put(struct first_stack *stack, u64 word)
{
	memcpy(stack->bytes + stack->at, &word, stack->word_size);
	stack->at += stack->word_size;
}

static void strings_put(struct first_stack *stack, size_t *next, int count)
{
	for (int i = 0; i < count; i++, *next += sizeof(SECRET)) {
		word_put(stack, stack->addr + *next);
		memcpy(stack->bytes + *next, SECRET, sizeof(SECRET));
	}
	word_put(stack, 0);
}

static void first_stack_init(struct first_stack *stack, size_t word_size)
{
	const u64 code = word_size == sizeof(u64) ? 0x555555555155 : 0x8049155;
	const u64 addr = word_size == sizeof(u64) ? 0x7fffffffe000 : 0xffffd000;
	const u64 auxv[] = { AT_SYSINFO_EHDR, code, AT_HWCAP, 0xbfebfbff, AT_PAGESZ, 4096,
			     AT_CLKTCK,	      100,  AT_ENTRY, code,	  AT_RANDOM, addr + 1024,
			     AT_NULL,	      0 };
	size_t next = STACK_SIZE - 8 - (ARGUMENT_COUNT + VARIABLE_COUNT) * sizeof(SECRET);

	*stack = (struct first_stack){ .addr = addr, .word_size = word_size, .strings = next };
	while (stack->at < FRAMES_SIZE)
		word_put(stack, code);
	word_put(stack, ARGUMENT_COUNT);
	strings_put(stack, &next, ARGUMENT_COUNT);
	strings_put(stack, &next, VARIABLE_COUNT);
	for (size_t i = 0; i < G_N_ELEMENTS(auxv); i++)
		word_put(stack, auxv[i]);
}

/* The bytes are a block of their own, so that a read past them is caught. */
static u32 size_kept(const u8 *bytes, u64 addr, size_t size, enum register_set set,
		     enum sample_mode mode)
{
	const u64 registers[SAMPLE_MAX_REGISTERS] = { [3] = addr + 64, [29] = addr + 16 };
	g_autofree u8 *copy = g_memdup2(bytes, size);
	struct stack_extent extent = { addr, copy, (u32)size };
	struct sample_stack stack = { .registers = registers,
				      .register_set = set,
				      .extents = &extent,
				      .extent_count = 1,
				      .cut = STACK_CUT_FAULT };

	stack_top_trim(&(struct sample){ .pid = 1, .tid = 1, .mode = mode }, &stack, &extent,
		       false);
	assert_true(extent.size <= size && stack.extent_count == (extent.size > 0));
	return extent.size;
}

static const struct {
	enum register_set set;
	size_t word_size;
} kinds[] = {
	{ REGISTERS_X86_64, 8 },
	{ REGISTERS_ARM64, 8 },
	{ REGISTERS_I386, 4 },
	{ REGISTERS_ARM, 4 },
};

static void a_copy_of_any_length_keeps_all_frames_and_no_more(void **state)
{
	struct first_stack stack;

	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
		size_t word_size = kinds[i].word_size;

		first_stack_init(&stack, word_size);
		for (size_t size = word_size; size <= STACK_SIZE; size += word_size) {
			u32 kept =
				size_kept(stack.bytes, stack.addr, size, kinds[i].set, MODE_USER);

			/* A count without the pointer that follows it may be any local variable. */
			assert_int_equal(kept, size == FRAMES_SIZE + word_size ?
						       size :
						       MIN(size, FRAMES_SIZE));
		}
	}
}

static void an_x32_process_has_narrow_words(void **state)
{
	struct first_stack stack;

	first_stack_init(&stack, sizeof(u32));
	assert_int_equal(
		size_kept(stack.bytes, stack.addr, STACK_SIZE, REGISTERS_X86_64, MODE_USER),
		FRAMES_SIZE);
}

static void inside_an_exec_a_copy_may_start_anywhere(void **state)
{
	struct first_stack stack;

	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
		first_stack_init(&stack, kinds[i].word_size);
		for (size_t start = 0; start < STACK_SIZE; start += kinds[i].word_size) {
			for (size_t end = STACK_SIZE; end > MAX(start, stack.strings); end -= 104) {
				u32 kept = size_kept(stack.bytes + start, stack.addr + start,
						     end - start, kinds[i].set, MODE_KERNEL);

				assert_true(!kept || start + kept <= stack.strings);
			}
		}
	}
}

/* As in a program that prints it, or starts another. */
static void a_duplicate_of_the_vector_in_a_frame_is_no_top(void **state)
{
	u8 bytes[3 * STACK_SIZE] = {};
	struct first_stack stack;

	first_stack_init(&stack, sizeof(u64));
	memcpy(bytes, stack.bytes, stack.at);
	memcpy(bytes + sizeof(bytes) - STACK_SIZE, stack.bytes, STACK_SIZE);
	assert_int_equal(size_kept(bytes, stack.addr + STACK_SIZE - sizeof(bytes), sizeof(bytes),
				   REGISTERS_X86_64, MODE_USER),
			 sizeof(bytes) - STACK_SIZE + FRAMES_SIZE);
}

/* The registers are those of a child of posix_spawn() that has not yet run. */
static void a_newborn_task_has_no_frame(void **state)
{
	static const u8 above[STACK_SIZE] = SECRET;
	const u64 sp = 0x7f0000001000, pc = 0x7f0000200109;
	const struct {
		enum register_set set;
		u64 registers[SAMPLE_MAX_REGISTERS];
	} tasks[] = {
		{ REGISTERS_X86_64, { [2] = pc, [4] = 88, [7] = sp, [16] = pc + 5 } },
		{ REGISTERS_X86_64, { [2] = pc, [4] = sp, [5] = 0x4111, [7] = sp, [16] = pc } },
		{ REGISTERS_ARM64, { [1] = sp, [8] = 220, [31] = sp, [32] = pc } },
		{ REGISTERS_ARM64, { [1] = 88, [8] = 435, [31] = sp, [32] = pc } },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(tasks); i++) {
		struct stack_extent extent = { sp, above, sizeof(above) };
		struct sample_stack stack = { .registers = tasks[i].registers,
					      .register_set = tasks[i].set,
					      .extent_count = 1,
					      .cut = STACK_CUT_FAULT };

		stack_top_trim(&(struct sample){}, &stack, &extent, false);
		assert_int_equal(stack.extent_count, 0);
	}
}

static u32 thread_words_kept(const u64 *words, size_t count, u64 addr, enum register_set set,
			     enum stack_cut cut)
{
	const u64 registers[SAMPLE_MAX_REGISTERS] = { [6] = addr };
	struct stack_extent extent = { addr, (const u8 *)words, (u32)(count * sizeof(u64)) };
	struct sample_stack stack = {
		.registers = registers, .register_set = set, .extent_count = 1, .cut = cut
	};

	stack_top_trim(&(struct sample){ .pid = 1, .tid = 2 }, &stack, &extent, false);
	return extent.size / sizeof(u64);
}

static void a_ring_of_one_node_is_no_descriptor(void **state)
{
	const u64 addr = 0x7f0000001000, node = addr + 64 * sizeof(u64), heap = 0x555555559000;
	u64 words[512] = { [64] = node, heap, node };

	assert_int_equal(thread_words_kept(words, 512, addr, REGISTERS_X86_64, STACK_CUT_FAULT),
			 512);
	/* That of a thread which holds a robust mutex. */
	words[64 + 92] = heap;
	words[64 + 93] = -32;
	assert_int_equal(thread_words_kept(words, 512, addr, REGISTERS_X86_64, STACK_CUT_FAULT),
			 64);
	/* Stale words of a deep stack can look like all that. */
	words[64 + 3] = heap;
	assert_int_equal(thread_words_kept(words, 512, addr, REGISTERS_X86_64, STACK_CUT_FAULT),
			 512);
}

static void a_goroutine_goes_on_where_its_frames_do(void **state)
{
	const u64 addr = 0xc000100000, goexit = 0x460001;
	u64 words[1024] = { addr + 300 * sizeof(u64), [251] = goexit,
			    [300] = addr + 506 * sizeof(u64), [507] = goexit };

	assert_int_equal(thread_words_kept(words, 1024, addr, REGISTERS_X86_64, STACK_CUT_FAULT),
			 512);
}

static void a_copy_up_to_an_arm64_threads_id_loses_the_descriptor(void **state)
{
	const u64 addr = 0xffff80001000, list = 0xffff90002000;
	u64 words[64 + 26] = { [63] = list, [64] = 1, [88] = list, list };

	assert_int_equal(thread_words_kept(words, 90, addr, REGISTERS_ARM64, STACK_WHOLE), 64);
	words[64] |= (u64)1 << 32; /* while the loader binds a symbol */
	assert_int_equal(thread_words_kept(words, 90, addr, REGISTERS_ARM64, STACK_WHOLE), 64);
	words[70] = list;
	assert_int_equal(thread_words_kept(words, 90, addr, REGISTERS_ARM64, STACK_WHOLE), 90);
}

static void no_words_lead_outside_the_copy(void **state)
{
	static const u64 starts[] = { 0, 0xffffd000, 0xc000000000, 0x7ffff7000000, -2 * KIB };
	static const u64 numbers[] = { 0, 0, 0, 1, AT_PAGESZ, 4096, AT_CLKTCK, AT_RANDOM, -32, -1 };
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (int round = 0; round < 20000; round++) {
		u64 addr = starts[round % G_N_ELEMENTS(starts)] + g_rand_int(random) % 8 * 4;
		u64 words[64];

		for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
			u32 pick = g_rand_int(random);

			words[i] = pick % 3 ? numbers[pick / 3 % G_N_ELEMENTS(numbers)] :
					      addr + 8 * (i + (pick & 8 ? pick / 16 % 64 - 32 : 0));
		}
		size_kept((const u8 *)words, addr, 1 + g_rand_int(random) % sizeof(words),
			  kinds[round % G_N_ELEMENTS(kinds)].set,
			  round % 3 ? MODE_USER : MODE_KERNEL);
	}
}

int main(void)
{
	static const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_copy_of_any_length_keeps_all_frames_and_no_more),
		cmocka_unit_test(an_x32_process_has_narrow_words),
		cmocka_unit_test(inside_an_exec_a_copy_may_start_anywhere),
		cmocka_unit_test(a_duplicate_of_the_vector_in_a_frame_is_no_top),
		cmocka_unit_test(a_newborn_task_has_no_frame),
		cmocka_unit_test(a_ring_of_one_node_is_no_descriptor),
		cmocka_unit_test(a_goroutine_goes_on_where_its_frames_do),
		cmocka_unit_test(a_copy_up_to_an_arm64_threads_id_loses_the_descriptor),
		cmocka_unit_test(no_words_lead_outside_the_copy),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
