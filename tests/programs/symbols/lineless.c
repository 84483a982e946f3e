// SPDX-License-Identifier: GPL-2.0-only
/* Its loop is on line 0, which is how a compiler says that code belongs to no line. */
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
