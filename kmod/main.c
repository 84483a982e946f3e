// SPDX-License-Identifier: GPL-2.0-only
/* Brings the module up as it is loaded, and down again. */
#include <linux/module.h>
#include <linux/tracepoint.h>

#include "config.h"
#include "device.h"
#include "recording.h"
#include "settings.h"

static int __init blip_init(void)
{
	int err = parameters_init() ?: recordings_init();

	if (err)
		return err;
	err = misc_register(&blip_device);
	if (err)
		recordings_deinit();
	return err;
}

static void __exit blip_exit(void)
{
	misc_deregister(&blip_device);
	config_unload_sources();
	/* For the probes that the sources detach without waiting. */
	tracepoint_synchronize_unregister();
	recordings_deinit();
}

module_init(blip_init);
module_exit(blip_exit);
MODULE_DESCRIPTION("Sampling for the blip CPU profiler");
MODULE_LICENSE("GPL");
