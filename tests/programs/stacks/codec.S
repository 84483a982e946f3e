/* SPDX-License-Identifier: GPL-2.0-only */
/* by_hand(callback), in the place of by_hand.S: the habits of assembly in codecs. */
#define BEGIN(name) .p2align 4; .type name, %function; name:

	.text
	.globl by_hand
#if defined(__x86_64__)
BEGIN(by_hand)
	push %rbx
	mov %rdi, %rbx
	call keeps_sp_in_register
	call keeps_sp_in_slot
	call calls_unaligned
	call dispatches
	call shifts_its_frame
	pop %rbx
	ret

/* It keeps every register, as its callers know. */
BEGIN(helper)
	mov %rdx, 8(%rsp)
	ret

BEGIN(nesting_helper)
	sub $32, %rsp
	call helper
	add $32, %rsp
	ret

BEGIN(keeps_sp_in_register)
	mov %rsp, %rcx
	and $-32, %rsp
	sub $96, %rsp
	call helper
	sub $64, %rsp
	call nesting_helper
	mov %rcx, %rsp
	ret

BEGIN(keeps_sp_in_slot)
	push %rbp
	push %r12
	mov %rsp, %rax
	and $-64, %rsp
	sub $192, %rsp
	mov %rax, 160(%rsp)
	mov $2, %ebp
1:	xor %eax, %eax
	call helper
	call *%rbx
	dec %ebp
	jnz 1b
	jmp shared_end

/* What follows each call looks like the start of a function. */
BEGIN(calls_unaligned)
	sub $16, %rsp
	call helper
	push %rbp
	call nesting_helper
	.p2align 4
	pop %rbp
	call helper
	nop
	add $16, %rsp
	ret

BEGIN(shared_end)
	mov 160(%rsp), %rsp
	pop %r12
	pop %rbp
	ret

/* As a transform does, whose first pass jumps to the second. */
BEGIN(dispatches)
	push %rbp
	lea second_pass(%rip), %rbp
	call first_pass
	lea 2f(%rip), %rax
	jmp *%rax
1:	inc %edx
2:	pop %rbp
	ret

BEGIN(first_pass)
	inc %edx
	jmp *%rbp
second_pass:
	dec %edx
	ret

/* Its rules put the old stack pointer below the new one, where no snapshot reaches. */
BEGIN(shifts_its_frame)
	.cfi_startproc
	mov %rsp, %rax
	.cfi_def_cfa_register %rax
	sub $256, %rsp
	and $-64, %rsp
	mov %rax, 128(%rsp)
	mov %rax, -8(%rsp)
	.cfi_escape 0x0f, 5, 0x77, 0x78, 0x06, 0x23, 8 /* [%rsp - 8] + 8 */
	xor %eax, %eax
	mov 128(%rsp), %rsp
	.cfi_def_cfa %rsp, 8
	ret
	.cfi_endproc
#elif defined(__aarch64__)
BEGIN(by_hand)
	stp x19, x30, [sp, #-16]!
	mov x19, x0
	bl keeps_link_in_register
	bl keeps_sp_in_slot
	bl dispatches
	ldp x19, x30, [sp], #16
	ret

/* It keeps every register, as its callers know. */
BEGIN(helper)
	add x0, x0, #1
	ret

BEGIN(keeps_link_in_register)
	mov x15, x30
	sub sp, sp, #64
	bl helper
	bl nesting_helper
	add sp, sp, #64
	ret x15

BEGIN(nesting_helper)
	mov x14, x30
	bl helper
	ret x14

BEGIN(keeps_sp_in_slot)
	stp x29, x30, [sp, #-16]!
	mov x9, sp
	sub x10, sp, #192
	and sp, x10, #-64
	str x9, [sp, #160]
	mov x29, #2
1:	bl helper
	blr x19
	subs x29, x29, #1
	b.ne 1b
	b shared_end

BEGIN(dispatches)
	str x30, [sp, #-16]!
	adr x9, 2f
	br x9
1:	add x0, x0, #1
2:	bl helper
	ldr x30, [sp], #16
	ret

BEGIN(shared_end)
	ldr x9, [sp, #160]
	mov sp, x9
	ldp x29, x30, [sp], #16
	ret
#endif
	.section .note.GNU-stack, "", %progbits
