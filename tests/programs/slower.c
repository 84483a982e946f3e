// SPDX-License-Identifier: GPL-2.0-only
/* slower MILLIONS: three functions do equal work, but suspect() does EXTRA percent more. */
#include <stdint.h>
#include <stdlib.h>

#ifndef EXTRA
#define EXTRA 0
#endif
/* Each change of function adds about a sample of noise, so there are few. */
#define ROUNDS 6

/* A chain of multiplications takes the same time whatever else the core runs. */
#define WORKER(name, constant)                                                              \
	static __attribute__((noinline, aligned(64))) uint64_t name(uint64_t x, long turns) \
	{                                                                                   \
		for (long turn = 0; turn < turns; turn++) {                                 \
			x = x * x + (constant);                                             \
			x = x * x + (constant);                                             \
			__asm__ volatile("" : "+r"(x));                                     \
		}                                                                           \
		return x;                                                                   \
	}

WORKER(first, 1)
WORKER(suspect, 3)
WORKER(last, 5)

int main(int argc, char **argv)
{
	long turns = (long)(strtod(argv[1], NULL) * 1e6 / ROUNDS / 3);
	uint64_t x = 1;

	for (int round = 0; round < ROUNDS; round++)
		x = last(suspect(first(x, turns), turns * (100 + EXTRA) / 100), turns);
	return x == 42;
}
