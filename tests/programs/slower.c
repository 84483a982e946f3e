// SPDX-License-Identifier: GPL-2.0-only
/* slower MILLIONS: three functions do equal work, but suspect() does EXTRA percent more. */
#include <stdlib.h>

#include "work.h"

#ifndef EXTRA
#define EXTRA 0
#endif
/* Each change of function adds about a sample of noise, so there are few. */
#define ROUNDS 6

DEFINE_MULTIPLIER(first, 1)
DEFINE_MULTIPLIER(suspect, 3)
DEFINE_MULTIPLIER(last, 5)

int main(int argc, char **argv)
{
	long turns = (long)(strtod(argv[1], NULL) * 2e6 / ROUNDS / 3);

	for (int round = 0; round < ROUNDS; round++) {
		first(turns);
		suspect(turns * (100 + EXTRA) / 100);
		last(turns);
	}
	return 0;
}
