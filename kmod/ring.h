/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * One CPU's buffer of records, which the collector maps, and the protocol for writing to it.
 *
 * All writers run on that CPU with interrupts off, but an NMI may interrupt one, so they nest: each
 * claims its bytes in one instruction, and the outermost publishes for all.
 */
#pragma once

#include <linux/irq_work.h>
#include <linux/kref.h>
#include <linux/wait.h>

#include <blip/abi.h>

struct ring {
	struct blip_ring_header *header;
	void *data; /* mapped twice over */
	u64 mask;
	u64 claimed;	      /* the end of the last claim; header->head follows it */
	u64 limit;	      /* how far writers may claim, by the tail that was last seen */
	u64 wake_at;	      /* the head at which the reader may need waking */
	unsigned int writers; /* that are nested now */

	u32 size;
	u32 watermark;
	u32 spare; /* bytes that only final records get: see ring_write() */
	bool hung_up;
	struct irq_work wake_work;
	wait_queue_head_t readers;
	struct kref references;
	struct page **pages;	 /* in the order in which they are mapped */
	struct seen_cache *seen; /* for walks; NULL until the first */
};

/* A failure is an ERR_PTR. Past ring_memory_mib it is EDQUOT, and fills in @refusal. */
struct ring *ring_create(unsigned int cpu, u32 size, u32 watermark, u32 spare,
			 struct blip_refusal *refusal);
/* Tells the reader that no more will come, and drops the writer's reference. */
void ring_hang_up(struct ring *ring);
/* Returns a new descriptor. */
int ring_open(struct ring *ring);
u64 ring_memory_used(void);

/* Reads the tail, and returns how much may be claimed at @position: maybe less than nothing. */
s64 ring_refresh(struct ring *ring, u64 position);
void ring_wake(struct ring *ring, u64 head);

static __always_inline void ring_enter(struct ring *ring)
{
	WRITE_ONCE(ring->writers, ring->writers + 1);
	barrier();
}

/* Ends what a successful claim began. */
static __always_inline void ring_commit(struct ring *ring)
{
	u64 head;

	barrier();
	if (unlikely(ring->writers > 1)) {
		WRITE_ONCE(ring->writers, ring->writers - 1);
		return;
	}
	for (;;) {
		head = READ_ONCE(ring->claimed);
		/* Pairs with the reader's acquire. */
		smp_store_release(&ring->header->head, head);
		WRITE_ONCE(ring->writers, 0);
		/* A writer that came after the load of @head has left publishing to this one. */
		if (likely(head == READ_ONCE(ring->claimed)))
			break;
		WRITE_ONCE(ring->writers, 1);
	}
	if (unlikely(head >= ring->wake_at))
		ring_wake(ring, head);
}

static __always_inline bool ring_advance(struct ring *ring, u64 from, u64 to)
{
	return cmpxchg_local(&ring->claimed, from, to) == from;
}

static __always_inline void *ring_claim_within(struct ring *ring, u32 size, u32 spare)
{
	u64 position;

	ring_enter(ring);
	do {
		position = READ_ONCE(ring->claimed);
		if (unlikely(position + size > READ_ONCE(ring->limit)) &&
		    ring_refresh(ring, position) + spare < size) {
			ring_commit(ring);
			return NULL;
		}
	} while (unlikely(!ring_advance(ring, position, position + size)));
	return ring->data + (position & ring->mask);
}

/* NULL if the ring is full. */
static __always_inline void *ring_claim(struct ring *ring, u32 size)
{
	return ring_claim_within(ring, size, 0);
}

/* Copies a record in. A @final one, the last before a pause, gets room even in a full ring. */
bool ring_write(struct ring *ring, const void *record, u32 size, bool final);

/* Adds a record that found no room to @loss, and writes that once there is room again. */
void ring_count_loss(struct blip_lost *loss, u8 event, u64 time_ns, u64 weight);
void ring_flush_loss(struct ring *ring, struct blip_lost *loss, bool final);

/* For a record whose size shows only while it is written. */
struct ring_span {
	u64 position;
	void *start;
	void *end;
};

/* Claims from @min_size to @max_size bytes, and leaves the ring's last eighth to small records. */
static __always_inline bool ring_claim_span(struct ring *ring, struct ring_span *span, u32 min_size,
					    u32 max_size)
{
	s64 kept = ring->size / 8;
	u64 position;
	s64 size;

	ring_enter(ring);
	do {
		s64 room;

		position = READ_ONCE(ring->claimed);
		room = READ_ONCE(ring->limit) - position;
		if (room < max_size + kept)
			room = ring_refresh(ring, position);
		if (room < min_size) {
			ring_commit(ring);
			return false;
		}
		size = clamp_t(s64, room - kept, min_size, max_size);
	} while (!ring_advance(ring, position, position + size));

	span->position = position;
	span->start = ring->data + (position & ring->mask);
	span->end = span->start + size;
	return true;
}

/* Gives back the rest, and returns the record's size: more than @used if a writer came between. */
static __always_inline u32 ring_trim_span(struct ring *ring, const struct ring_span *span, u32 used)
{
	u32 size = span->end - span->start;

	return ring_advance(ring, span->position + size, span->position + used) ? used : size;
}
