; SPDX-License-Identifier: GPL-2.0-only
; Functions as codecs write them for NASM and YASM: without sizes, and with labels that are kept.
; Each "in_F_N" in the data says where a test may put a sample that belongs to the function F.
section .note.GNU-stack noalloc noexec nowrite progbits

section .text
global typed:function hidden
global typed.pass2:function hidden
global untyped

typed:
	xor eax, eax
.row:
	dec edi
	jnz .row
	ret
.pass2:
	ret

untyped:
	call helper
	ret
.by_table:
	ret

helper:
	xor eax, eax
.row:
	dec edi
	jnz .row
	ret

section .data
in_typed_1: dq typed.row
in_typed_2: dq typed.pass2
in_untyped_1: dq untyped.by_table
in_helper_1: dq helper.row
