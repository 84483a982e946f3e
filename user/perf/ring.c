// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "perf/ring.h"

bool perf_ring_map(struct perf_ring *ring, int fd, u64 size)
{
	u64 page_size = (u64)getpagesize();
	u8 *pages = mmap(NULL, page_size + size, PROT_READ | PROT_WRITE,
			 fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);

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

u64 perf_ring_fill(const struct perf_ring *ring)
{
	/* Pairs with perf_ring_release(). */
	return ring->control->data_head -
	       __atomic_load_n(&ring->control->data_tail, __ATOMIC_ACQUIRE);
}

static u64 piece_put(struct perf_ring *ring, u64 position, const u8 *bytes, u64 size)
{
	u64 offset = position & (ring->size - 1);
	u64 first = MIN(size, ring->size - offset);

	memcpy((u8 *)ring->data + offset, bytes, first);
	memcpy((u8 *)ring->data, bytes + first, size - first);
	return position + size;
}

bool perf_ring_put(struct perf_ring *ring, const void *start, u64 start_size, const void *rest,
		   u64 rest_size)
{
	u64 head = ring->control->data_head;

	if (perf_ring_fill(ring) + start_size + rest_size > ring->size)
		return false;
	head = piece_put(ring, piece_put(ring, head, start, start_size), rest, rest_size);
	/* Pairs with perf_ring_refresh(). */
	__atomic_store_n(&ring->control->data_head, head, __ATOMIC_RELEASE);
	return true;
}
