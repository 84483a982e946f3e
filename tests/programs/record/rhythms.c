// SPDX-License-Identifier: GPL-2.0-only
/*
 * rhythms SHAPE A B: runs light() and heavy() in a shape that sampling tends to get wrong, and
 * prints as JSON the nanoseconds of CPU time that each took and that all took, and its PID.
 *
 *   clocked ROUNDS PERIOD_US	spins by the clock, a quarter of each period in light()
 *   ticking ROUNDS PERIOD_US	wakes by an absolute timer, and works for an eighth of the period
 *   napping ROUNDS SLEEP_US	sleeps for that long, with the usual slack, and works for 40 us
 *   brief THREADS LIFE_US	threads in light() alone, and the main thread as long in heavy()
 *   crowd THREADS LIFE_US	all runnable at once, each first in light() and then in heavy()
 *   exits CHILDREN MAPPINGS	children that do nothing but exit, with so many mappings
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../work.h"

#define NS_PER_US 1000L
#define BATCH 20
#define STACK_SIZE (128 * 1024)

static double turns_per_ns;
static atomic_long light_ns, heavy_ns;
static long life_ns;
static pthread_barrier_t start;

DEFINE_MULTIPLIER(light, 1)
DEFINE_MULTIPLIER(heavy, 3)

static void work(void (*function)(long), long ns)
{
	long start_ns = CPU_NS();

	function((long)((double)ns * turns_per_ns));
	*(function == light ? &light_ns : &heavy_ns) += CPU_NS() - start_ns;
}

static void work_both(long ns)
{
	work(light, ns / 4);
	work(heavy, ns - ns / 4);
}

static void calibrate(void)
{
	const long turns = 200000;

	turns_per_ns = 1;
	work(light, turns);
	turns_per_ns = (double)turns / (double)light_ns;
}

static void spin_until(void (*function)(long), long end_ns)
{
	long start_ns = CPU_NS();

	while (clock_ns(CLOCK_MONOTONIC) < end_ns)
		function((long)(2000 * turns_per_ns));
	*(function == light ? &light_ns : &heavy_ns) += CPU_NS() - start_ns;
}

static void clocked(long rounds, long period_ns)
{
	for (long at_ns = clock_ns(CLOCK_MONOTONIC); rounds--; at_ns += period_ns) {
		/* After another program's turn it goes on in the same phase. */
		at_ns += (clock_ns(CLOCK_MONOTONIC) - at_ns) / period_ns * period_ns;
		spin_until(light, at_ns + period_ns / 4);
		spin_until(heavy, at_ns + period_ns);
	}
}

static void ticking(long rounds, long period_ns)
{
	for (long at_ns = clock_ns(CLOCK_MONOTONIC); rounds--; at_ns += period_ns) {
		struct timespec at = { at_ns / NS_PER_S, at_ns % NS_PER_S };

		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &at, NULL);
		work_both(period_ns / 8);
	}
}

static void napping(long rounds, long sleep_ns)
{
	while (rounds--) {
		nanosleep(&(struct timespec){ .tv_nsec = sleep_ns }, NULL);
		work_both(40 * NS_PER_US);
	}
}

static void *brief_run(void *unused)
{
	work(light, life_ns);
	return NULL;
}

static void *crowd_run(void *unused)
{
	pthread_barrier_wait(&start);
	work_both(life_ns);
	return NULL;
}

static void threads_run(long count, void *(*run)(void *))
{
	pthread_t *threads = calloc((size_t)count, sizeof(*threads));
	pthread_attr_t attr;

	pthread_attr_init(&attr);
	pthread_attr_setstacksize(&attr, STACK_SIZE);
	for (long i = 0; i < count; i++)
		if (pthread_create(&threads[i], &attr, run, NULL))
			exit(1);
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	free(threads);
}

static void brief(long count, long ns)
{
	life_ns = ns;
	for (; count > 0; count -= BATCH) {
		threads_run(BATCH, brief_run);
		work(heavy, BATCH * ns);
	}
}

static void crowd(long count, long ns)
{
	life_ns = ns;
	pthread_barrier_init(&start, NULL, (unsigned int)count);
	threads_run(count, crowd_run);
}

static void exits(long count, long mappings)
{
	/* Neighbours with other rights stay apart. */
	for (long i = 0; i < mappings; i++)
		if (mmap(NULL, 1, i % 2 ? PROT_READ : PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
			exit(1);
	while (count--) {
		if (!fork())
			_exit(0);
		wait(NULL);
	}
}

static long used_ns(int who)
{
	struct rusage usage;

	getrusage(who, &usage);
	return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * NS_PER_S +
	       (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * NS_PER_US;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(long a, long b);
		long unit;
	} shapes[] = {
		{ "clocked", clocked, NS_PER_US }, { "ticking", ticking, NS_PER_US },
		{ "napping", napping, NS_PER_US }, { "brief", brief, NS_PER_US },
		{ "crowd", crowd, NS_PER_US },	   { "exits", exits, 1 },
	};

	calibrate();
	for (size_t i = 0; argc == 4 && i < COUNT(shapes); i++) {
		if (strcmp(argv[1], shapes[i].name) != 0)
			continue;
		shapes[i].run(strtol(argv[2], NULL, 10), strtod(argv[3], NULL) * shapes[i].unit);
		printf("{\"light\": %ld, \"heavy\": %ld, \"all\": %ld, \"pid\": %d}\n",
		       (long)light_ns, (long)heavy_ns,
		       used_ns(RUSAGE_SELF) + used_ns(RUSAGE_CHILDREN), getpid());
		return 0;
	}
	return 2;
}
