/* SPDX-License-Identifier: GPL-2.0-only */
/* The walk by which the module finds a thread's state and follows its Python frames. */
#pragma once

#include "runtime/cpython/layout.h"
#include "runtime/walk_program.h"

/* For a process that has _PyRuntime at @runtime_addr. */
void cpython_walk_assemble(struct walk_program *program, const struct cpython_layout *layout,
			   u64 runtime_addr);
