// SPDX-License-Identifier: GPL-2.0-only
/* A library in which, with -fno-toplevel-reorder, hot_static() directly follows tiny_export(). */
unsigned long tiny_export(unsigned long turns);
void empty(void);
static unsigned long hot_static(unsigned long turns);

unsigned long tiny_export(unsigned long turns)
{
	return hot_static(turns);
}

static __attribute__((noinline, used)) unsigned long hot_static(unsigned long turns)
{
	unsigned long x = 1;

	while (turns--)
		x = x * x + turns;
	return x;
}

void empty(void)
{
}
