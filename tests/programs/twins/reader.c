// SPDX-License-Identifier: GPL-2.0-only
/* Static functions with the names of those in writer.c. */
#include "common.h"

static KEEP void step(long count)
{
	MARK(step_reader);
	SPIN(count);
	if (count < 0) {
		fail();
		MARK(cold_reader);
	}
}

static INLINE void mix(long count)
{
	MARK(mix_reader);
	SPIN(count);
}

HIDDEN(KEEP void hide(void) { MARK(hide_reader); })

void reader(long count)
{
	step(count);
	mix(count);
	hide();
	copied();
	pasted();
}
