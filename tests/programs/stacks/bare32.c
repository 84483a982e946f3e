// SPDX-License-Identifier: GPL-2.0-only
/* A short 32-bit process with two frames and no C library. */
#ifdef __arm__
__asm__(".globl _start; _start: bl run; mov r7, #1; mov r0, #0; svc #0");
#else
__asm__(".globl _start; .type _start, @function; _start: call run;"
	"mov $1, %eax; xor %ebx, %ebx; int $0x80; .size _start, . - _start");
#endif

static __attribute__((noinline)) void work(void)
{
	for (volatile int i = 0; i < 2000000; i++)
		continue;
}

static __attribute__((used)) void run(void)
{
	work();
	__asm__ volatile("" ::: "memory");
}
