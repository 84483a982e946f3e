/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A program without libc whose every instruction is known: ROUNDS times a loop of 100, of which
 * the last is the only branch, and 4 outside it. In the loop, %rbx counts the rounds.
 */
	.text
	.globl _start, top, branch
_start:
	xor %ebx, %ebx
top:
	inc %rbx
	.rept 97
	add %rdi, %rax
	.endr
	cmp $ROUNDS, %rbx
branch:
	jne top
	mov $60, %eax
	xor %edi, %edi
	syscall

	.section .note.GNU-stack, "", @progbits
