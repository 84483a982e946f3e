/* SPDX-License-Identifier: GPL-2.0-only */
/* Starts a keeper: a process that outlives the collector to put a setting of the machine back. */
#pragma once

#include "base/types.h"

struct keeper_job {
	const char *name; /* without "blip" in it, so that it survives a killall */
	int fds[2];	  /* the descriptors that it needs, or -1 */
	/* Runs in the keeper, once the collector has ended and its counters are closed. */
	void (*run)(void *context);
	void *context;
};

/* Returns a descriptor for keeper_dismiss(), or -1 with errno. Closing it leaves the job to run. */
int keeper_start(const struct keeper_job *job);
/* The keeper ends without running its job. Closes @*fd, unless that is -1. */
void keeper_dismiss(int *fd);
