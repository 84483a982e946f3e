// SPDX-License-Identifier: GPL-2.0-only
/* causes MILLIONS: functions whose time has one known cause each. */
#include <stdlib.h>
#include <string.h>

#include "mix.h"

#define CELLS (1 << 21)
#define APART __attribute__((noinline, used))

#ifdef KERNEL_BANNER
const char banner[] = "Linux version 6.1 (to pass for the image of a forged kernel)";
#endif

static APART uint64_t divide(long turns, uint64_t divisor)
{
	uint64_t x = 1;

	for (long turn = 0; turn < turns; turn++)
		x = mix(x, divisor); /* the inlined call */
	return x;
}

static APART uint64_t chase(const uint32_t *cells, long turns)
{
	uint64_t sum = 0;
	uint32_t at = 0;

	for (long turn = 0; turn < turns; turn++) {
		at = cells[at]; /* the load */
		sum += at;
	}
	return sum;
}

static APART uint64_t leaf(uint64_t x)
{
	__asm__ volatile("" : "+r"(x));
	return x;
}

static APART uint64_t framed(uint64_t a, uint64_t b, uint64_t (*call)(uint64_t))
{ /* the opening brace */
	uint64_t first = call(a);
	uint64_t second = call(b);

	return first * a + second * b;
} /* the closing brace */

int main(int argc, char **argv)
{
	long turns = (long)(strtod(argv[1], NULL) * 1e6);
	uint64_t (*volatile call)(uint64_t) = leaf;
	uint32_t *cells = malloc(CELLS * sizeof(*cells));
	uint64_t sum = divide(turns, strlen(argv[0]) | 3); /* the call */

	for (uint32_t i = 0; i < CELLS; i++)
		cells[i] = (i * 1664525 + 1013904223) % CELLS;
	sum += chase(cells, turns / 8);
	for (long turn = 0; turn < turns; turn++)
		sum += framed(sum, (uint64_t)turn, call);
	free(cells);
	return sum == 42;
}
