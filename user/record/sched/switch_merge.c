// SPDX-License-Identifier: GPL-2.0-only
#include "base/clock.h"
#include "record/sched/switch_merge.h"

#define STEPS_PER_RING 16
/* With less room than this, a ring may have refused a switch. */
#define SAFE_ROOM 256

/* How far one ring has been read. */
struct ring_cursor {
	const struct switch_ring *ring;
	u32 index;
	u64 head;
	u64 position;
	struct switch_record next; /* at @position, once fetched */

	/* The news of a loss comes too late, so a nearly full ring is taken to have had one. */
	u64 full_position; /* or 0 */
	u64 full_until_ns;
};

struct switch_merge {
	struct switch_reader *reader;
	struct ring_cursor *cursors;
	struct ring_cursor **heap; /* those with a next record, earliest first */
	u32 heap_size;
};

struct switch_merge *switch_merge_new(struct switch_reader *reader)
{
	const struct switch_ring *rings = (const void *)reader->rings->data;
	struct switch_merge *merge = g_new0(struct switch_merge, 1);

	merge->reader = reader;
	merge->cursors = g_new0(struct ring_cursor, reader->rings->len);
	merge->heap = g_new(struct ring_cursor *, reader->rings->len);
	for (u32 i = 0; i < reader->rings->len; i++)
		merge->cursors[i] = (struct ring_cursor){ &rings[i], i };
	return merge;
}

void switch_merge_free(struct switch_merge *merge)
{
	g_free(merge->cursors);
	g_free(merge->heap);
	g_free(merge);
}

/* Hands back the room of the records taken, and looks for new ones. */
static void ring_refresh(struct ring_cursor *at)
{
	const struct switch_ring *ring = at->ring;
	u64 old_tail = *ring->tail;

	/* The head must be read after the kernel can see the new tail. */
	__atomic_store_n(ring->tail, at->position, __ATOMIC_SEQ_CST);
	at->head = __atomic_load_n(ring->head, __ATOMIC_SEQ_CST);
	if (!ring->has_switches || at->head - old_tail + SAFE_ROOM <= ring->size)
		return;
	at->full_position = at->full_position ?: old_tail + ring->size - SAFE_ROOM;
	at->full_until_ns = monotonic_ns();
}

static bool ring_fetch(struct switch_merge *merge, struct ring_cursor *at)
{
	if (!at->next.bytes && at->position < at->head)
		at->next = merge->reader->ops->fetch(merge->reader, at->index, at->position);
	return at->next.bytes;
}

static void ring_take(struct switch_merge *merge, struct ring_cursor *at,
		      struct thread_states *states)
{
	merge->reader->ops->take(merge->reader, at->index, at->next.bytes, states);
	at->position += at->next.size;
	at->next.bytes = NULL;
	if (at->position - *at->ring->tail >= at->ring->size / STEPS_PER_RING)
		ring_refresh(at);
	if (at->full_position && at->position >= at->full_position) {
		thread_states_lose(states, 0, at->full_until_ns, LOSS_RING_FULL);
		at->full_position = 0;
	}
}

static void heap_sift(struct switch_merge *merge, u32 index)
{
	struct ring_cursor **heap = merge->heap, *at = heap[index];

	for (u32 child; (child = 2 * index + 1) < merge->heap_size; index = child) {
		child += child + 1 < merge->heap_size &&
			 heap[child + 1]->next.time_ns < heap[child]->next.time_ns;
		if (heap[child]->next.time_ns >= at->next.time_ns)
			break;
		heap[index] = heap[child];
	}
	heap[index] = at;
}

void switch_merge_until(struct switch_merge *merge, struct thread_states *states, u64 until_ns)
{
	struct ring_cursor *end = merge->cursors + merge->reader->rings->len;

	if (merge->reader->ops->await)
		merge->reader->ops->await(merge->reader, until_ns);
	merge->heap_size = 0;
	for (struct ring_cursor *at = merge->cursors; at < end; at++) {
		ring_refresh(at);
		if (ring_fetch(merge, at))
			merge->heap[merge->heap_size++] = at;
	}
	for (u32 index = merge->heap_size / 2; index--;)
		heap_sift(merge, index);
	while (merge->heap_size && merge->heap[0]->next.time_ns <= until_ns) {
		ring_take(merge, merge->heap[0], states);
		if (!ring_fetch(merge, merge->heap[0]))
			merge->heap[0] = merge->heap[--merge->heap_size];
		heap_sift(merge, 0);
	}
	for (struct ring_cursor *at = merge->cursors; at < end; at++)
		ring_refresh(at);
	thread_states_settle(states, until_ns);
}
