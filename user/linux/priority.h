/* SPDX-License-Identifier: GPL-2.0-only */
/* Puts the threads that empty rings ahead of the profiled programs, whose records cannot wait. */
#pragma once

#include "base/types.h"

/* Real-time priorities. The first two threads also read /proc, for longer than samples can wait. */
enum urgency {
	URGENCY_MAPPINGS = 1,
	URGENCY_SWITCHES,
	URGENCY_SAMPLES,
};

/* Whether this process has the right to run first. */
bool priority_may_raise(void);

/* Gives the calling thread the best nice value that its rights allow. */
void priority_raise(void);
/* The same, but what the thread starts later runs as it would have. */
void priority_raise_alone(void);
/*
 * Real time for a thread with the best nice value, or with 0 for the calling one. No nice value is
 * enough against hundreds of threads, but a real-time thread takes its CPU from the program even if
 * another is idle.
 */
void priority_real_time(int tid, enum urgency urgency);
/* Real time for the calling thread, if priority_raise_alone() has changed it. */
void priority_real_time_alone(void);
