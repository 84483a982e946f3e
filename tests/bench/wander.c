// SPDX-License-Identifier: GPL-2.0-only
/* Recurses along random paths for so many CPU-seconds, so that nearly every sample is new. */
#include <stdlib.h>
#include <time.h>

#define DEPTH 48

typedef unsigned long step_function(unsigned long random, int depth);

static step_function *const steps[16];

static inline unsigned long random_next(unsigned long random)
{
	return random * 6364136223846793005UL + 1442695040888963407UL;
}

#define STEP(n)                                                                                   \
	static unsigned long step_##n(unsigned long random, int depth)                            \
	{                                                                                         \
		random = random_next(random);                                                     \
		for (volatile int i = 0; !depth && i < 20000; i++)                                \
			;                                                                         \
		return depth ? steps[random >> 60](random, depth - 1) * (2 * n + 3) ^ n : random; \
	}
#define FOUR(m, a, b, c, d) m(a) m(b) m(c) m(d)
#define SIXTEEN(m) \
	FOUR(m, 0, 1, 2, 3) FOUR(m, 4, 5, 6, 7) FOUR(m, 8, 9, 10, 11) FOUR(m, 12, 13, 14, 15)
#define NAME(n) step_##n,

SIXTEEN(STEP)

static step_function *const steps[] = { SIXTEEN(NAME) };

int main(int argc, char **argv)
{
	clock_t end = (clock_t)(atof(argv[1]) * CLOCKS_PER_SEC);
	unsigned long random = 1;

	while (clock() < end)
		for (int i = 0; i < 100; i++)
			random = steps[0](random, DEPTH) + (unsigned long)i;
	return 0;
}
