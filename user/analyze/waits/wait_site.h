/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds in the stack of a wait where the program asked for it, and puts that into words. */
#pragma once

#include "analyze/frames.h"
#include "analyze/stacks.h"

struct wait_stacks {
	const struct frames *frames;
	const struct stacks *stacks;
	bool shows_lines; /* add the file and line, where a frame has them */
};

/* The innermost function of @stack. */
char *wait_frame_describe(const struct wait_stacks *from, u32 stack);
/*
 * The wait's site: the innermost function outside the kernel and the language's libraries, or
 * failing that the innermost function outside the kernel.
 */
char *wait_site_describe(const struct wait_stacks *from, u32 stack);
/* The library call and the program's innermost function: "pthread_mutex_lock < update". */
char *wait_call_describe(const struct wait_stacks *from, u32 stack);
/* The library call and enough callers to tell why: "pthread_mutex_lock < update < worker". */
char *wait_callers_describe(const struct wait_stacks *from, u32 stack);
