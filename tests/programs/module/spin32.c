// SPDX-License-Identifier: GPL-2.0-only
/* A 32-bit task that needs no C library: it spins for a while, or with an argument for ever. */
#ifdef __i386__
__asm__(".globl _start; _start: mov $10000000, %ecx; 1: dec %ecx; jnz 1b;"
	"cmpl $1, (%esp); jne _start; mov $1, %eax; xor %ebx, %ebx; int $0x80");
#else
__asm__(".globl _start; _start: ldr r1, =10000000; 1: subs r1, r1, #1; bne 1b;"
	"ldr r0, [sp]; cmp r0, #1; bne _start; mov r7, #1; mov r0, #0; svc #0");
#endif
