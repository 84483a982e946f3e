// SPDX-License-Identifier: GPL-2.0-only
/*
 * Preloaded on a machine with one CPU, it lets perf events be opened on any other. They get a real
 * descriptor and a real ring, which the kernel charges as usual, on a thread that never runs. The
 * machine also seems to have the memory of a large one.
 */
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ARGUMENTS 6
#define MEMORY_SIZE (1L << 39)

long sysconf(int name)
{
	long (*real)(int) = (long (*)(int))dlsym(RTLD_NEXT, "sysconf");

	return name == _SC_PHYS_PAGES ? MEMORY_SIZE / getpagesize() : real(name);
}

static _Atomic pid_t parked_tid;

static void *park(void *unused)
{
	parked_tid = gettid();
	for (;;)
		pause();
	return NULL;
}

static pid_t parked_thread(void)
{
	pthread_attr_t attr;
	pthread_t thread;
	sigset_t all;

	if (parked_tid)
		return parked_tid;
	sigfillset(&all);
	pthread_attr_init(&attr);
	pthread_attr_setsigmask_np(&attr, &all);
	pthread_create(&thread, &attr, park, NULL);
	while (!parked_tid)
		sched_yield();
	return parked_tid;
}

long syscall(long number, ...)
{
	long (*real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
	struct perf_event_attr silent;
	long words[ARGUMENTS];
	va_list list;

	va_start(list, number);
	for (int i = 0; i < ARGUMENTS; i++)
		words[i] = va_arg(list, long);
	va_end(list);
	if (number == SYS_perf_event_open && (int)words[2] > 0) {
		silent = *(struct perf_event_attr *)words[0];
		silent.type = PERF_TYPE_SOFTWARE;
		silent.config = PERF_COUNT_SW_DUMMY;
		words[0] = (long)&silent;
		words[1] = parked_thread();
		words[2] = 0;
	}
	return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
