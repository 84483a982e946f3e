// SPDX-License-Identifier: GPL-2.0-only
/* pausing: works in wanted(), between short pauses in which the kernel works four times as long. */
#include <sys/mman.h>
#include <time.h>

#include <blip/blip.h>

#define ROUNDS 20
#define WORK_US 5000L
#define SIZE (1 << 20)

static long used_us(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

static __attribute__((noinline)) void wanted(void)
{
	for (long end_us = used_us() + WORK_US; used_us() < end_us;)
		for (int i = 0; i < 100000; i++)
			__asm__ volatile("");
}

static void pages_churn(void)
{
	const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE;

	for (long end_us = used_us() + 4 * WORK_US; used_us() < end_us;)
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
