// SPDX-License-Identifier: GPL-2.0-only
/* A static function whose twin is on the same line of another util.c. */
#include "../common.h"

static KEEP void pack(void)
{
	MARK(pack_disk);
}

void disk(long count)
{
	pack();
	copied();
	pasted();
}
