/* SPDX-License-Identifier: GPL-2.0-only */
/* Sets a recording up and takes it down, and carries it through CPU hotplug, suspend and reboot. */
#pragma once

#include <blip/abi.h>

int recordings_init(void);
void recordings_deinit(void);

/* Fills in the fields of @config that the ABI marks as "out". A failure is an ERR_PTR. */
struct recording *recording_create(struct blip_config *config);
void recording_destroy(struct recording *recording);

/* One for each of the other ioctls. */
int recording_open_ring(struct recording *recording, unsigned long id);
int recording_add_target(struct recording *recording, const struct blip_target *target);
int recording_set_walk(struct recording *recording, const struct blip_walk *request);
void recording_set_resumed(struct recording *recording, bool resumed);
int recording_totals(struct recording *recording, struct blip_totals *totals);
