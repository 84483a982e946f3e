/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The ways in which libraries switch stacks, without rules. Each switch takes the context to save
 * and the one to load. switches.h has their layouts.
 */
#include "switches.h"

#define BEGIN(name) .p2align 4; .globl name; .type name, %function; name:
#define END(name) .size name, . - name
#define AT(slot) (8 * (slot))

	.text
#if defined(__x86_64__)
BEGIN(switch_by_pushes)
	push %rbp
	push %rbx
	push %r12
	push %r13
	push %r14
	push %r15
	mov %rsp, AT(SLOT_SP)(%rdi)
	mov AT(SLOT_SP)(%rsi), %rsp
	pop %r15
	pop %r14
	pop %r13
	pop %r12
	pop %rbx
	pop %rbp
	ret
END(switch_by_pushes)

BEGIN(switch_by_buffer)
	mov %rsp, AT(SLOT_SP)(%rdi)
	mov AT(SLOT_SP)(%rsi), %rsp
	pop %rax
	.set slot, SLOT_FUNCTION
	.irp reg, r15, r14, r13, r12, rbx, rbp
	mov %\reg, AT(slot)(%rdi)
	mov AT(slot)(%rsi), %\reg
	.set slot, slot + 1
	.endr
	jmp *%rax
END(switch_by_buffer)

BEGIN(launch_by_jump)
	xor %edi, %edi
	jmp *%r15
END(launch_by_jump)

BEGIN(launch_by_call)
	and $-16, %rsp
	call *%r15
	ud2
END(launch_by_call)

/* raw_clone(function, top) */
BEGIN(raw_clone)
	mov %rdi, %r9
	mov $CLONE_FLAGS, %edi
	mov $56, %eax
	syscall
	test %rax, %rax
	jz 1f
	ret
1:	call *%r9
	xor %edi, %edi
	mov $60, %eax
	syscall
END(raw_clone)
#elif defined(__aarch64__)
.macro each_pair operation, base, first
	\operation x19, x20, [\base, #AT(\first)]
	\operation x21, x22, [\base, #AT(\first + 2)]
	\operation x23, x24, [\base, #AT(\first + 4)]
	\operation x25, x26, [\base, #AT(\first + 6)]
	\operation x27, x28, [\base, #AT(\first + 8)]
	\operation x29, x30, [\base, #AT(\first + 10)]
.endm

BEGIN(switch_by_pushes)
	sub sp, sp, #AT(SAVED_WORDS)
	each_pair stp, sp, 0
	mov x2, sp
	str x2, [x0, #AT(SLOT_SP)]
	ldr x2, [x1, #AT(SLOT_SP)]
	mov sp, x2
	each_pair ldp, sp, 0
	add sp, sp, #AT(SAVED_WORDS)
	ret
END(switch_by_pushes)

BEGIN(switch_by_buffer)
	mov x16, sp
	str x16, [x0, #AT(SLOT_SP)]
	each_pair stp, x0, SLOT_FUNCTION
	each_pair ldp, x1, SLOT_FUNCTION
	ldr x16, [x1, #AT(SLOT_SP)]
	mov sp, x16
	br x30
END(switch_by_buffer)

BEGIN(launch_by_jump)
	mov x30, x20
	br x19
END(launch_by_jump)

BEGIN(launch_by_call)
	mov x29, #0
	blr x19
	brk #0
END(launch_by_call)

BEGIN(raw_clone)
	mov x9, x0
	mov x0, #CLONE_FLAGS
	mov x8, #220
	svc #0
	cmp x0, #0
	b.eq 1f
	ret
1:	blr x9
	mov x0, #0
	mov x8, #93
	svc #0
END(raw_clone)
#endif

/* As abort() in glibc, it starts where a call ends. Only these two have rules. */
BEGIN(before_call)
	.cfi_startproc
#ifdef __x86_64__
	push %rbx
	.cfi_adjust_cfa_offset 8
	call after_call
#else
	stp x29, x30, [sp, #-16]!
	.cfi_adjust_cfa_offset 16
	.cfi_rel_offset x30, 8
	bl after_call
#endif
	.cfi_endproc
END(before_call)
	.globl after_call
	.type after_call, %function
after_call:
	.cfi_startproc
#ifdef __x86_64__
	ud2
#else
	brk #0
#endif
	.cfi_endproc
END(after_call)
	.section .note.GNU-stack, "", %progbits
