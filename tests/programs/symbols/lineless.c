// SPDX-License-Identifier: GPL-2.0-only
/* A program whose loop is on line 0, a compiler's way to say that code has no line. */
int main(int argc, char **argv)
{
	volatile unsigned long x = 1;
	/* clang-format off */
#line 0
	for (long i = 0; i < 50000000; i++) x = x * x + 1;
#line 11
	/* clang-format on */
	return x == 1;
}
