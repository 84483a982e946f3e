// SPDX-License-Identifier: GPL-2.0-only
/* --gc-sections moves unused() to address 0, from where its lines and inlines reach main(). */
static volatile unsigned long sink;

static inline __attribute__((always_inline)) void ghost(void)
{
	sink = sink * 3 + 1;
}

void unused(void);

void unused(void)
{
#pragma GCC unroll 1024
	for (int i = 0; i < 1024; i++)
		ghost();
}

int main(void)
{
	for (long i = 0; i < 50000000; i++)
		sink = sink * sink + 1;
	return 0;
}
