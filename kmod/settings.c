// SPDX-License-Identifier: GPL-2.0-only
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/mm.h>
#include <linux/module.h>
#include <linux/sizes.h>

#include "settings.h"

/* Even with every other page absent, the extents of this much can be counted in 16 bits. */
#define MAX_STACK_SIZE_LIMIT SZ_256M

unsigned int max_stack_size __read_mostly = SZ_2M;
module_param(max_stack_size, uint, 0444);
MODULE_PARM_DESC(max_stack_size, "Most bytes of user stack in one sample (default 2097152)");

unsigned int max_cpu_percent __read_mostly = 25;
module_param(max_cpu_percent, uint, 0444);
MODULE_PARM_DESC(max_cpu_percent, "Share of a CPU past which periods are lengthened (default 25)");

unsigned int ring_memory_mib __read_mostly;
module_param(ring_memory_mib, uint, 0444);
MODULE_PARM_DESC(ring_memory_mib, "Most MiB in all rings together (default 1/8 of the memory)");

atomic_t recording_count;

int __init parameters_init(void)
{
	if (max_stack_size < SZ_4K || max_stack_size > MAX_STACK_SIZE_LIMIT) {
		pr_err("max_stack_size must be from %u to %u\n", SZ_4K, MAX_STACK_SIZE_LIMIT);
		return -EINVAL;
	}
	if (max_cpu_percent < 1 || max_cpu_percent > 75) {
		pr_err("max_cpu_percent must be from 1 to 75\n");
		return -EINVAL;
	}
	if (!ring_memory_mib)
		ring_memory_mib = max(totalram_pages() / 8 / (SZ_1M / PAGE_SIZE), 1UL);
	return 0;
}
