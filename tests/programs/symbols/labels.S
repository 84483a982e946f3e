/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Functions for GNU as without sizes, whose labels are symbols like those of static functions.
 * Each "in_F_N" in the data says where a test may put a sample that belongs to the function F.
 */
#ifdef __aarch64__
#define CALL bl
#define JUMP b
#define BRANCH b.ne
#else
#define CALL call
#define JUMP jmp
#define BRANCH jne
#endif
#define MARK(name) 9: nop; .pushsection .data; name: .quad 9b; .popsection

	.section .note.GNU-stack, "", %progbits
	.text
	.globl plain, jumping, framed

plain:	nop
again:	MARK(in_plain_1)
	BRANCH again
	BRANCH out
	CALL helper
	ret
out:	MARK(in_plain_2)
	CALL fails

helper:	MARK(in_helper_1)
inner:	MARK(in_helper_2)
	ret

	.p2align 5
fails:	MARK(in_fails_1)
	ret

	.p2align 5
pointed: MARK(in_pointed_1)
	ret

	.type jumping, %function
jumping: JUMP test
body:	MARK(in_jumping_1)
test:	BRANCH body
	JUMP framed

after:	MARK(in_after_1)
	ret

framed:	.cfi_startproc
	ret
by_table: MARK(in_framed_1)
	ret
	.cfi_endproc
