/* SPDX-License-Identifier: GPL-2.0-only */
/* Runs walks in user space, with the module's own checker and interpreter. */
#pragma once

#include "runtime/process_memory.h"
#include "runtime/walk_program.h"

struct walked_thread {
	struct process_memory *memory;
	u64 thread_pointer;
	u32 tid;
	u32 process; /* any number: what one process has remembered, no other sees */
};

/* Stands for one ring: it has the keys that were remembered, and the last output. */
struct walk_runner *walk_runner_new(void);
void walk_runner_free(struct walk_runner *runner);

/*
 * Takes the registers from @stack, and sets its walked words, which last until the next run. False
 * if the module would refuse @program.
 */
bool walk_runner_run(struct walk_runner *runner, const struct walk_program *program,
		     const struct walked_thread *thread, struct sample_stack *stack);
