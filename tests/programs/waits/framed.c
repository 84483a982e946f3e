// SPDX-License-Identifier: GPL-2.0-only
/* framed: answers each line of its input, and waits for the next below a frame of variable size. */
#include <unistd.h>

static __attribute__((noinline)) int converse(int size)
{
	char line[size];

	return write(1, "ready\n", 6) > 0 && read(0, line, sizeof(line)) > 0;
}

int main(int argc, char **argv)
{
	while (converse(64 * argc))
		continue;
	return 0;
}
