// SPDX-License-Identifier: GPL-2.0-only
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/mm.h>
#include <linux/module.h>
#include <linux/sizes.h>
#include <linux/tracepoint.h>

#include "config.h"
#include "device.h"
#include "parameters.h"
#include "recording.h"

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

static int __init check_parameters(void)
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

static int __init blip_init(void)
{
	int err;

	err = check_parameters();
	if (err)
		return err;
	err = recordings_init();
	if (err)
		return err;
	err = blip_device_init();
	if (err)
		recordings_deinit();
	return err;
}

static void __exit blip_exit(void)
{
	blip_device_deinit();
	config_unload_sources();
	/* For the probes that the sources detach without waiting. */
	tracepoint_synchronize_unregister();
	recordings_deinit();
}

module_init(blip_init);
module_exit(blip_exit);
MODULE_DESCRIPTION("Sampling for the blip CPU profiler");
MODULE_LICENSE("GPL");
