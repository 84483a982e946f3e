/* SPDX-License-Identifier: GPL-2.0-only */
/* Chooses how to attach perf's events to running processes, as descriptors and memory allow. */
#pragma once

#include "record/source/source.h"

/*
 * Before any event is opened for @target. The modes:
 *   inherited	an event for each thread and CPU, which the kernel hands on to new threads
 *   filtered	one for each CPU, on everybody; this sets the target's pid_filter
 *   forwarded	one for each thread, with a ring of its own; this sets its forwarder
 */
bool attach_mode_choose(struct target *target, const struct source_request *request,
			GError **error);
/* After the last event is closed. */
void attach_mode_close(struct target *target);
