// SPDX-License-Identifier: GPL-2.0-only
/*
 * vectors MILLISECONDS: on arm64, keeps known values in the first vector registers, at their whole
 * length with SVE, and fails if one changes. Half of the time its stack has an absent page.
 */
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <time.h>

#ifdef __aarch64__

#define REGISTERS 4
#define MAX_VECTOR_SIZE 256
#define SPIN "mov x9, #0x40000\n1: subs x9, x9, #1\nb.ne 1b\n"
#define CLOBBERED "x9", "v0", "v1", "v2", "v3", "cc", "memory"

static __attribute__((noinline)) bool registers_survive(void)
{
	unsigned char before[REGISTERS * MAX_VECTOR_SIZE], after[sizeof(before)];

	for (size_t i = 0; i < sizeof(before); i++)
		before[i] = after[i] = (unsigned char)(1 + i % 251);
	if (getauxval(AT_HWCAP) & HWCAP_SVE)
		__asm__ volatile(".arch_extension sve\n"
				 ".irp n, 0, 1, 2, 3\nldr z\\n, [%0, #\\n, mul vl]\n.endr\n" SPIN
				 ".irp n, 0, 1, 2, 3\nstr z\\n, [%1, #\\n, mul vl]\n.endr\n"
				 :
				 : "r"(before), "r"(after)
				 : CLOBBERED);
	else
		__asm__ volatile("ld1 {v0.16b-v3.16b}, [%0]\n" SPIN "st1 {v0.16b-v3.16b}, [%1]\n"
				 :
				 : "r"(before), "r"(after)
				 : CLOBBERED);
	return !memcmp(before, after, sizeof(before));
}

static __attribute__((noinline)) bool registers_survive_a_hole(void)
{
	size_t page_size = getauxval(AT_PAGESZ);
	char buffer[3 * page_size];

	if (madvise(buffer + page_size - (size_t)buffer % page_size, page_size, MADV_DONTNEED))
		abort();
	return registers_survive();
}

int main(int argc, char **argv)
{
	if (argc != 2)
		return 2;
	while (clock() < strtol(argv[1], NULL, 10) * (CLOCKS_PER_SEC / 1000))
		if (!registers_survive() || !registers_survive_a_hole())
			return 1;
	return 0;
}

#endif
