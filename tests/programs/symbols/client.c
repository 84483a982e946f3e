// SPDX-License-Identifier: GPL-2.0-only
/* client static|stubs MILLIONS: works inside library.c, or calls its empty function. */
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
	long turns = strtol(argv[2], NULL, 10) * 1000000;

	if (!strcmp(argv[1], "static"))
		return tiny_export(turns) == 1;
	call_often(turns);
	return 0;
}
