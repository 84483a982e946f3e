// SPDX-License-Identifier: GPL-2.0-only
/* fidget: a neighbour that wakes every 100 us, and so preempts whatever shares its CPU. */
#include <sys/prctl.h>
#include <unistd.h>

int main(void)
{
	prctl(PR_SET_TIMERSLACK, 1);
	for (;;)
		usleep(100);
}
