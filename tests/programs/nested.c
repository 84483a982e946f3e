// SPDX-License-Identifier: GPL-2.0-only
/*
 * nested [NAME]: a second thread, called NAME, works 1:3 in churn() below small() and large().
 * churn() is inlined into grind().
 */
#include <pthread.h>
#include <stdint.h>

#define ROUNDS 50
#define TURNS 1000000L

static inline __attribute__((always_inline)) uint64_t churn(uint64_t x, long turns)
{
	for (long turn = 0; turn < turns; turn++) {
		x = x * x + 1;
		__asm__ volatile("" : "+r"(x));
	}
	return x;
}

static __attribute__((noinline, used)) uint64_t grind(uint64_t x, long turns)
{
	return churn(x, turns) + 1;
}

static __attribute__((noinline, used)) uint64_t small(uint64_t x)
{
	return grind(x, TURNS) + 1;
}

static __attribute__((noinline, used)) uint64_t large(uint64_t x)
{
	return grind(x, 3 * TURNS) + 1;
}

static void *work(void *name)
{
	uint64_t x = 1;

	pthread_setname_np(pthread_self(), name);
	for (int round = 0; round < ROUNDS; round++)
		x = large(small(x));
	return (void *)(uintptr_t)x;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	pthread_create(&thread, NULL, work, argc > 1 ? argv[1] : "worker");
	return pthread_join(thread, NULL);
}
