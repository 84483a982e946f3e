// SPDX-License-Identifier: GPL-2.0-only
/* twin MS [COMMAND...]: works in the function -DNAME, prints its PID and address, and execs. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "../work.h"

static KEPT void NAME(long ms)
{
	WORK(ms);
}

int main(int argc, char **argv)
{
	NAME(atol(argv[1]));
	dprintf(STDOUT_FILENO, "%d %p\n", getpid(), (void *)NAME);
	return argc > 2 ? execv(argv[2], argv + 2) : 0;
}
