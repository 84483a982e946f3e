/* SPDX-License-Identifier: GPL-2.0-only */
/* Tries the counters before a recording, as hypervisors and firmware offer PMUs that fail. */
#pragma once

#include "cpu_state.h"

/*
 * Sees a counter count and its interrupt arrive. Gives each CPU its rate of cycles, and notes in
 * @settings which counters are dead and what an overflow costs.
 */
int check_source(struct settings *settings, struct cpu_state **cpus, struct blip_refusal *refusal);

/* Nanoseconds for the way into an interrupt and out of it, which a handler cannot time itself. */
u32 check_interrupt_cost(void);
