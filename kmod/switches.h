/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef BLIP_SWITCHES_H
#define BLIP_SWITCHES_H

#include <linux/types.h>

struct blip_config;
struct recording;
struct ring;

/* Each does nothing, or finds nothing, for a recording that has no switch_ring_size. */

/* After targets_init(), so that an exec makes a target before it is told of here. */
int switches_init(struct recording *recording, struct blip_config *config);
void switches_deinit(struct recording *recording);
void switches_set_resumed(struct recording *recording, bool resumed);
struct ring *switches_ring(const struct recording *recording, unsigned long cpu);

#endif
