/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The x86 driver's only way to the processor's registers.
 *
 * Each call acts on the calling CPU, and is safe in an NMI. The unit tests link a model instead.
 */
#pragma once

#include <linux/types.h>

struct x86_leaf {
	u32 eax, ebx, ecx, edx;
};

struct x86_leaf x86_hw_cpuid(u32 leaf, u32 subleaf);

/* False if the access faults, as it may under a hypervisor whatever CPUID says. */
bool x86_hw_try_read_msr(u32 msr, u64 *value);
bool x86_hw_try_write_msr(u32 msr, u64 value);

u64 x86_hw_read_msr(u32 msr);
void x86_hw_write_msr(u32 msr, u64 value);
u64 x86_hw_rdpmc(u32 index);

u32 x86_hw_read_apic(u32 offset);
void x86_hw_write_apic(u32 offset, u32 value);
