/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds where the function around an address may start, in code without symbols. */
#pragma once

#include "unwind/isa.h"

#define MAX_FUNCTION_STARTS 4

struct function_start {
	u64 addr;
	bool may_be_inside; /* it comes right after a call, as the pushes of arguments may */
};

/*
 * The nearest places up to @reach bytes below @pc that nothing runs on into, and whose code builds
 * a frame. Returns how many there are.
 */
size_t function_starts_find(const struct code_span *code, u64 pc, u64 reach,
			    struct function_start starts[MAX_FUNCTION_STARTS]);

/* Where the code around @pc starts, if it is short and runs straight to a return or a jump;
 * or 0. */
u64 straight_function_start(const struct code_span *code, u64 pc);

/* Where the code starts that runs on into the call which ends at @return_addr; or 0. */
u64 run_start_before_call(const struct code_span *code, u64 return_addr);
