// SPDX-License-Identifier: GPL-2.0-only
/* Tells bare metal from virtual and emulated machines. */
#include <string.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "base/file.h"
#include "linux/platform.h"

char *platform_read(const char *path)
{
	char *text;

	return file_read_whole(path, &text, NULL) ? g_strstrip(text) : NULL;
}

#ifdef __x86_64__
#define CPUID_1_HYPERVISOR (1U << 31)
#define CPUID_HYPERVISOR_LEAF 0x40000000

enum platform platform_detect(void)
{
	unsigned int eax, name[3];

	/* QEMU gives this name also where it denies being a hypervisor. */
	__cpuid(CPUID_HYPERVISOR_LEAF, eax, name[0], name[1], name[2]);
	if (!memcmp(name, "TCGTCGTCGTCG", sizeof(name)))
		return PLATFORM_EMULATED;
	__cpuid(1, eax, name[0], name[1], name[2]);
	return name[1] & CPUID_1_HYPERVISOR ? PLATFORM_VIRTUAL : PLATFORM_METAL;
}
#else
#define QEMU_COUNTER_HZ 62500000

/* Under KVM, QEMU's board has the host's cores and counter; its own give themselves away. */
enum platform platform_detect(void)
{
	g_autofree char *board = platform_read("/proc/device-tree/compatible");
	g_autofree char *maker = platform_read("/sys/class/dmi/id/sys_vendor");
	g_autofree char *core =
		platform_read("/sys/devices/system/cpu/cpu0/regs/identification/midr_el1");
	u64 counter_hz;

	if (g_strcmp0(board, "linux,dummy-virt") && g_strcmp0(maker, "QEMU"))
		return PLATFORM_METAL;
	__asm__("mrs %0, cntfrq_el0" : "=r"(counter_hz));
	if (counter_hz == QEMU_COUNTER_HZ || (core && !(g_ascii_strtoull(core, NULL, 0) >> 24)))
		return PLATFORM_EMULATED;
	return PLATFORM_VIRTUAL;
}
#endif
