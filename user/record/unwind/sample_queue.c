// SPDX-License-Identifier: GPL-2.0-only
#include "record/unwind/sample_queue.h"

#include "record/source/stack_copy.h"

#define MAX_ENTRIES 8192
#define MAX_SIZE (8 * MIB)

void sample_queue_deinit(struct sample_queue *queue)
{
	while (!sample_queue_is_empty(queue))
		sample_queue_pop(queue);
	g_free(queue->entries);
}

u32 sample_queue_fill(const struct sample_queue *queue)
{
	return (u32)MAX(100 * (queue->tail - queue->head) / MAX_ENTRIES,
			100 * queue->size / MAX_SIZE);
}

bool sample_queue_is_full(const struct sample_queue *queue)
{
	return queue->tail - queue->head == MAX_ENTRIES || queue->size >= MAX_SIZE;
}

struct queued_sample *sample_queue_at(const struct sample_queue *queue, u64 number)
{
	return &queue->entries[number % MAX_ENTRIES];
}

static void stack_set(struct sample_queue *queue, struct queued_sample *entry,
		      const struct sample_stack *stack)
{
	size_t size = stack ? stack_copy_size(stack) : 0;
	struct sample_stack *copy = stack ? stack_copy(g_malloc(size), stack) : NULL;

	g_free((void *)entry->sample.stack);
	queue->size += size - entry->size;
	entry->sample.stack = copy;
	entry->size = size;
}

void sample_queue_push(struct sample_queue *queue, const struct sample *sample,
		       const struct record *interval, bool is_waiting)
{
	struct queued_sample *entry;

	if (!queue->entries)
		queue->entries = g_new(struct queued_sample, MAX_ENTRIES);
	entry = sample_queue_at(queue, queue->tail++);
	*entry = (struct queued_sample){ *sample, interval ? record_copy(interval) : NULL,
					 .is_waiting = is_waiting };
	entry->sample.stack = NULL;
	stack_set(queue, entry, sample->stack);
}

void sample_queue_finish(struct sample_queue *queue, struct queued_sample *entry,
			 const struct sample_stack *stack)
{
	stack_set(queue, entry, stack);
	entry->is_waiting = false;
}

void sample_queue_pop(struct sample_queue *queue)
{
	struct queued_sample *entry = sample_queue_at(queue, queue->head++);

	stack_set(queue, entry, NULL);
	g_free(entry->interval);
}
