// SPDX-License-Identifier: GPL-2.0-only
#include "base/clock.h"
#include "record/sched/switch_merge.h"

#define STEPS_PER_RING 16
/* With less room than this, a ring may have refused a switch. */
#define SAFE_ROOM 256

struct cpu_event {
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
	struct cpu_event *cpu_events;
	struct cpu_event **heap; /* those with a next record, earliest first */
	u32 heap_size;
};

struct switch_merge *switch_merge_new(struct switch_feed *feed)
{
	struct switch_merge *merge = g_new0(struct switch_merge, 1);

	merge->feed = feed;
	merge->cpu_events = g_new0(struct cpu_event, feed->rings->len);
	merge->heap = g_new(struct cpu_event *, feed->rings->len);
	for (u32 i = 0; i < feed->rings->len; i++)
		merge->cpu_events[i] =
			(struct cpu_event){ &g_array_index(feed->rings, struct switch_ring, i), i };
	return merge;
}

void switch_merge_free(struct switch_merge *merge)
{
	g_free(merge->cpu_events);
	g_free(merge->heap);
	g_free(merge);
}

/* Hands back the room of the records taken, and looks for new ones. */
static void cpu_event_refresh(struct cpu_event *cpu_event)
{
	const struct switch_ring *ring = cpu_event->ring;
	u64 old_tail = *ring->tail;

	/* The head must be read after the kernel can see the new tail. */
	__atomic_store_n(ring->tail, cpu_event->position, __ATOMIC_SEQ_CST);
	cpu_event->head = __atomic_load_n(ring->head, __ATOMIC_SEQ_CST);
	if (!ring->has_switches || cpu_event->head - old_tail + SAFE_ROOM <= ring->size)
		return;
	cpu_event->full_position = cpu_event->full_position ?: old_tail + ring->size - SAFE_ROOM;
	cpu_event->full_until_ns = monotonic_ns();
}

static bool cpu_event_fetch(struct switch_merge *merge, struct cpu_event *cpu_event)
{
	if (!cpu_event->next.bytes && cpu_event->position < cpu_event->head)
		cpu_event->next =
			merge->feed->ops->fetch(merge->feed, cpu_event->index, cpu_event->position);
	return cpu_event->next.bytes;
}

static void cpu_event_take(struct switch_merge *merge, struct cpu_event *cpu_event,
			   struct thread_states *states)
{
	merge->feed->ops->take(merge->feed, cpu_event->index, cpu_event->next.bytes, states);
	cpu_event->position += cpu_event->next.size;
	cpu_event->next.bytes = NULL;
	if (cpu_event->position - *cpu_event->ring->tail >= cpu_event->ring->size / STEPS_PER_RING)
		cpu_event_refresh(cpu_event);
	if (cpu_event->full_position && cpu_event->position >= cpu_event->full_position) {
		thread_states_lose(states, 0, cpu_event->full_until_ns, LOSS_RING_FULL);
		cpu_event->full_position = 0;
	}
}

static void heap_sift(struct switch_merge *merge, u32 place)
{
	struct cpu_event **heap = merge->heap, *cpu_event = heap[place];

	for (u32 child; (child = 2 * place + 1) < merge->heap_size; place = child) {
		child += child + 1 < merge->heap_size &&
			 heap[child + 1]->next.time_ns < heap[child]->next.time_ns;
		if (heap[child]->next.time_ns >= cpu_event->next.time_ns)
			break;
		heap[place] = heap[child];
	}
	heap[place] = cpu_event;
}

void switch_merge_feed(struct switch_merge *merge, struct thread_states *states, u64 until_ns)
{
	struct cpu_event *end = merge->cpu_events + merge->feed->rings->len;

	if (merge->feed->ops->await)
		merge->feed->ops->await(merge->feed, until_ns);
	merge->heap_size = 0;
	for (struct cpu_event *cpu_event = merge->cpu_events; cpu_event < end; cpu_event++) {
		cpu_event_refresh(cpu_event);
		if (cpu_event_fetch(merge, cpu_event))
			merge->heap[merge->heap_size++] = cpu_event;
	}
	for (u32 place = merge->heap_size / 2; place--;)
		heap_sift(merge, place);
	while (merge->heap_size && merge->heap[0]->next.time_ns <= until_ns) {
		cpu_event_take(merge, merge->heap[0], states);
		if (!cpu_event_fetch(merge, merge->heap[0]))
			merge->heap[0] = merge->heap[--merge->heap_size];
		heap_sift(merge, 0);
	}
	for (struct cpu_event *cpu_event = merge->cpu_events; cpu_event < end; cpu_event++)
		cpu_event_refresh(cpu_event);
	thread_states_settle(states, until_ns);
}
