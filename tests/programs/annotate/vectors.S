/* SPDX-License-Identifier: GPL-2.0-only */
/* AVX-512 in each form of operand, as the string functions of a C library have it. */
	.text
	.type vectors, @function
vectors:
	vpcmpeqb (%rdi), %ymm16, %k0
	kmovd %k0, %eax
	vpcmpub $1, 0x20(%rdi,%rax), %ymm17, %k1{%k2}
	kortestd %k0, %k1
	vptestnmb %ymm18, %ymm18, %k2
	vpternlogd $0xde, 0x12345(%rsi), %ymm19, %ymm20
	vpminub 16(,%rax,4), %zmm21, %zmm22
	vpshufhw $3, 0x100(%rip), %ymm23
	kunpckdq %k1, %k2, %k3
	kmovq %k3, 8(%rsp)
	vpdpbusd (%r12), %zmm1, %zmm2
	vmovdqu8 %ymm16, (%rax){%k1}
	ret
	.size vectors, . - vectors
	.section .note.GNU-stack, "", @progbits
