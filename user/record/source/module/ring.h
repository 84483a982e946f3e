/* SPDX-License-Identifier: GPL-2.0-only */
/* Maps one of the module's rings, and turns its records into a capture's samples and losses. */
#pragma once

#include <blip/abi.h>

#include "base/quantity.h"
#include "record/source/sample_sink.h"

struct module_ring {
	struct blip_ring_header *header;
	const u8 *data;
	u64 size;
	u32 cpu;
	int fd;		 /* to poll */
	GArray *extents; /* of the sample at hand */
};

/* A struct module_ring for each of @cpus, or NULL. @flags is 0 or BLIP_RING_SWITCHES. */
GArray *module_rings_open(int device, const struct cpu_list *cpus, u32 flags, u64 size,
			  GError **error);
void module_ring_drain(struct module_ring *ring, struct sample_sink *sink);
/* Decodes and trims @sample's stack. @stack points into the ring, and holds until the next call. */
void module_ring_stack(struct module_ring *ring, const struct blip_stack *from, bool has_walk,
		       const struct sample *sample, struct sample_stack *stack);
