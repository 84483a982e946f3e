// SPDX-License-Identifier: GPL-2.0-only
#include "walk_run.h"

#include <string.h>

#define array_index_nospec(index, size) (index)
#define fallthrough __attribute__((__fallthrough__))
/* NOLINTNEXTLINE(bugprone-suspicious-include) */
#include "../../../kmod/walk/interpreter.c"

struct walk_runner {
	struct walk_run run;
	const struct walked_thread *thread;
	const struct sample_stack *stack;
	u64 *walked;
	struct seen_cache seen;
};

struct walk_runner *walk_runner_new(void)
{
	return g_new0(struct walk_runner, 1);
}

void walk_runner_free(struct walk_runner *runner)
{
	g_free(runner->walked);
	g_free(runner);
}

bool walk_read(struct walk_run *run, void *to, u64 addr, u32 size)
{
	return memory_read(((struct walk_runner *)run)->thread->memory, addr, to, size);
}

bool walk_read_number(struct walk_run *run, u64 *to, u64 addr, u8 size)
{
	u64 number = 0;

	if (!walk_read(run, &number, addr, size))
		return false;
	*to = number;
	return true;
}

u64 walk_ask(struct walk_run *run, enum blip_walk_op op, u64 operand)
{
	const struct walk_runner *runner = (struct walk_runner *)run;

	if (op == BLIP_WALK_USER_REGISTER)
		return operand < runner->stack->register_count ? runner->stack->registers[operand] :
								 0;
	return op == BLIP_WALK_THREAD_POINTER ? runner->thread->thread_pointer :
						runner->thread->tid;
}

bool walk_runner_run(struct walk_runner *runner, const struct walk_program *program,
		     const struct walked_thread *thread, struct sample_stack *stack)
{
	struct blip_walk_output header = { .tag = program->tag };
	size_t size = 1 + program->max_output / sizeof(u64);

	if (!walk_is_valid(program->instructions, program->length) ||
	    program->max_output > BLIP_WALK_MAX_OUTPUT || program->max_output % sizeof(u64))
		return false;
	runner->walked = g_renew(u64, runner->walked, size);
	runner->thread = thread;
	runner->stack = stack;
	runner->run = (struct walk_run){
		.instructions = program->instructions,
		.mask = BLIP_WALK_MAX_INSTRUCTIONS - 1,
		.seen = &runner->seen,
		.owner = thread->process + 1ULL,
		.to = runner->walked + 1,
		.limit = runner->walked + size,
	};
	header.end = walk_interpret(&runner->run);
	stack->walked = runner->walked;
	stack->walked_count = runner->run.to - runner->walked;
	header.word_count = stack->walked_count - 1;
	memcpy(runner->walked, &header, sizeof(header));
	return true;
}
