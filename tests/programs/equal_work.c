// SPDX-License-Identifier: GPL-2.0-only
/*
 * first() and second() do the same work, in ways that a sampler may treat unequally. Arguments:
 *
 *	deep TURNS			first() runs on 320 KB of stack, second() on none
 *	deep-faults TURNS		so, and both also take a page fault now and then
 *	deep-calls TURNS		so, and both also make many system calls
 *	deep-switches TURNS		so, and both also hand the CPU to a thread
 *	busy PERIOD_NS ROUNDS		each has one half of every period
 *	wake PERIOD_NS ROUNDS TURNS	both run once after each deadline
 *	nap SLEEP_NS ROUNDS TURNS	both run once after each sleep
 *
 * The last two print the nanoseconds that the two took, and the CPU time of the process.
 */
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noinline, used))
#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")
#define NS_PER_S 1000000000L

static long read_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

static FRAME void first(long turns)
{
	for (long turn = 0; turn < turns; turn++)
		KEEP(turn);
}

/* The last line keeps the compiler from folding the two. */
static FRAME void second(long turns)
{
	for (long turn = 0; turn < turns; turn++)
		KEEP(turn);
	KEEP(turns);
}

static void fault(void)
{
	char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	*page = 1;
	munmap(page, 1);
}

static void call(void)
{
	for (int i = 0; i < 200; i++)
		getppid();
}

static void yield(void)
{
	sched_yield();
}

static void *yield_for_ever(void *unused)
{
	for (;;)
		sched_yield();
	return unused;
}

static void work(void (*function)(long), long turns, void (*between)(void))
{
	long rounds = between ? 100 : 1;

	for (long round = 0; round < rounds; round++) {
		function(turns / rounds);
		if (between)
			between();
	}
}

static FRAME void deep(long turns, void (*between)(void))
{
	char array[320000];

	memset(array, 1, sizeof(array));
	KEEP(array);
	work(first, turns, between);
	KEEP(array);
}

static FRAME void shallow(long turns, void (*between)(void))
{
	work(second, turns, between);
	KEEP(turns);
}

static void deep_and_shallow(const char *variant, long turns)
{
	void (*between)(void) = NULL;
	pthread_t thread;

	if (!strcmp(variant, "-faults"))
		between = fault;
	if (!strcmp(variant, "-calls"))
		between = call;
	if (!strcmp(variant, "-switches") && !pthread_create(&thread, NULL, yield_for_ever, NULL))
		between = yield;
	deep(turns, between);
	shallow(turns, between);
}

static void busy(long period_ns, long rounds)
{
	long start_ns = read_ns(CLOCK_MONOTONIC);

	for (long half = 1; half <= 2 * rounds; half++) {
		while (read_ns(CLOCK_MONOTONIC) < start_ns + half * period_ns / 2)
			(half % 2 ? first : second)(300);
	}
}

static void sleeper(bool has_deadlines, long period_ns, long rounds, long turns)
{
	long start_ns = read_ns(CLOCK_MONOTONIC), worked_ns = 0;

	for (long round = 1; round <= rounds; round++) {
		long ns = has_deadlines ? start_ns + round * period_ns : period_ns;
		struct timespec time = { ns / NS_PER_S, ns % NS_PER_S };

		clock_nanosleep(CLOCK_MONOTONIC, has_deadlines ? TIMER_ABSTIME : 0, &time, NULL);
		worked_ns -= read_ns(CLOCK_MONOTONIC);
		first(turns);
		second(turns);
		worked_ns += read_ns(CLOCK_MONOTONIC);
	}
	printf("%ld %ld\n", worked_ns, read_ns(CLOCK_PROCESS_CPUTIME_ID));
}

int main(int argc, char **argv)
{
	long numbers[3] = {};

	if (argc < 3 || argc > 5)
		return 2;
	for (int i = 2; i < argc; i++)
		numbers[i - 2] = strtol(argv[i], NULL, 10);
	if (!strncmp(argv[1], "deep", strlen("deep")))
		deep_and_shallow(argv[1] + strlen("deep"), numbers[0]);
	else if (!strcmp(argv[1], "busy"))
		busy(numbers[0], numbers[1]);
	else
		sleeper(!strcmp(argv[1], "wake"), numbers[0], numbers[1], numbers[2]);
	return 0;
}
