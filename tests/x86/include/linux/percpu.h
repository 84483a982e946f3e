/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#define NR_CPUS 2

unsigned int smp_processor_id(void);

#define DEFINE_PER_CPU(type, name) __typeof__(type) name[NR_CPUS]
#define per_cpu(name, cpu) ((name)[cpu])
#define this_cpu_read(name) per_cpu(name, smp_processor_id())
#define this_cpu_write(name, value) (per_cpu(name, smp_processor_id()) = (value))
#define for_each_possible_cpu(cpu) for ((cpu) = 0; (cpu) < NR_CPUS; (cpu)++)
