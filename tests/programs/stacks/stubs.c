// SPDX-License-Identifier: GPL-2.0-only
/* With -DLIBRARY, an empty function. Otherwise a tight loop that calls it. */
#include "work.h"

void nothing(void);

#ifdef LIBRARY
void nothing(void)
{
}
#else
static KEPT void calls_nothing(void)
{
	FOR_CPU_MS(200, 100000) nothing();
}

int main(void)
{
	calls_nothing();
	return 0;
}
#endif
