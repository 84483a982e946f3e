/* SPDX-License-Identifier: GPL-2.0-only */
/* What the profiled programs share: clocks, loops of a known length, and ways to run them. */
#pragma once

#include <err.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>

#define NS_PER_S 1000000000LL
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define KEPT __attribute__((noinline, used))
/* Makes the compiler compute a value. After a call, both keep it from becoming a jump. */
#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")
#define BARRIER() __asm__ volatile("" ::: "memory")

static inline int64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

#define CPU_NS() clock_ns(CLOCK_THREAD_CPUTIME_ID)

/*
 * Repeats the statement that follows for @ms of CPU time, and reads the clock after each @batch.
 * These are macros, since an inlined function would get the samples.
 */
#define FOR_CPU_MS(ms, batch)                                                \
	for (int64_t end_ns = CPU_NS() + (ms)*1000000LL; CPU_NS() < end_ns;) \
		for (long round = 0; round < (batch); round++)
#define WORK(ms)               \
	FOR_CPU_MS(ms, 300000) \
	BARRIER()

/*
 * A chain of multiplications takes the same time whatever else the core runs. Different constants
 * keep the compiler from folding two functions into one.
 */
#define MULTIPLY(turns, constant)                                            \
	for (uint64_t x = 1, left = (turns); left--; x = x * x + (constant)) \
	__asm__ volatile("" : "+r"(x))
#define DEFINE_MULTIPLIER(name, constant)                              \
	static KEPT __attribute__((aligned(64))) void name(long turns) \
	{                                                              \
		MULTIPLY(turns, constant);                             \
	}

/* A copy of machine code in anonymous memory, as a JIT compiler would leave it. */
static inline void *generate(const void *code, size_t size)
{
	char *page = (char *)mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC,
				  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(page, code, size);
	__builtin___clear_cache(page, page + size);
	return page;
}

static inline void run_in_fiber(stack_t stack, void (*function)(void))
{
	static ucontext_t outside, inside;

	getcontext(&inside);
	inside.uc_stack = stack;
	inside.uc_link = &outside;
	makecontext(&inside, function, 0);
	swapcontext(&outside, &inside);
}

/* A row of a table from which the command line picks a function. An empty row ends the table. */
struct choice {
	const char *name;
	void (*run)(void);
};

#define NAMED(function) #function, function

static inline const struct choice *choose(const struct choice *choices, const char *name)
{
	for (; choices->name; choices++)
		if (!strcmp(choices->name, name))
			return choices;
	errx(2, "there is no case %s", name);
}
