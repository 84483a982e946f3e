// SPDX-License-Identifier: GPL-2.0-only
#include "base/clock.h"
#include "record/sched/switch_merge.h"

#define STEPS_PER_RING 16
/* With less room than this, a ring may have refused a switch. */
#define SAFE_ROOM 256

struct lane {
	const struct switch_ring *ring;
	u32 index;
	u64 head;
	u64 position;
	struct switch_record next; /* at @position, once fetched */

	/* Both kinds of ring tell of a loss only later, by when other rings would have misled. */
	u64 full_position; /* or 0 */
	u64 full_until_ns;
};

struct switch_merge {
	struct switch_feed *feed;
	struct lane *lanes;
	struct lane **heap; /* those with a next record, earliest first */
	u32 heap_size;
};

struct switch_merge *switch_merge_new(struct switch_feed *feed)
{
	struct switch_merge *merge = g_new0(struct switch_merge, 1);

	merge->feed = feed;
	merge->lanes = g_new0(struct lane, feed->rings->len);
	merge->heap = g_new(struct lane *, feed->rings->len);
	for (u32 i = 0; i < feed->rings->len; i++)
		merge->lanes[i] =
			(struct lane){ &g_array_index(feed->rings, struct switch_ring, i), i };
	return merge;
}

void switch_merge_free(struct switch_merge *merge)
{
	g_free(merge->lanes);
	g_free(merge->heap);
	g_free(merge);
}

/* Hands back the room of the records taken, and looks for new ones. */
static void lane_refresh(struct lane *lane)
{
	const struct switch_ring *ring = lane->ring;
	u64 old_tail = *ring->tail;

	/* The head must be read after the kernel can see the new tail. */
	__atomic_store_n(ring->tail, lane->position, __ATOMIC_SEQ_CST);
	lane->head = __atomic_load_n(ring->head, __ATOMIC_SEQ_CST);
	if (!ring->has_switches || lane->head - old_tail + SAFE_ROOM <= ring->size)
		return;
	lane->full_position = lane->full_position ?: old_tail + ring->size - SAFE_ROOM;
	lane->full_until_ns = monotonic_ns();
}

static bool lane_fetch(struct switch_merge *merge, struct lane *lane)
{
	if (!lane->next.bytes && lane->position < lane->head)
		lane->next = merge->feed->ops->fetch(merge->feed, lane->index, lane->position);
	return lane->next.bytes;
}

static void lane_take(struct switch_merge *merge, struct lane *lane, struct ledger *ledger)
{
	merge->feed->ops->take(merge->feed, lane->index, lane->next.bytes, ledger);
	lane->position += lane->next.size;
	lane->next.bytes = NULL;
	if (lane->position - *lane->ring->tail >= lane->ring->size / STEPS_PER_RING)
		lane_refresh(lane);
	if (lane->full_position && lane->position >= lane->full_position) {
		ledger_lose(ledger, 0, lane->full_until_ns, LOSS_RING_FULL);
		lane->full_position = 0;
	}
}

static void heap_sift(struct switch_merge *merge, u32 place)
{
	struct lane **heap = merge->heap, *lane = heap[place];

	for (u32 child; (child = 2 * place + 1) < merge->heap_size; place = child) {
		child += child + 1 < merge->heap_size &&
			 heap[child + 1]->next.time_ns < heap[child]->next.time_ns;
		if (heap[child]->next.time_ns >= lane->next.time_ns)
			break;
		heap[place] = heap[child];
	}
	heap[place] = lane;
}

void switch_merge_feed(struct switch_merge *merge, struct ledger *ledger, u64 until_ns)
{
	struct lane *end = merge->lanes + merge->feed->rings->len;

	if (merge->feed->ops->await)
		merge->feed->ops->await(merge->feed, until_ns);
	merge->heap_size = 0;
	for (struct lane *lane = merge->lanes; lane < end; lane++) {
		lane_refresh(lane);
		if (lane_fetch(merge, lane))
			merge->heap[merge->heap_size++] = lane;
	}
	for (u32 place = merge->heap_size / 2; place--;)
		heap_sift(merge, place);
	while (merge->heap_size && merge->heap[0]->next.time_ns <= until_ns) {
		lane_take(merge, merge->heap[0], ledger);
		if (!lane_fetch(merge, merge->heap[0]))
			merge->heap[0] = merge->heap[--merge->heap_size];
		heap_sift(merge, 0);
	}
	for (struct lane *lane = merge->lanes; lane < end; lane++)
		lane_refresh(lane);
	ledger_settle(ledger, until_ns);
}
