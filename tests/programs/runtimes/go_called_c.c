// SPDX-License-Identifier: GPL-2.0-only
/* The C side of go_calls_c.go. */
#include <pthread.h>

#define NOT_A_TAIL_CALL __asm__ volatile("")

void Visited(long depth);
void c_spin(long rounds);
void c_spin_without_fp(long rounds);
void c_visit(long depth);
void c_thread(void);

__attribute__((noinline)) void c_spin(long rounds)
{
	while (rounds--)
		__asm__ volatile("" : "+r"(rounds));
}

/* Counts in the frame pointer, as any optimized function may on x86-64. */
/* NOLINTNEXTLINE(clang-diagnostic-unknown-attributes): gcc compiles this. */
__attribute__((noinline, optimize("omit-frame-pointer"))) void c_spin_without_fp(long rounds)
{
#ifdef __x86_64__
	register long left __asm__("rbp") = rounds;
#else
	long left = rounds;
#endif

	while (left--)
		__asm__ volatile("" : "+r"(left));
}

__attribute__((noinline)) void c_visit(long depth)
{
	Visited(depth);
	if (!depth)
		c_spin(1000000);
	NOT_A_TAIL_CALL;
}

static void *c_thread_main(void *unused)
{
	for (int i = 0; i < 20; i++)
		Visited(0);
	return unused;
}

void c_thread(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, c_thread_main, NULL);
	pthread_join(thread, NULL);
}
