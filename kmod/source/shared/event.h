/* SPDX-License-Identifier: GPL-2.0-only */
/* Asks perf for the counter of an event, and knows the events and periods that it can take. */
#pragma once

#include <linux/perf_event.h>

#include "source_ops.h"

#define PERIOD_NEVER (BLIP_MAX_PERIOD / 2)
#define MIN_PRECISE_PERIOD 256 /* above the minimums of IBS and PEBS */
#define IBS_PERIOD_UNIT 16

enum event_kind {
	KIND_HARDWARE,
	KIND_CLOCK,
	KIND_SOFTWARE, /* page faults and the like: they need no interrupt, and come one by one */
};

enum event_kind event_kind(const struct blip_event *event);
bool event_uses_ibs(const struct blip_event *event);

/* It is enabled, and unless it is KIND_SOFTWARE it has PERIOD_NEVER. A failure is an ERR_PTR. */
struct perf_event *event_create(const struct blip_event *event, const struct source_cpu *cpu,
				perf_overflow_handler_t handler, void *context,
				struct blip_refusal *refusal);

/* Two operations of struct blip_source. */
int event_init_slot(struct source_cpu *cpu, struct event_slot *slot, struct blip_refusal *refusal);
bool event_for_check(const struct source_cpu *cpu, unsigned int step, struct blip_event *event);
