/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef BLIP_PARAMETERS_H
#define BLIP_PARAMETERS_H

/* Fixed once the module is loaded. */
extern unsigned int max_stack_size;
extern unsigned int max_cpu_percent;
extern unsigned int ring_memory_mib;

#endif
