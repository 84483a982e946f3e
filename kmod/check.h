/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef BLIP_CHECK_H
#define BLIP_CHECK_H

#include "recording.h"

/* Sees a counter count and its interrupt arrive, and gives each unit its rate of cycles. */
int check_source(struct recording *recording, struct blip_refusal *refusal);

/* Nanoseconds for the way into an interrupt and out of it, which a handler cannot time itself. */
u32 check_interrupt_cost(void);

/* Those on which the check has seen that @event would not be counted. */
u64 check_dead_counters(const struct recording *recording, const struct blip_event *event);

#endif
