/* SPDX-License-Identifier: GPL-2.0-only */
/* Blanks all of a stack but the words that a walk may need: pointers into code or into the stack.
 */
#pragma once

#include "base/ranges.h"
#include "unwind/isa.h"

#define CODE_FILTER_BITS 8192

/* Where a process has code. Zero it to start. */
struct code_set {
	struct ranges ranges;		 /* ascending, and none overlap */
	u8 filter[CODE_FILTER_BITS / 8]; /* most other addresses have no bit here */
};

/* After its ranges have changed. */
void code_set_index(struct code_set *code);

/* Whether @addr is in code, or just past it as the address after a last call is. */
bool code_set_has(const struct code_set *code, u64 addr);

/* Makes @stack STACK_PRUNED. It writes to all that @stack points to. */
void stack_prune(struct sample_stack *stack, const struct isa *isa, const struct code_set *code);
