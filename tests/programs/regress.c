// SPDX-License-Identifier: GPL-2.0-only
/*
 * regress MILLIONS [heavy PERCENT | calls N | faults N | sleeps N]: light() and heavy() share
 * MILLIONS million turns of a loop 1:3, and the program does that much more of one thing.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "work.h"

#define ROUNDS 50

DEFINE_MULTIPLIER(light, 1)
DEFINE_MULTIPLIER(heavy, 3)

static void fault(long pages)
{
	size_t page = (size_t)getpagesize(), size = (size_t)pages * page;
	char *memory = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		abort();
	madvise(memory, size, MADV_NOHUGEPAGE);
	for (size_t at = 0; at < size; at += page)
		memory[at] = 1;
	munmap(memory, size);
}

static long extra(int argc, char **argv, const char *what)
{
	return argc > 3 && !strcmp(argv[2], what) ? strtol(argv[3], NULL, 10) : 0;
}

int main(int argc, char **argv)
{
	long mean = (long)(strtod(argv[1], NULL) * 1e6 / ROUNDS / 4);

	for (int round = 0; round < ROUNDS; round++) {
		long turns = mean * (ROUNDS + 2 * round + 1) / ROUNDS / 2;

		light(turns);
		heavy(3 * turns * (100 + extra(argc, argv, "heavy")) / 100);
		for (long left = extra(argc, argv, "calls") / ROUNDS; left; left--)
			syscall(SYS_getppid);
		for (long left = extra(argc, argv, "sleeps") / ROUNDS; left; left--)
			usleep(1);
		if (extra(argc, argv, "faults"))
			fault(extra(argc, argv, "faults") / ROUNDS);
	}
	return 0;
}
