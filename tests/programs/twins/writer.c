// SPDX-License-Identifier: GPL-2.0-only
/* Static functions with the names of those in reader.c. */
#include "common.h"

static KEEP void step(long count)
{
	MARK(step_writer);
	SPIN(count);
	if (count < 0) {
		fail();
		MARK(cold_writer);
	}
}

static INLINE void mix(long count)
{
	MARK(mix_writer);
	SPIN(count);
}

HIDDEN(KEEP void hide(void) { MARK(hide_writer); })

void writer(long count)
{
	step(count);
	mix(count);
	hide();
	copied();
	pasted();
}
