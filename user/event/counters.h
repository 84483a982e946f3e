/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Says which counters can count an event. On the wrong one it counts nothing, or something else,
 * without any fault. A counter must be allowed by both the vendor's table and the kernel's driver.
 */
#pragma once

#include "event/event.h"

#define NEEDS_SECOND_REGISTER "needs a second register, which only the kernel's driver programs"

/* Whether an Intel core counts issue slots, and has the fixed counters that came with them. */
bool core_counts_slots(const struct core *core);

/*
 * Fills in the counters of @core that can count @code->selector. Returns NULL, or why only the
 * kernel's driver can count it, worded to follow the event's name.
 */
const char *counters_choose(const struct core *core, struct event_code *code);
