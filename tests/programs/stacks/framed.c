// SPDX-License-Identifier: GPL-2.0-only
/* A library whose builds have the same code at the same addresses, but frames of FRAME_SIZE. */
#ifndef FRAME_SIZE
#define FRAME_SIZE 256
#endif
#include "../work.h"

void framed(long turns);

void framed(long turns)
{
	char frame[FRAME_SIZE];

	KEEP(frame);
	MULTIPLY(turns, 1);
}
