// SPDX-License-Identifier: GPL-2.0-only
#include <linux/futex.h>

#include "record/sched/wait_argument.h"

#define ADDRESS_BITS 48
#define ARM64_FUTEX_CALL 98
#define ARM_FUTEX_CALL 240
#define ARM_FUTEX_TIME64_CALL 422

static bool is_futex_wait(u64 operation)
{
	switch ((u32)operation & (u32)FUTEX_CMD_MASK) {
	case FUTEX_WAIT:
	case FUTEX_LOCK_PI:
	case FUTEX_WAIT_BITSET:
	case FUTEX_WAIT_REQUEUE_PI:
	case FUTEX_LOCK_PI2:
		return true;
	default:
		return false;
	}
}

/* On x86 the call's number is gone, so its second argument stands in for it. */
static bool is_in_futex(const struct sample_stack *stack)
{
	const u64 *registers = stack->registers;

	switch ((enum register_set)stack->register_set) {
	case REGISTERS_X86_64:
		/* The syscall instruction leaves its return address in rcx. */
		return registers[2] == registers[16] && is_futex_wait(registers[4]);
	case REGISTERS_I386:
		return is_futex_wait(registers[1]);
	case REGISTERS_ARM64:
		return registers[8] == ARM64_FUTEX_CALL;
	case REGISTERS_ARM:
		return registers[7] == ARM_FUTEX_CALL || registers[7] == ARM_FUTEX_TIME64_CALL;
	default:
		return false;
	}
}

u64 wait_argument_censor(u64 argument, const struct sample_stack *stack)
{
	bool is_address = argument % sizeof(u32) == 0 && !(argument >> ADDRESS_BITS);

	if (!argument || (is_address && stack && is_in_futex(stack)))
		return argument;
	return INTERVAL_ARGUMENT_WITHHELD;
}
