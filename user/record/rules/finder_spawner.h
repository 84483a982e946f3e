/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Starts and ends rule finders. It is a process that was forked before the recording had threads,
 * rings or open files, so a finder is quick to start and holds nothing of the recording's.
 */
#pragma once

#include <sys/types.h>

#include "capture/types/record.h"

/* Other users' files have a finder of their own, so that they can delay only each other. */
enum finder_kind {
	FINDER_OWN,
	FINDER_STRANGERS,
	FINDER_GENERATED, /* for the generated code of all users */
	FINDER_KIND_COUNT,
};

struct finder_spawner {
	pid_t pid;
	int socket;
	GMutex lock;
};

void finder_spawner_init(struct finder_spawner *spawner, const struct record_image *vdso);
/* Ends the finders; no more can be started. */
void finder_spawner_stop(struct finder_spawner *spawner);
void finder_spawner_deinit(struct finder_spawner *spawner);

/* These two are for any thread, and kill the last finder of @kind. Returns a socket, or -1. */
int finder_start(struct finder_spawner *spawner, enum finder_kind kind, pid_t *pid);
void finder_kill(struct finder_spawner *spawner, enum finder_kind kind);
