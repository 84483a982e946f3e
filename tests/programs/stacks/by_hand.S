/* SPDX-License-Identifier: GPL-2.0-only */
/* by_hand(callback): the habits of assembly in libraries. */
#define BEGIN(name) .p2align 4; .type name, %function; name:
#define END(name) .size name, . - name

	#ifdef DEBUG_FRAME
	.cfi_sections .debug_frame
#endif
	.text
	.globl by_hand
#if defined(__x86_64__)
/* No rules, and the frame pointer is one more register. */
BEGIN(by_hand)
	push %rbx
	push %rbp
	sub $24, %rsp
	mov %rdi, %rbx
	mov $2, %ebp
1:	call *%rbx
	dec %ebp
	jnz 1b
	call realigns
	call forgets_pushes
	call framed
	call untraceable
	add $24, %rsp
	pop %rbp
	pop %rbx
	ret
END(by_hand)

/* No rules, and the old stack pointer is kept on the stack. */
BEGIN(realigns)
	mov %rsp, %rax
	sub $100, %rsp
	and $-64, %rsp
	mov %rax, 32(%rsp)
	call *%rbx
	mov 32(%rsp), %rsp
	ret
END(realigns)

/* Rules that miss what the code does. */
BEGIN(forgets_pushes)
	.cfi_startproc
	push %r12
	push %r13
	xor %r12d, %r12d
	pop %r13
	pop %r12
	ret
	.cfi_endproc
END(forgets_pushes)

BEGIN(framed)
	.cfi_startproc
	push %rbp
	.cfi_def_cfa_offset 16
	.cfi_offset %rbp, -16
	mov %rsp, %rbp
	.cfi_def_cfa_register %rbp
	call uses_red_zone
	call returns_by_register
	pop %rbp
	.cfi_def_cfa %rsp, 8
	ret
	.cfi_endproc
END(framed)

BEGIN(uses_red_zone)
	.cfi_startproc
	mov %r12, -8(%rsp)
	.cfi_offset %r12, -16
	mov $1, %r12d
	mov -8(%rsp), %r12
	ret
	.cfi_endproc
END(uses_red_zone)

/* Only its stated rules can tell the size of its frame. */
BEGIN(untraceable)
	.cfi_startproc
	mov $24, %eax
	sub %rax, %rsp
	.cfi_adjust_cfa_offset 24
	nop
	add %rax, %rsp
	.cfi_adjust_cfa_offset -24
	ret
	.cfi_endproc
END(untraceable)

/* As vfork does. */
BEGIN(returns_by_register)
	.cfi_startproc
	pop %rdi
	.cfi_def_cfa_offset 0
	.cfi_register %rip, %rdi
	nop
	push %rdi
	.cfi_def_cfa_offset 8
	.cfi_offset %rip, -8
	ret
	.cfi_endproc
END(returns_by_register)
#elif defined(__aarch64__)
/* No rules, and the frame pointer is one more register. */
BEGIN(by_hand)
	sub sp, sp, #64
	stp x19, x29, [sp, #16]
	str x30, [sp, #40]
	stp d8, d9, [sp, #-16]!
	mov x19, x0
	mov x29, #2
1:	blr x19
	subs x29, x29, #1
	b.ne 1b
	bl returns_by_register
	bl untraceable
	ldp d8, d9, [sp], #16
	ldr x30, [sp, #40]
	ldp x19, x29, [sp, #16]
	add sp, sp, #64
	ret
END(by_hand)

/* As glibc's rawmemchr does. */
BEGIN(returns_by_register)
	.cfi_startproc
	mov x15, x30
	.cfi_register x30, x15
	bl frameless
	ret x15
	.cfi_endproc
END(returns_by_register)

/* Only its stated rules can tell the size of its frame. */
BEGIN(untraceable)
	.cfi_startproc
	hint #25 /* paciasp */
	.cfi_negate_ra_state
	mov w9, #32
	sub sp, sp, w9, uxtw
	.cfi_adjust_cfa_offset 32
	nop
	add sp, sp, w9, uxtw
	.cfi_adjust_cfa_offset -32
	hint #29 /* autiasp */
	.cfi_negate_ra_state
	ret
	.cfi_endproc
END(untraceable)

BEGIN(frameless)
	add x0, x0, #1
	ret
END(frameless)
#endif
	.section .note.GNU-stack, "", %progbits
