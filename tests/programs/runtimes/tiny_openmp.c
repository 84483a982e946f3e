// SPDX-License-Identifier: GPL-2.0-only
/* The shapes of an OpenMP library's waits in a kilobyte, for the fuzzers. It is never run. */
#define KEPT __attribute__((noinline, used))
#ifdef __x86_64__
#define RELAX() __builtin_ia32_pause()
#else
#define RELAX() __asm__ volatile("" ::: "memory")
#endif

int sched_yield(void);
int clock_gettime(int clock, long *time);

static volatile int flag, count;
static void (*volatile next)(void);

static KEPT int __kmp_yield(void)
{
	return sched_yield();
}

static KEPT long __kmp_now(void)
{
	long time[2];

	clock_gettime(1, time);
	return time[0];
}

static KEPT int __kmp_equal(int a, int b)
{
	return a == b;
}

static KEPT void __kmpc_critical(void)
{
	while (__atomic_exchange_n(&flag, 1, __ATOMIC_ACQUIRE))
		while (flag)
			RELAX();
}

static KEPT void __kmp_run_task(void)
{
	__kmpc_critical();
	next();
}

static KEPT void __kmpc_omp_task_parts(void)
{
	__kmp_run_task();
}

static KEPT void __kmp_seek_task(void)
{
	for (; count; __kmp_yield())
		__kmp_run_task();
}

static KEPT void __kmpc_barrier(void)
{
	while (flag && __kmp_now())
		__kmp_seek_task();
}

static KEPT void GOMP_parallel(void (*body)(void))
{
	body();
	__kmpc_barrier();
}

static KEPT void __kmp_worker(void)
{
	for (;; __kmpc_barrier())
		next();
}

static void body(void) __asm__("start._omp_fn.0");
static void body(void)
{
	count++;
}

static KEPT void start(void)
{
	GOMP_parallel(body);
	count = 0;
}
