/* SPDX-License-Identifier: GPL-2.0-only */
/* Follows the few x86-64 instructions with which HotSpot saves registers and drops frames. */
#pragma once

#include "base/cursor.h"

#define POP_RBP 0x5d
#define RET 0xc3
#define CALL 0xe8

/* What the instructions from some address on do to the stack. */
struct stack_change {
	s64 released; /* bytes */
	bool is_all;  /* they end in a return, or pop the frame pointer, which is saved first */
	bool pops_fp;
};

/* Stops at the first other instruction, and at a call unless it @crosses_calls. */
struct stack_change x86_stack_follow(struct cursor code, bool crosses_calls);
