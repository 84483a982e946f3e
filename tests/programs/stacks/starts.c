// SPDX-License-Identifier: GPL-2.0-only
/* Works for $WORK_MS on each kind of stack that a C library begins. The smallest can build it. */
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#ifndef __KLIBC__
#include <pthread.h>
#include <sched.h>
#endif

#define KEPT __attribute__((noinline))
#define BARRIER() __asm__ volatile("" ::: "memory")

static long ms;
static int numbers[16];

static int compare(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

static long cpu_ms(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000 +
	       (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1000;
}

static KEPT void work(void)
{
	for (long turn = 1, end_ms = cpu_ms() + ms; turn % 256 || cpu_ms() < end_ms; turn++) {
		numbers[turn % 16] = (int)(turn * 7919 % 101);
		qsort(numbers, 16, sizeof(*numbers), compare);
	}
}

static KEPT __attribute__((constructor)) void in_constructor(void)
{
	ms = getenv("WORK_MS") ? atol(getenv("WORK_MS")) : 0;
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
