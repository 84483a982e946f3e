/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads records out of a perf ring buffer, and writes them into one that is plain memory. */
#pragma once

#include "perf/record.h"

/* The fields, chain and registers of a sample, and its innermost frames. */
#define PERF_RING_FETCH_SIZE 1024
#define FETCH_STEP 64

struct perf_ring {
	struct perf_event_mmap_page *control;
	const u8 *data;
	u64 size;
	u64 head;
	u64 tail;
	u8 *joined; /* a copy of the record that wraps */
};

/* False with errno set. With an @fd of -1 it is plain memory, for perf_ring_put(). */
bool perf_ring_map(struct perf_ring *ring, int fd, u64 size);
void perf_ring_unmap(struct perf_ring *ring);
const struct perf_event_header *perf_ring_join(struct perf_ring *ring, u64 offset, u64 size);

/* Writes a record, given in two pieces, to a ring in plain memory; false if it is full. */
bool perf_ring_put(struct perf_ring *ring, const void *start, u64 start_size, const void *rest,
		   u64 rest_size);
u64 perf_ring_fill(const struct perf_ring *ring);

/* Pairs with the kernel's barrier before it stores data_head. */
static inline void perf_ring_refresh(struct perf_ring *ring)
{
	ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

/* From any thread: whether the reader has released every record. */
static inline bool perf_ring_is_empty(const struct perf_ring *ring)
{
	return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE) ==
	       __atomic_load_n(&ring->control->data_tail, __ATOMIC_ACQUIRE);
}

/* Frees the space of the records read. Returns the ring's peak fill since the last call. */
static inline u64 perf_ring_release(struct perf_ring *ring)
{
	u64 old_tail = ring->control->data_tail;

	__atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
	/* The new head must be read after the kernel can see the new tail. */
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	perf_ring_refresh(ring);
	return ring->head - old_tail;
}

/* Valid until the next record is asked for, or a release. */
static inline const struct perf_event_header *perf_ring_at(struct perf_ring *ring, u64 position)
{
	u64 offset = position & (ring->size - 1);
	const struct perf_event_header *header = (const void *)(ring->data + offset);

	if (G_UNLIKELY(offset + header->size > ring->size))
		return perf_ring_join(ring, offset, header->size);
	return header;
}

/*
 * After a record of @size with a stack. The next ones are as large, and have left the cache.
 * Fetches the end of the next, which says how much was copied, and the start of the one after it.
 * Unless it is inlined early, GCC finds that it has no effect and drops the call.
 */
static inline __attribute__((always_inline)) void
perf_ring_fetch_ahead(const struct perf_ring *ring, u64 size)
{
	u64 position = ring->tail + size;

	if (position > ring->head)
		return;
	for (u64 at = position - FETCH_STEP; at < position + PERF_RING_FETCH_SIZE; at += FETCH_STEP)
		__builtin_prefetch(ring->data + (at & (ring->size - 1)));
}

/* The next record from before the last refresh, or NULL. */
static inline const struct perf_event_header *perf_ring_next(struct perf_ring *ring)
{
	const struct perf_event_header *header;

	if (ring->tail >= ring->head)
		return NULL;
	header = perf_ring_at(ring, ring->tail);
	ring->tail += header->size;
	return header;
}
