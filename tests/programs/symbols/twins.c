// SPDX-License-Identifier: GPL-2.0-only
/* Two functions with the same code, of which only ran() runs. */
#define SPIN(turns)                               \
	unsigned long x = 1;                      \
	while (turns--)                           \
		x = x * x + (unsigned long)turns; \
	return x

static __attribute__((noinline)) unsigned long never(long turns)
{
	SPIN(turns);
}

static __attribute__((noinline)) unsigned long ran(long turns)
{
	SPIN(turns);
}

int main(int argc, char **argv)
{
	return (argc > 5 ? never(argc * 3L) : ran(argc * 100000000L)) == 1;
}
