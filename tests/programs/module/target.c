// SPDX-License-Identifier: GPL-2.0-only
/* target CASE MILLISECONDS: spends that much CPU time in a way that is hard to sample. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../work.h"

static long ms;
static char **arguments;

static KEPT void spin(void)
{
	FOR_CPU_MS(ms, 100000)
		KEEP(round);
}

static KEPT void recurse(int depth, void (*leaf)(void))
{
	if (depth)
		recurse(depth - 1, leaf);
	else
		leaf();
	KEEP(depth);
}

static KEPT void deep(void)
{
	recurse(20000, spin);
	KEEP(0);
}

static KEPT void sparse(void)
{
	char array[512 * 1024];

	KEEP(array);
	spin();
	KEEP(array);
}

/* With its callers, about 8 KiB of live stack. */
static KEPT void dense(void)
{
	char array[7600];

	memset(array, 1, sizeof(array));
	spin();
	KEEP(array);
}

static KEPT void system_calls(void)
{
	static char buffer[1 << 16];
	int zero = open("/dev/zero", O_RDONLY);

	FOR_CPU_MS(ms, 1) {
		if (read(zero, buffer, sizeof(buffer)) < 0)
			exit(1);
	}
}

static void *run_thread(void *function)
{
	((void (*)(void))function)();
	KEEP(function);
	return NULL;
}

static KEPT void thread(void)
{
	pthread_t id;

	pthread_create(&id, NULL, run_thread, sparse);
	pthread_join(id, NULL);
}

/* The thread comes late enough to be a future one for whoever attaches at once. */
static KEPT void late_thread(void)
{
	char byte;

	if (read(STDIN_FILENO, &byte, 1) == 1)
		thread();
}

static void run_fiber(size_t readable_above)
{
	const size_t size = 32 * 1024, total = size + readable_above;
	char *stack = mmap(NULL, total + 4096, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	mprotect(stack + total, 4096, PROT_NONE);
	run_in_fiber((stack_t){ .ss_sp = stack, .ss_size = size }, spin);
}

static void fiber(void)
{
	run_fiber(0);
}

static void fiber_in_heap(void)
{
	run_fiber(1 << 20);
}

static void spin_with_stack_pointer(uint64_t sp)
{
	uint64_t rounds = 200000, saved;

#ifdef __x86_64__
	__asm__ volatile("mov %%rsp, %1; mov %2, %%rsp; 1: dec %0; jnz 1b; mov %1, %%rsp"
			 : "+&r"(rounds), "=&r"(saved)
			 : "r"(sp));
#else
	__asm__ volatile("mov %1, sp; mov sp, %2; 1: subs %0, %0, 1; b.ne 1b; mov sp, %1"
			 : "+&r"(rounds), "=&r"(saved)
			 : "r"(sp)
			 : "cc");
#endif
}

static void wild_stack_pointers(void)
{
	static const uint64_t wild[] = { 0, 0x10000, 0xffff800000000000, 1ULL << 60, -16 };

	FOR_CPU_MS(ms, (long)COUNT(wild))
		spin_with_stack_pointer(wild[round]);
}

static void *spin_in_last_page(void *unused)
{
	/* The kernel takes any address for a thread's ID, and that one stands for its stack's top.
	 */
	syscall(SYS_set_tid_address, -8L);
	FOR_CPU_MS(ms, 1)
		spin_with_stack_pointer(-112);
	exit(0);
}

/* A copy that steps over the last page of the address space would go on in the first ones. */
static void wrapping_stack(void)
{
	pthread_t id;

	if (mmap((void *)0x10000, 4096, PROT_READ | PROT_WRITE,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE | MAP_FIXED, -1, 0) == MAP_FAILED)
		exit(1);
	pthread_create(&id, NULL, spin_in_last_page, NULL);
	pause();
}

/* CPU time carries over an exec. */
static void execs(void)
{
	if (CPU_NS() < ms * 1000000)
		execv(arguments[0], arguments);
}

/* Gives the CPU to a child and back, in slices far shorter than a period. */
static void slices(void)
{
	int there[2], back[2];
	char byte = 0;

	if (pipe(there) || pipe(back))
		exit(1);
	if (!fork()) {
		close(there[1]);
		while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1)
			continue;
		_exit(0);
	}
	FOR_CPU_MS(ms, 1) {
		for (int i = 0; i < 10000; i++)
			KEEP(i);
		if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1)
			exit(1);
	}
	close(there[1]);
	wait(NULL);
}

int main(int argc, char **argv)
{
	static const struct choice cases[] = {
		{ NAMED(spin) },	   { NAMED(deep) },
		{ NAMED(sparse) },	   { NAMED(dense) },
		{ NAMED(system_calls) },   { NAMED(thread) },
		{ NAMED(late_thread) },	   { NAMED(fiber) },
		{ NAMED(fiber_in_heap) },  { NAMED(wild_stack_pointers) },
		{ NAMED(execs) },	   { NAMED(slices) },
		{ NAMED(wrapping_stack) }, {},
	};

	/* A huge page would fill in the untouched parts of a stack. */
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	arguments = argv;
	ms = atol(argv[2]);
	choose(cases, argv[1])->run();
	return 0;
}
