// SPDX-License-Identifier: GPL-2.0-only
/* pausing: works in wanted(), between short pauses in which the kernel works four times as long. */
#include <sys/mman.h>

#include <blip/blip.h>

#include "../work.h"

#define ROUNDS 20
#define WORK_MS 5
#define SIZE (1 << 20)

static KEPT void wanted(void)
{
	FOR_CPU_MS(WORK_MS, 100000)
		BARRIER();
}

static void pages_churn(void)
{
	const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE;

	FOR_CPU_MS(4 * WORK_MS, 1)
		munmap(mmap(NULL, SIZE, PROT_READ | PROT_WRITE, flags, -1, 0), SIZE);
}

int main(void)
{
	for (int i = 0; i < ROUNDS; i++) {
		blip_pause();
		pages_churn();
		blip_resume();
		wanted();
	}
	return 0;
}
