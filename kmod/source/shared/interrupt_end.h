/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Moves work from an overflow handler to the end of the same interrupt, after the PMU's driver.
 *
 * The kernel times that driver, and lowers perf_event_max_sample_rate for good if it is slow.
 * Unlike with an irq_work, the interrupted code takes no step in between. The work runs from a
 * later NMI handler on x86, and from a tracepoint on arm64.
 */
#pragma once

#include <linux/types.h>

struct pt_regs;

struct interrupt_end_work {
	/* @regs is what the interrupt found, which a precise sample's are not. */
	void (*function)(struct interrupt_end_work *work, struct pt_regs *regs);
	struct interrupt_end_work *next;
	bool is_queued;
};

/* Process context. Work can be queued from the first until the second. */
int interrupt_end_get(void);
void interrupt_end_put(void);

/* In an overflow handler. False if @work is queued already, or if the kernel does not time this. */
bool interrupt_end_queue(struct interrupt_end_work *work);
