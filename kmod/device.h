/* SPDX-License-Identifier: GPL-2.0-only */
/* The file operations and ioctls of /dev/blip, where each open file is one recording. */
#pragma once

#include <linux/miscdevice.h>

extern struct miscdevice blip_device;
