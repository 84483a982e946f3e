// SPDX-License-Identifier: GPL-2.0-only
/*
 * fibers SWITCH START MS: works in a fiber, which is begun in one of the ways that libraries have.
 * For 0 ms, it switches a few times between two SIGSTOPs for the stepper.
 */
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "../work.h"
#include "switches.h"

#define STACK_WORDS 2048
#define STALE_WORDS 16

typedef uintptr_t context[1 + SAVED_WORDS];

void switch_by_pushes(context from, context to), switch_by_buffer(context from, context to);
void launch_by_jump(void), launch_by_call(void), after_call(void);
void raw_clone(void (*function)(void), void *top);

static void (*switch_to)(context from, context to);
static context outside, inside;
static long ms;

static KEPT void work(void)
{
	if (ms)
		WORK(ms);
}

static KEPT void yield(void)
{
	switch_to(inside, outside);
	BARRIER();
}

static KEPT void in_fiber(void)
{
	for (;;) {
		work();
		yield();
	}
}

static KEPT void in_child(void)
{
	work();
	BARRIER();
}

static KEPT void overwrites_return(void)
{
	volatile uintptr_t *slot = (uintptr_t *)__builtin_frame_address(0) + 1;
	static volatile uintptr_t true_return;

	true_return = *slot;
	*slot = 0xdeaddeaddeaddead;
	work();
	*slot = true_return;
}

static KEPT void call_with_small_frame(void (*volatile function)(void))
{
	function();
	BARRIER();
}

static KEPT void never_called(void)
{
	abort();
}

static KEPT void resume(void)
{
	switch_to(outside, inside);
	BARRIER();
}

static KEPT uintptr_t own_return_address(void)
{
	return (uintptr_t)__builtin_return_address(0);
}

/* The first switch goes on at @start, with @planted as the return address. */
static void fiber_prepare(uintptr_t *top, void (*start)(void), uintptr_t planted)
{
	uintptr_t *saved = inside + SLOT_FUNCTION;

#ifdef __x86_64__
	*--top = planted;
	if (switch_to == switch_by_buffer)
		*--top = (uintptr_t)start;
#endif
	if (switch_to == switch_by_pushes)
		saved = top -= SAVED_WORDS;
	saved[0] = (uintptr_t)in_fiber;
	saved[1] = planted;
	saved[SAVED_WORDS - 1] = (uintptr_t)start;
	inside[SLOT_SP] = (uintptr_t)top;
}

int main(int argc, char **argv)
{
	/* The stepper copies the main stack alone. What is above the fiber's is not its callers. */
	_Alignas(16) uintptr_t stack[STACK_WORDS + STALE_WORDS] = {};
	uintptr_t *top = stack + STACK_WORDS;

	for (int i = 0; i < STALE_WORDS && strcmp(argv[2], "abort") != 0; i++)
		top[i] = own_return_address();
	ms = atol(argv[3]);
	if (!strcmp(argv[1], "clone")) {
		raw_clone(in_child, top);
		return wait(NULL) < 0;
	}
	if (!strcmp(argv[1], "overwritten")) {
		call_with_small_frame(overwrites_return);
		return 0;
	}
	switch_to = strcmp(argv[1], "pushes") ? switch_by_buffer : switch_by_pushes;
	if (!strcmp(argv[2], "zero"))
		fiber_prepare(top, launch_by_jump, 0);
	else if (!strcmp(argv[2], "garbage"))
		fiber_prepare(top, launch_by_jump, 0xdeaddeaddeaddead);
	else if (!strcmp(argv[2], "function"))
		fiber_prepare(top, in_fiber, (uintptr_t)never_called);
	else if (!strcmp(argv[2], "abort"))
		fiber_prepare(top, launch_by_jump, (uintptr_t)after_call);
	else if (!strcmp(argv[2], "launcher"))
		fiber_prepare(top, launch_by_call, own_return_address());
	else /* as if it had been called from code whose mapping is not known */
		fiber_prepare(top, launch_by_jump, 0x123456789);
	if (!ms)
		raise(SIGSTOP);
	resume();
	if (!ms) {
		resume();
		raise(SIGSTOP);
	}
	return 0;
}
