/* SPDX-License-Identifier: GPL-2.0-only */
/* Puts the threads that empty rings ahead of the profiled programs, whose records cannot wait. */
#pragma once

#include <pthread.h>

#include "base/types.h"

/* Real-time priorities. Samples go first, as the other two threads spend long reading /proc. */
enum urgency {
	URGENCY_MAPPINGS = 1,
	URGENCY_SWITCHES,
	URGENCY_SAMPLES,
};

/* Whether this process has the right to run first. */
bool priority_may_raise(void);

/* Gives the calling thread the best nice value that its rights allow. */
void priority_raise(void);
/* As priority_raise(), but the threads and processes that it starts later do not inherit it. */
void priority_raise_alone(void);
/*
 * Makes thread @tid (0: the caller) real-time, if it has the best nice value already. No nice value
 * is enough against hundreds of threads, but a real-time thread takes its CPU from the program even
 * if another CPU is idle.
 */
void priority_real_time(int tid, enum urgency urgency);
/* Makes the calling thread real-time, if priority_raise_alone() has raised it. */
void priority_real_time_alone(void);

/* A real-time thread must not wait for a holder that the profiled program keeps off its CPU. */
void priority_lock_init(pthread_mutex_t *lock);
