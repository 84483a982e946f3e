// SPDX-License-Identifier: GPL-2.0-only
/*
 * equal_work CASE TURNS: first() and second() do the same work on stacks of very different sizes.
 *
 *	deep		first() runs on 320 KB of stack, second() on none
 *	deep-faults	so, and both also take a page fault now and then
 *	deep-calls	so, and both also make many system calls
 *	deep-switches	so, and both also hand the CPU to a thread
 */
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "work.h"

static KEPT void first(long turns)
{
	for (long turn = 0; turn < turns; turn++)
		KEEP(turn);
}

/* The last line keeps the compiler from folding the two. */
static KEPT void second(long turns)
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

static KEPT void deep(long turns, void (*between)(void))
{
	char array[320000];

	memset(array, 1, sizeof(array));
	KEEP(array);
	work(first, turns, between);
	KEEP(array);
}

static KEPT void shallow(long turns, void (*between)(void))
{
	work(second, turns, between);
	KEEP(turns);
}

int main(int argc, char **argv)
{
	void (*between)(void) = NULL;
	pthread_t thread;

	if (!strcmp(argv[1], "deep-faults"))
		between = fault;
	if (!strcmp(argv[1], "deep-calls"))
		between = call;
	if (!strcmp(argv[1], "deep-switches") &&
	    !pthread_create(&thread, NULL, yield_for_ever, NULL))
		between = yield;
	deep(atol(argv[2]), between);
	shallow(atol(argv[2]), between);
	return 0;
}
