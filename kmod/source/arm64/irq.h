/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds a CPU's PMU interrupt in the device tree or ACPI's MADT, and takes it if nobody has. */
#pragma once

#include <linux/interrupt.h>

#include "source_ops.h"

/* The handler gets the CPU's own instance of @data. Process context. */
int pmu_irq_request(unsigned int cpu, irq_handler_t handler, void __percpu *data,
		    struct blip_refusal *refusal);
void pmu_irq_free(unsigned int cpu, void __percpu *data);

/* For the current CPU, with interrupts off. */
void pmu_irq_enable(void);
void pmu_irq_disable(void);
