/* SPDX-License-Identifier: GPL-2.0-only */
/* Puts the Python frames of a walk in the places of the native frames that evaluate them. */
#pragma once

#include "runtime/cpython/code_objects.h"
#include "runtime/cpython/gaps.h"

/* The interpreter as one process has mapped it. */
struct cpython_mapping {
	const struct cpython_interpreter *interpreter;
	u64 bias;
};

/* Memory to work in. Zero it to start. */
struct cpython_scratch {
	struct python_run *runs;
	u32 *ids;
	u32 capacity;
};

void cpython_scratch_deinit(struct cpython_scratch *scratch);

/* Whether @stack evaluates Python frames that no trampoline of -X perf names. */
bool cpython_stack_lacks_names(struct cpython_mapping mapping, const struct runtime_stack *stack);

/* Adds the frames that are certain, and returns why any others are missing. */
enum cpython_gap cpython_interleave(struct cpython_mapping mapping, struct cpython_codes *codes,
				    const struct walk_output *output,
				    struct cpython_scratch *scratch, struct runtime_stack *stack);
