; SPDX-License-Identifier: GPL-2.0-only
; Functions as codecs write them for NASM and YASM: without sizes, and with labels that are kept.
; Each "in_F_N" in the data says where a test may put a sample that belongs to the function F.
section .note.GNU-stack noalloc noexec nowrite progbits

%macro MARK 1
%%here:
	[section .data]
%1:	dq %%here
	__SECT__
%endmacro

section .text
global typed:function hidden
global typed.pass2:function hidden
global untyped

typed:
	xor eax, eax
.row:	MARK in_typed_1
	dec edi
	jnz .row
	ret
.pass2:	MARK in_typed_2
	ret

untyped:
	call helper
	ret
.by_table:
	MARK in_untyped_1
	ret

helper:
	xor eax, eax
.row:	MARK in_helper_1
	dec edi
	jnz .row
	ret
