// SPDX-License-Identifier: GPL-2.0-only
#include "unwind/code/clone.h"

#include <string.h>

#define CLONE3 435
/* In bytes: from the system call's arguments to it, and from it to the end of the child's code. */
#define ARGUMENTS_REACH 48
#define CHILD_REACH 128
#define MAX_CHILD_INSTRUCTIONS 32

static bool is_system_call(const struct code_span *code, u64 addr)
{
	const struct system_calls *calls = &code->isa->system_calls;
	const u8 *bytes = code_at(code, addr, calls->size);

	return bytes && !memcmp(bytes, calls->instruction, calls->size);
}

/* The constant that the straight code from @addr to @end_addr leaves in @reg; or -1. */
static s64 constant_in(const struct code_span *code, u64 addr, u64 end_addr, u8 reg)
{
	struct instruction at;
	s64 constant = -1;

	for (; addr < end_addr; addr += at.size) {
		if (!code->isa->decode(code, addr, &at) || is_system_call(code, addr) ||
		    (at.flow != FLOW_NEXT && at.flow != FLOW_BRANCH))
			return -1;
		if (instruction_writes(&at, reg))
			constant = at.sets_constant ? (s64)at.constant : -1;
	}
	return addr == end_addr ? constant : -1;
}

/* Instructions cannot be read backwards, so this tries each start. */
static s64 constant_before(const struct code_span *code, u64 addr, u8 reg)
{
	s64 constant = -1;

	for (u64 back = 1; back <= ARGUMENTS_REACH && constant < 0; back++)
		constant = constant_in(code, addr - back, addr, reg);
	return constant;
}

/* Without a new stack, it is a fork. */
static bool starts_thread(const struct code_span *code, u64 addr)
{
	const struct system_calls *calls = &code->isa->system_calls;
	s64 number = constant_before(code, addr, calls->number_register);

	return number == CLONE3 ||
	       (number == calls->clone && constant_before(code, addr, calls->stack_register));
}

/* The child calls the thread's function at once. It then ends, and never returns. */
static enum clone_side child_follow(const struct code_span *code, u64 addr, u64 pc)
{
	enum clone_side side = CLONE_NEITHER;
	bool has_tested = false, has_parted = false, has_called = false;
	struct instruction at;

	for (int i = 0; i < MAX_CHILD_INSTRUCTIONS && code->isa->decode(code, addr, &at); i++) {
		bool is_last = is_system_call(code, addr) || (has_called && at.flow == FLOW_CALL);

		side = addr == pc ? CLONE_CHILD : side;
		addr += at.size;
		has_tested |= at.tests_result;
		if (at.is_return || (at.flow == FLOW_BRANCH && (has_called || !has_tested)))
			break;
		if (is_last)
			return !has_called ? CLONE_NEITHER : addr == pc ? CLONE_CHILD : side;
		if (at.flow == FLOW_BRANCH) {
			if (!at.at_zero)
				break;
			addr = at.at_zero == BRANCH_TAKEN ? at.target : addr;
			side = side ? CLONE_BOTH : side;
			has_parted = true;
		} else if (at.flow != FLOW_NEXT && !has_parted) {
			break;
		} else if (at.flow == FLOW_CALL) {
			has_called = true;
		} else if (at.flow != FLOW_NEXT) {
			return side;
		}
	}
	return CLONE_NEITHER;
}

enum clone_side clone_side_at(const struct code_span *code, u64 pc)
{
	u8 size = code->isa->system_calls.size;

	for (u64 back = size; back <= CHILD_REACH; back++) {
		enum clone_side side = is_system_call(code, pc - back) ?
					       child_follow(code, pc - back + size, pc) :
					       CLONE_NEITHER;

		if (side && starts_thread(code, pc - back))
			return side;
	}
	return CLONE_NEITHER;
}
