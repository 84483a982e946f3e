// SPDX-License-Identifier: GPL-2.0-only
#include <asm/apic.h>
#include <asm/msr.h>
#include <asm/processor.h>

#include "compat.h"
#include "source/x86/hw.h"

struct x86_leaf x86_hw_cpuid(u32 leaf, u32 subleaf)
{
	struct x86_leaf out;

	cpuid_count(leaf, subleaf, &out.eax, &out.ebx, &out.ecx, &out.edx);
	return out;
}

/* The forms with two halves have kept their names while the 64-bit ones were renamed. */
bool x86_hw_try_read_msr(u32 msr, u64 *value)
{
	u32 low, high;

	if (rdmsr_safe(msr, &low, &high))
		return false;
	*value = (u64)high << 32 | low;
	return true;
}

bool x86_hw_try_write_msr(u32 msr, u64 value)
{
	return !wrmsr_safe(msr, (u32)value, (u32)(value >> 32));
}

u64 x86_hw_read_msr(u32 msr)
{
	u32 low, high;

	rdmsr(msr, low, high);
	return (u64)high << 32 | low;
}

void x86_hw_write_msr(u32 msr, u64 value)
{
	wrmsr(msr, (u32)value, (u32)(value >> 32));
}

u64 x86_hw_rdpmc(u32 index)
{
	return native_read_pmc(index);
}

/* apic_read() and apic_write() are static calls that modules cannot reach. */
u32 x86_hw_read_apic(u32 offset)
{
	return apic->read(offset);
}

void x86_hw_write_apic(u32 offset, u32 value)
{
	apic->write(offset, value);
}
