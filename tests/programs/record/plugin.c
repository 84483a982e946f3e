// SPDX-License-Identifier: GPL-2.0-only
/* A library for steps.c. Its time goes to a function that -DNAME= names. */
static __attribute__((noinline, used)) void NAME(long turns)
{
	while (turns--)
		__asm__ volatile("");
}

void plugin_work(long turns);

void plugin_work(long turns)
{
	NAME(turns);
	__asm__ volatile("");
}
