// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "record/perf_ring.h"

bool perf_ring_map(struct perf_ring *ring, int fd, u64 size)
{
	u64 page_size = (u64)getpagesize();
	u8 *pages = mmap(NULL, page_size + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (pages == MAP_FAILED)
		return false;
	*ring = (struct perf_ring){
		.control = (void *)pages,
		.data = pages + page_size,
		.size = size,
	};
	return true;
}

void perf_ring_unmap(struct perf_ring *ring)
{
	if (ring->control)
		munmap(ring->control, (u64)getpagesize() + ring->size);
	g_free(ring->joined);
	*ring = (struct perf_ring){};
}

const struct perf_event_header *perf_ring_join(struct perf_ring *ring, u64 offset, u64 size)
{
	u64 first = ring->size - offset;

	if (!ring->joined)
		ring->joined = g_malloc(UINT16_MAX);
	memcpy(ring->joined, ring->data + offset, first);
	memcpy(ring->joined + first, ring->data, size - first);
	return (const void *)ring->joined;
}
