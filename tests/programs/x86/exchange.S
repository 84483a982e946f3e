/* SPDX-License-Identifier: GPL-2.0-only */
/* Exits with 1 if cmpxchg16b takes the operand of the instruction before it for the flags. */
#define DIRECTION_FLAG 0x400

	.globl _start
_start:
	pushf
	popf
	add $DIRECTION_FLAG, %rsi
	cmpxchg16b -16(%rsp)
	pushf
	testl $DIRECTION_FLAG, (%rsp)
	mov $0, %edi
	setnz %dil
	mov $60, %eax
	syscall

	.section .note.GNU-stack, "", @progbits
