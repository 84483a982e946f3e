// SPDX-License-Identifier: GPL-2.0-only
/* --gc-sections moves unused() to address 0, from where its lines and inlined calls reach main().
 */
static volatile unsigned long sink;

static inline __attribute__((always_inline)) void ghost(void)
{
	sink = sink * 3 + 1;
}

#define TIMES_4(code) code code code code
#define TIMES_64(code) TIMES_4(TIMES_4(TIMES_4(code)))

void unused(void)
{
	TIMES_64(TIMES_4(TIMES_4(ghost(); sink++;)))
}

int main(void)
{
	for (long i = 0; i < 50000000; i++)
		sink = sink * sink + 1;
	return 0;
}
