// SPDX-License-Identifier: GPL-2.0-only
/* Fuzzes the module's checker of walks, and runs those that pass with the input as the memory. */
#include <string.h>

#include "../unit/support/walk_run.h"
#include "fuzz.h"

struct input_memory {
	struct process_memory memory;
	struct cursor bytes;
};

static size_t input_read(struct process_memory *memory, u64 addr, void *to, size_t size)
{
	struct cursor bytes = ((struct input_memory *)memory)->bytes;

	cursor_take(&bytes, addr);
	size = MIN(size, cursor_left(&bytes));
	if (size)
		memcpy(to, bytes.at, size);
	return size;
}

/* Three bytes of the most output, two of the length, and the instructions. */
void fuzz_heap_walk(struct cursor input)
{
	struct input_memory memory = { { input_read }, input };
	struct walked_thread thread = { &memory.memory, .thread_pointer = 5, .tid = 1 };
	static const u64 registers[] = { 0, 8, -1 };
	struct sample_stack stack = { .registers = registers,
				      .register_count = G_N_ELEMENTS(registers) };
	struct walk_runner *runner = walk_runner_new();
	struct walk_program program;
	struct walk_output output;

	walk_begin(&program, 0, cursor_uint(&input, 3));
	program.length = cursor_u16(&input);
	input_read(&memory.memory, 5, program.instructions, sizeof(program.instructions));
	for (int i = 0; i < 2 && walk_runner_run(runner, &program, &thread, &stack); i++) {
		g_assert(walk_output_get(&stack, &output) && output.end < BLIP_WALK_END_RING);
		g_assert(output.count <= program.max_output / sizeof(u64));
	}
	walk_runner_free(runner);
}
