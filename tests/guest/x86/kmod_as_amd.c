// SPDX-License-Identifier: GPL-2.0-only
/*
 * Makes the kernel take its processor for AMD's, so that KVM runs beside an Intel PMU.
 *
 * QEMU emulates only AMD's virtualization, and kvm_amd asks for the vendor when it is loaded and
 * when the first guest starts. blip asks CPUID, and perf has chosen its driver at boot.
 */
#include <linux/module.h>
#include <asm/processor.h>

static int __init as_amd_init(void)
{
	unsigned int cpu;

	boot_cpu_data.x86_vendor = X86_VENDOR_AMD;
	for_each_possible_cpu(cpu)
		cpu_data(cpu).x86_vendor = X86_VENDOR_AMD;
	return 0;
}

module_init(as_amd_init);
MODULE_DESCRIPTION("Lets kvm_amd load in a test's guest");
MODULE_LICENSE("GPL");
