// SPDX-License-Identifier: GPL-2.0-only
/*
 * ratio [MILLIONS]: light() and heavy() share MILLIONS million turns of one loop 1:3. They take
 * turns in 50 rounds, so that a change in the machine's speed hits both alike. The rounds grow
 * longer, so that they keep step with no sampling period.
 */
#include <stdint.h>
#include <stdlib.h>

#define ROUNDS 50

static __attribute__((noinline, used, aligned(64))) uint64_t light(uint64_t x, long turns)
{
	for (long turn = 0; turn < turns; turn++) {
		x = x * x + 1;
		__asm__ volatile("" : "+r"(x));
	}
	return x;
}

/* Another constant than in light() keeps the compiler from folding the two. */
static __attribute__((noinline, used, aligned(64))) uint64_t heavy(uint64_t x, long turns)
{
	for (long turn = 0; turn < turns; turn++) {
		x = x * x + 3;
		__asm__ volatile("" : "+r"(x));
	}
	return x;
}

int main(int argc, char **argv)
{
	double millions = argc > 1 ? strtod(argv[1], NULL) : 300;
	long mean = (long)(millions * 1e6 / ROUNDS / 4);
	uint64_t x = 1;

	for (int round = 0; round < ROUNDS; round++) {
		long turns = mean * (ROUNDS + 2 * round + 1) / ROUNDS / 2;

		x = heavy(light(x, turns), 3 * turns);
	}
	__asm__ volatile("" : : "r"(x));
	return 0;
}
