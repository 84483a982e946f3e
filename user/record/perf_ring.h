/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include <linux/perf_event.h>

#include "base/types.h"

/* The reading end of a perf ring buffer. */
struct perf_ring {
	struct perf_event_mmap_page *control;
	const u8 *data;
	u64 size;
	u64 head;
	u64 tail;
	u8 *joined; /* a copy of the record that wraps */
};

/* False with errno set. */
bool perf_ring_map(struct perf_ring *ring, int fd, u64 size);
void perf_ring_unmap(struct perf_ring *ring);
const struct perf_event_header *perf_ring_join(struct perf_ring *ring, u64 offset, u64 size);

/* Pairs with the kernel's barrier before it stores data_head. */
static inline void perf_ring_refresh(struct perf_ring *ring)
{
	ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

/* Gives back the space of the records returned so far, after the reads of them. */
static inline void perf_ring_release(struct perf_ring *ring)
{
	__atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
}

/* The next record from before the last refresh, or NULL. Valid until the next call or release. */
static inline const struct perf_event_header *perf_ring_next(struct perf_ring *ring)
{
	u64 offset = ring->tail & (ring->size - 1);
	const struct perf_event_header *header = (const void *)(ring->data + offset);

	if (ring->tail >= ring->head)
		return NULL;
	ring->tail += header->size;
	if (G_UNLIKELY(offset + header->size > ring->size))
		return perf_ring_join(ring, offset, header->size);
	return header;
}
