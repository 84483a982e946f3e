// SPDX-License-Identifier: GPL-2.0-only
/* situations NAME MS: works for about that long in one of the situations below. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "../work.h"

#define SIDE_STACK_SIZE (64 * 1024)

static long ms;

static KEPT void work(void)
{
	WORK(ms);
}

static KEPT void recurse(int depth)
{
	if (depth > 1)
		recurse(depth - 1);
	else
		work();
	BARRIER();
}

static KEPT void deep(void)
{
	recurse(20000);
}

static KEPT void large(void)
{
	char array[512 * 1024];

	array[0] = array[sizeof(array) - 1] = 1;
	KEEP(array);
	work();
	BARRIER();
}

static KEPT void reads_often(long count)
{
	struct timespec now;

	for (long i = 0; i < 3 * count; i++)
		clock_gettime(CLOCK_MONOTONIC, &now);
}

static KEPT void reads_seldom(long count)
{
	struct timespec now;

	for (long i = 0; i < count; i++)
		clock_gettime(CLOCK_MONOTONIC, &now);
}

static KEPT void clocks(void)
{
	FOR_CPU_MS(ms, 5) {
		long count = 500 + random() % 1000;

		reads_often(count);
		reads_seldom(count);
	}
}

static void handler(int number)
{
	work();
	_exit(0);
}

/* The signal comes at its very first instruction, where the byte before is another function's. */
void traps_at_once(void);
__asm__(".text; .p2align 4; .type neighbour, %function; neighbour: .cfi_startproc; ret;"
	".cfi_endproc; .size neighbour, . - neighbour;"
	".type traps_at_once, %function; traps_at_once: .cfi_startproc;"
#ifdef __aarch64__
	"udf 0;"
#else
	"ud2;"
#endif
	".cfi_endproc; .size traps_at_once, . - traps_at_once");

static KEPT void signalled(void)
{
	sigaction(SIGILL, &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_ONSTACK },
		  NULL);
	traps_at_once();
	BARRIER();
}

static KEPT void signalled_aside(void)
{
	sigaltstack(&(stack_t){ malloc(SIDE_STACK_SIZE), 0, SIDE_STACK_SIZE }, NULL);
	signalled();
	BARRIER();
}

static void in_fiber(void)
{
	work();
	BARRIER();
}

static KEPT void fiber(void)
{
	static ucontext_t outside, inside;

	getcontext(&inside);
	inside.uc_stack = (stack_t){ malloc(SIDE_STACK_SIZE), 0, SIDE_STACK_SIZE };
	inside.uc_link = &outside;
	makecontext(&inside, in_fiber, 0);
	swapcontext(&outside, &inside);
}

static void *short_lived(void *unused)
{
	return NULL;
}

static KEPT void threads(void)
{
	pthread_t thread;

	FOR_CPU_MS(ms, 10) {
		pthread_create(&thread, NULL, short_lived, NULL);
		pthread_join(thread, NULL);
	}
}

static KEPT void processes(void)
{
	FOR_CPU_MS(ms, 1) {
		if (!(ms++ % 2 ? fork() : vfork()))
			_exit(execl("/bin/true", "true", NULL));
		wait(NULL);
	}
}

/* One function keeps a frame pointer and calls its argument; one has no frame and counts it down.
 */
#ifdef __aarch64__
static const unsigned int calling_code[] = { 0xa9be7bfd, 0x910003fd, 0xd63f0000, 0xa8c27bfd,
					     0xd65f03c0 };
static const unsigned int counting_code[] = { 0xf1000400, 0x54ffffe1, 0xd65f03c0 };
#else
static const char calling_code[] = "\x55\x48\x89\xe5\x53\x53\xff\xd7\xc9\xc3";
static const char counting_code[] = "\x48\xff\xcf\x75\xfb\xc3";
#endif

static KEPT void jit_caller(void)
{
	void (*calls)(void (*)(void)) = generate(calling_code, sizeof(calling_code));

	calls(work);
	BARRIER();
}

static KEPT void jit_leaf(void)
{
	void (*counts)(long) = generate(counting_code, sizeof(counting_code));

	FOR_CPU_MS(ms, 1)
		counts(300000);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} situations[] = {
		{ "deep", deep },
		{ "large", large },
		{ "clocks", clocks },
		{ "signalled", signalled },
		{ "signalled_aside", signalled_aside },
		{ "fiber", fiber },
		{ "threads", threads },
		{ "processes", processes },
		{ "jit_caller", jit_caller },
		{ "jit_leaf", jit_leaf },
	};

	ms = atol(argv[2]);
	for (size_t i = 0; i < COUNT(situations); i++)
		if (!strcmp(argv[1], situations[i].name))
			situations[i].run();
	return 0;
}
