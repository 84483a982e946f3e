/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef BLIP_CONFIG_H
#define BLIP_CONFIG_H

#include "source/source.h"

struct recording;

/* Copies a structure that starts with its size, under the ABI's rules for growth. */
int argument_read(void *to, size_t size, const void __user *from);

u32 config_source_mask(void);
void config_unload_sources(void);

/* Checks what needs no hardware, and gives the recording its settings, source and units. */
int config_apply(struct recording *recording, struct blip_config *config);

#endif
