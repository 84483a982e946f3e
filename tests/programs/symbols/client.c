// SPDX-License-Identifier: GPL-2.0-only
/*
 * A program that calls library.c.
 * client static MILLIONS: works inside library.c.
 * client stubs CALLS: calls its empty function, between two SIGSTOPs for stacks/stepper.c.
 */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

unsigned long tiny_export(unsigned long turns);
void empty(void);

static __attribute__((noinline)) void call_often(long turns)
{
	while (turns--)
		empty();
}

int main(int argc, char **argv)
{
	long turns = strtol(argv[2], NULL, 10);

	if (!strcmp(argv[1], "static"))
		return tiny_export(turns * 1000000) == 1;
	raise(SIGSTOP);
	call_often(turns);
	raise(SIGSTOP);
	return 0;
}
