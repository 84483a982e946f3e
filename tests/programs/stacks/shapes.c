// SPDX-License-Identifier: GPL-2.0-only
/* Runs once through every shape of stack frame, between two SIGSTOPs for the stepper. */
#include <alloca.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define KEPT __attribute__((noinline))

void by_hand(void (*callback)(void));

static volatile long sink = 3;

static KEPT void touch(volatile char *bytes)
{
	bytes[0] = (char)sink;
}

static KEPT void leaf(void)
{
	sink += sink & 1;
}

static KEPT void tail_caller(void)
{
	sink++;
	leaf();
}

static KEPT long saves_registers(long a, long b, long c, long d, long e, long f)
{
	leaf();
	a += sink * b;
	leaf();
	return a * b + c * d + e * f + sink;
}

static KEPT void variable_frame(size_t size)
{
	touch(alloca(size));
	sink += saves_registers(sink, sink, sink, sink, sink, sink);
}

static KEPT void large_frame(void)
{
	char bytes[20000];

	touch(bytes);
	sink += bytes[0];
}

static KEPT long aligned_frame(size_t size, long b, long c, long d, long e, long f, long g, long h)
{
	_Alignas(128) char bytes[128];

	touch(bytes);
	touch(alloca(size));
	return bytes[0] + b + c + d + e + f + g + h;
}

static KEPT long variadic(int count, ...)
{
	va_list arguments;
	long sum = 0;

	va_start(arguments, count);
	while (count--)
		sum += va_arg(arguments, long);
	va_end(arguments);
	return sum;
}

static KEPT long jump_table(long choice)
{
	switch (choice) {
	case 0:
		return sink * 3;
	case 1:
		leaf();
		return sink + 1;
	case 2:
		return variadic(2, sink, sink) + choice;
	case 3:
		tail_caller();
		return 7;
	case 4:
		return variadic(9, 1L, 2L, 3L, 4L, 5L, 6L, 7L, 8L, sink) ^ sink;
	case 5:
		return sink >> 2;
	default:
		abort();
	}
}

static KEPT long recursion(long depth)
{
	return depth ? (recursion(depth - 1) ^ sink) * sink : 1;
}

static int compare(const void *a, const void *b)
{
	leaf();
	return *(const char *)a - *(const char *)b;
}

static KEPT void library_calls(void)
{
	struct timespec resolution;
	char text[32];

	snprintf(text, sizeof(text), "%g", 1e30 / (double)sink);
	qsort(text, 3, 1, compare);
	clock_getres(CLOCK_MONOTONIC, &resolution);
	sink += (long)strlen(text) & 1;
}

static void handler(int number, siginfo_t *info, void *context)
{
	variable_frame(16);
	sink = 3;
}

static KEPT __attribute__((noreturn)) void finish(void)
{
	leaf();
	raise(SIGSTOP);
	exit(0);
}

static KEPT void last_call(void)
{
	sink = recursion(3);
	finish();
}

int main(int argc, char **argv)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_sigaction = handler, .sa_flags = SA_SIGINFO },
		  NULL);
	if (argc == 1)
		raise(SIGSTOP);
	tail_caller();
	variable_frame((size_t)sink * 8);
	large_frame();
	sink = aligned_frame((size_t)argc, sink, sink, sink, sink, sink, sink, sink);
	for (long choice = 0; choice < 6; choice++)
		sink = jump_table(choice) | 1;
	raise(SIGUSR1);
	library_calls();
#ifndef __i386__
	by_hand(leaf);
#endif
	if (argc == 1)
		last_call();
	return 0;
}
