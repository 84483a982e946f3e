// SPDX-License-Identifier: GPL-2.0-only
/* A library that needs no relocation, for loader.c. Neither function has a frame pointer. */
#include "../work.h"

void payload_run(long turns);
void payload_work(long turns);

DEFINE_MULTIPLIER(payload_static, 5)

KEPT void payload_work(long turns)
{
	volatile char room[200];

	room[0] = 0;
	payload_static(turns);
	KEEP(room[0]);
}

void payload_run(long turns)
{
	payload_work(turns);
	BARRIER();
}
