// SPDX-License-Identifier: GPL-2.0-only
/* twins MILLIONS: works 3:1 in reader.c and writer.c, whose static functions share names. */
#include <stdlib.h>

#include "twins.h"

void step(long count);

KEEP void fail(void)
{
	MARK(fail);
}

/* Global, with a cold piece that is not, and with static twins. */
KEEP void step(long count)
{
	MARK(step_main);
	if (count < 0) {
		fail();
		MARK(cold_main);
	}
}

int main(int argc, char **argv)
{
	long count = atol(argv[1]) * 1000000;

	step(count);
	reader(3 * count);
	writer(count);
	net(count);
	disk(count);
	return 0;
}
