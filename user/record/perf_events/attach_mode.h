/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Chooses how perf's events reach the threads of attached processes:
 *
 *   inherited	one for each thread and CPU, which the kernel hands on to new threads
 *   filtered	one for each CPU, on everybody; see family.h
 *   forwarded	one for each thread, with a ring of its own; see forwarder.h
 */
#pragma once

#include "record/source/source.h"

/* Before any event is opened for @target. It may set its family or its forwarder. */
bool attach_mode_choose(struct target *target, const struct source_request *request,
			GError **error);
/* After the last event is closed. */
void attach_mode_close(struct target *target);
