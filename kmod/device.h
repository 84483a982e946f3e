/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef BLIP_DEVICE_H
#define BLIP_DEVICE_H

int blip_device_init(void);
void blip_device_deinit(void);

#endif
