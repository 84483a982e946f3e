/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The time that each CPU has spent on storing stacks, for any recording. It grows with the depth of
 * the sampled code, so no clock and no running time may include it. Interrupts are off.
 */
#ifndef BLIP_OWN_TIME_H
#define BLIP_OWN_TIME_H

#include <linux/percpu.h>

DECLARE_PER_CPU(u64, blip_own_ns);

static inline u64 own_time_ns(void)
{
	return this_cpu_read(blip_own_ns);
}

/* @before_ns is own_time_ns() as the work began, so that an NMI within it is not added twice. */
static inline void own_time_add(u64 before_ns, u64 spent_ns)
{
	this_cpu_write(blip_own_ns, before_ns + spent_ns);
}

#endif
