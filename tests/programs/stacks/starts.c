// SPDX-License-Identifier: GPL-2.0-only
/* Works for $TURNS turns on each kind of stack that a C library begins. The smallest build it. */
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
#ifndef __KLIBC__
#include <pthread.h>
#include <sched.h>
#endif

#define KEPT __attribute__((noinline))
#define BARRIER() __asm__ volatile("" ::: "memory")

static long turns;
static int numbers[16];

static int compare(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

static KEPT void work(void)
{
	for (long turn = 0; turn < turns; turn++) {
		numbers[turn % 16] = (int)(turn * 7919 % 101);
		qsort(numbers, 16, sizeof(*numbers), compare);
	}
}

static KEPT __attribute__((constructor)) void in_constructor(void)
{
	turns = getenv("TURNS") ? atol(getenv("TURNS")) : 0;
	work();
	BARRIER();
}

static KEPT void in_handler(int number)
{
	work();
	BARRIER();
}

static KEPT void in_vfork(void)
{
	work();
	_exit(0);
}

static KEPT void at_exit(void)
{
	work();
	BARRIER();
}

#ifndef __KLIBC__
static KEPT void *in_thread(void *unused)
{
	work();
	return NULL;
}

static KEPT int in_clone(void *unused)
{
	work();
	return 0;
}
#endif

int main(int argc, char **argv)
{
	in_constructor();
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = in_handler }, NULL);
	kill(getpid(), SIGUSR1);
	if (!vfork())
		in_vfork();
	wait(NULL);
#ifndef __KLIBC__
	_Alignas(16) static char stack[64 * 1024];
	pthread_t thread;

	clone(in_clone, stack + sizeof(stack), CLONE_VM | SIGCHLD, NULL);
	wait(NULL);
	pthread_create(&thread, NULL, in_thread, NULL);
	pthread_join(thread, NULL);
#endif
	atexit(at_exit);
	return 0;
}
