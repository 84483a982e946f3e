// SPDX-License-Identifier: GPL-2.0-only
#include "base/threads/batch_queue.h"

/* Either end sleeps until there is work for a while, since on a busy CPU a wake-up takes long. */
#define WAKING_SIZE (4 * BATCH_SIZE)

void batch_queue_init(struct batch_queue *queue, size_t most_size)
{
	*queue = (struct batch_queue){ most_size };
	g_mutex_init(&queue->lock);
	g_cond_init(&queue->changed);
}

/* False, leaving @batch empty, if @batches has none. */
static bool batch_pop(GQueue *batches, struct buffer *batch)
{
	g_autofree struct buffer *first = g_queue_pop_head(batches);

	*batch = first ? *first : (struct buffer){};
	return first;
}

void batch_queue_deinit(struct batch_queue *queue)
{
	struct buffer batch;

	while (batch_pop(&queue->full, &batch) || batch_pop(&queue->spare, &batch))
		buffer_deinit(&batch);
	g_cond_clear(&queue->changed);
	g_mutex_clear(&queue->lock);
}

void batch_queue_close(struct batch_queue *queue)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&queue->lock);

	queue->is_closed = true;
	g_cond_signal(&queue->changed);
}

static bool is_half_empty(const struct batch_queue *queue)
{
	return queue->size <= queue->most_size / 2;
}

bool batch_send(struct batch_queue *queue, struct buffer *batch)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&queue->lock);

	if (!buffer_size(batch))
		return !queue->is_closed;
	queue->size += buffer_size(batch);
	g_queue_push_tail(&queue->full, g_memdup2(batch, sizeof(*batch)));
	if (queue->size >= WAKING_SIZE)
		g_cond_signal(&queue->changed);
	if (queue->size > queue->most_size)
		while (!is_half_empty(queue) && !queue->is_closed)
			g_cond_wait(&queue->changed, &queue->lock);
	batch_pop(&queue->spare, batch);
	buffer_reserve(batch, BATCH_SIZE + BATCH_SIZE / 4);
	return !queue->is_closed;
}

bool batch_receive(struct batch_queue *queue, struct buffer *batch)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&queue->lock);

	queue->size -= buffer_size(batch);
	/* Otherwise a few huge entries would hold their memory in every batch. */
	if (buffer_size(batch) > 2 * BATCH_SIZE)
		buffer_deinit(batch);
	buffer_clear(batch);
	if (batch->bytes)
		g_queue_push_head(&queue->spare, g_memdup2(batch, sizeof(*batch)));
	if (is_half_empty(queue))
		g_cond_signal(&queue->changed);
	while (!queue->full.length && !queue->is_closed)
		g_cond_wait(&queue->changed, &queue->lock);
	return batch_pop(&queue->full, batch);
}
