// SPDX-License-Identifier: GPL-2.0-only
/* situations NAME MS [locked]: works that long on a stack that is hard to unwind. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../work.h"

#define SIDE_STACK_SIZE (64 * 1024)
#define PAGE_SIZE 65536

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

#ifdef LARGE_IS_FRAMELESS
__attribute__((optimize("omit-frame-pointer")))
#endif
static KEPT void
large(void)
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
	run_in_fiber((stack_t){ malloc(SIDE_STACK_SIZE), 0, SIDE_STACK_SIZE }, in_fiber);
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

/* Without symbols and tables, nothing says where its return address is: it makes no call. */
static KEPT __attribute__((noreturn)) void spin(void)
{
	for (volatile long rounds = 0;; rounds++)
		;
}

static void leave(int number)
{
	_exit(0);
}

static KEPT void endless(void)
{
	signal(SIGPROF, leave);
	setitimer(ITIMER_PROF, &(struct itimerval){ .it_value = { ms / 1000, ms % 1000 * 1000 } },
		  NULL);
	spin();
}

static KEPT void untouched(void)
{
	char array[3 * PAGE_SIZE / 4];

	KEEP(array);
	madvise((void *)(((unsigned long)array + 16383) & ~16383UL), 16384, MADV_DONTNEED);
	work();
	BARRIER();
}

static KEPT void far_below(char *caller_frame, int advice)
{
	char room[2 * PAGE_SIZE];
	unsigned long page = (unsigned long)getpagesize();

	memset(room, 1, sizeof(room));
	KEEP(room);
	madvise((void *)(((unsigned long)caller_frame & -page) - page), 3 * page, advice);
	work();
	_exit(0);
}

/* Its callers' return addresses leave the memory, for swap or for good. */
static KEPT void forgotten(int advice)
{
	char room[PAGE_SIZE];

	far_below(room + sizeof(room), advice);
	BARRIER();
}

/* Keeps those pages away from the arguments and the environment. */
static KEPT void padded(int advice)
{
	char room[2 * PAGE_SIZE];

	KEEP(room);
	forgotten(advice);
	BARRIER();
}

static void swapped(void)
{
	padded(MADV_PAGEOUT);
}

static void dropped(void)
{
	padded(MADV_DONTNEED);
}

/*
 * Two functions call their argument: one keeps a frame pointer, and the bare one clears it. The
 * third has no frame, and counts its argument down.
 */
#ifdef __aarch64__
static const unsigned int calling_code[] = { 0xa9be7bfd, 0x910003fd, 0xd63f0000, 0xa8c27bfd,
					     0xd65f03c0 };
static const unsigned int bare_code[] = { 0xa9bf7bfd, 0xd280001d, 0xd63f0000,
					  0xa8c17bfd, 0xaa1e03e9, 0xd61f0120 };
static const unsigned int counting_code[] = { 0xf1000400, 0x54ffffe1, 0xd65f03c0 };
#else
static const char calling_code[] = "\x55\x48\x89\xe5\x53\x53\xff\xd7\xc9\xc3";
static const char bare_code[] = "\x55\x31\xed\xff\xd7\x5d\x58\xff\xe0";
static const char counting_code[] = "\x48\xff\xcf\x75\xfb\xc3";
#endif

static KEPT void jit_caller(void)
{
	void (*calls)(void (*)(void)) = generate(calling_code, sizeof(calling_code));

	calls(work);
	BARRIER();
}

/* It keeps no frame pointer, and leaves by a jump that no analysis can follow. */
static KEPT void bare_jit(void)
{
	((void (*)(void (*)(void)))generate(bare_code, sizeof(bare_code)))(work);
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
	static const struct choice cases[] = {
		{ NAMED(deep) },
		{ NAMED(large) },
		{ NAMED(clocks) },
		{ NAMED(signalled) },
		{ NAMED(signalled_aside) },
		{ NAMED(fiber) },
		{ NAMED(threads) },
		{ NAMED(processes) },
		{ NAMED(endless) },
		{ NAMED(untouched) },
		{ NAMED(swapped) },
		{ NAMED(dropped) },
		{ NAMED(jit_caller) },
		{ NAMED(bare_jit) },
		{ NAMED(jit_leaf) },
		{},
	};

	ms = atol(argv[2]);
	if (argc > 3)
		mlockall(MCL_CURRENT | MCL_FUTURE);
	choose(cases, argv[1])->run();
	return 0;
}
