// SPDX-License-Identifier: GPL-2.0-only
/*
 * Parallel regions of known loads, as C or C++: openmp CASE ROUNDS TURNS [crowded]. With "crowded"
 * all threads share one CPU, which the library does not know.
 */
#include <omp.h>
#include <sched.h>
#include <stdlib.h>

#include "../work.h"

static long unit; /* of work, in turns of a loop */
static omp_lock_t lock;

DEFINE_MULTIPLIER(alone, 1)
DEFINE_MULTIPLIER(evenly, 3)
DEFINE_MULTIPLIER(unevenly, 5)
DEFINE_MULTIPLIER(guarded, 7)

static KEPT void balanced(void)
{
#pragma omp parallel /* balanced */
	{
		evenly(2 * unit);
		BARRIER();
	}
	BARRIER();
}

/* The last thread has three times as much as each other. */
static KEPT void skewed(void)
{
#pragma omp parallel /* skewed */
	{
		unevenly(omp_get_thread_num() == omp_get_num_threads() - 1 ? 3 * unit : unit);
		BARRIER();
	}
	BARRIER();
}

static void mixed(void)
{
	alone(2 * unit);
	balanced();
	skewed();
}

/* The loads are in the regions' own code, so no stack is needed. */
static void loops(void)
{
#pragma omp parallel /* even loop */
	MULTIPLY(2 * unit, 9);
#pragma omp parallel /* uneven loop */
	MULTIPLY(omp_get_thread_num() ? unit : 3 * unit, 11);
	alone(2 * unit);
}

/* The body ends with a jump, so no stack has it. */
static inline __attribute__((always_inline)) void inlined(void)
{
#pragma omp parallel /* inlined */
	unevenly(omp_get_thread_num() ? unit : 3 * unit);
}

static void jumps(void)
{
	inlined();
	alone(unit);
}

static void locks(void)
{
#pragma omp parallel
	for (int i = 0; i < 4; i++) {
#pragma omp critical
		guarded(unit);
		omp_set_lock(&lock);
		guarded(unit);
		omp_unset_lock(&lock);
	}
	BARRIER();
}

static void nested(void)
{
	omp_set_max_active_levels(2);
#pragma omp parallel /* outer */
	{
		balanced();
		BARRIER();
	}
	BARRIER();
}

/* One long task, which the other threads can only wait for. */
static void one_task(void)
{
#pragma omp parallel
#pragma omp single
	{
#pragma omp task
		unevenly(4 * unit);
#pragma omp taskwait
	}
	BARRIER();
}

/* Nearly all of it is the library's own work. */
static void overhead(void)
{
#pragma omp parallel
	{
#pragma omp for schedule(dynamic) nowait
		for (long i = 0; i < unit; i++)
			BARRIER();
		for (long i = 0; i < unit / 10; i++) {
#pragma omp task
			BARRIER();
			if (i % 16 == 0) {
#pragma omp taskwait
			}
		}
	}
	BARRIER();
}

/* Waits as the libraries do, under a name like theirs. */
static KEPT void omp_own_wait(volatile int *flag)
{
	for (long i = 0; i < unit && !*flag; i++) {
#ifdef __x86_64__
		__builtin_ia32_pause();
#endif
		if (i % 64 == 0)
			sched_yield();
	}
}

static void own_spin(void)
{
	static volatile int never;

#pragma omp parallel
	omp_own_wait(&never);
}

int main(int argc, char **argv)
{
	static const struct choice cases[] = {
		{ NAMED(mixed) },    { NAMED(loops) },	  { NAMED(jumps) },
		{ NAMED(locks) },    { NAMED(nested) },	  { NAMED(one_task) },
		{ NAMED(overhead) }, { NAMED(own_spin) }, {},
	};
	cpu_set_t one;

	unit = atol(argv[3]);
	omp_init_lock(&lock);
	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	if (argc > 4) {
#pragma omp parallel
		sched_setaffinity(0, sizeof(one), &one);
	}
	for (long left = atol(argv[2]); left--;)
		choose(cases, argv[1])->run();
	return 0;
}
