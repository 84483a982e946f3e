// SPDX-License-Identifier: GPL-2.0-only
/* chain MS: main, outer, middle, inner. With -DLIBRARY or -DPROGRAM, one half of that. */
#include <stdlib.h>

#include "../work.h"

void middle(long ms);

#ifndef PROGRAM
static KEPT void inner(long ms)
{
	WORK(ms);
}

KEPT void middle(long ms)
{
	inner(ms);
	BARRIER();
}
#endif

#ifndef LIBRARY
static KEPT void outer(long ms)
{
	middle(ms);
	BARRIER();
}

int main(int argc, char **argv)
{
	outer(atol(argv[1]));
	return 0;
}
#endif
