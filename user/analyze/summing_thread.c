// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/summing_thread.h"
#include "base/threads/batch_queue.h"
#include "base/threads/parallel.h"

#define LEAD_SIZE (4 * MIB)

struct summing_thread {
	summand_adder *add;
	void *context;
	GThread *thread;
	struct batch_queue queue;
	struct buffer batch; /* of summands, each followed by its frames */
};

static size_t entry_size(const struct summand *summand)
{
	return sizeof(*summand) + sizeof(u64) * (((size_t)summand->depth + 1) / 2);
}

static void *summing_run(void *context)
{
	struct summing_thread *summing = context;
	summand_adder *add = summing->add;
	void *add_context = summing->context;
	struct buffer batch = {};

	while (batch_receive(&summing->queue, &batch)) {
		for (const u8 *at = batch.bytes; at < batch.at; at += entry_size((const void *)at))
			add(add_context, (const void *)at);
	}
	return NULL;
}

struct summing_thread *summing_thread_start(summand_adder *add, void *context)
{
	g_autofree struct summing_thread *summing = g_new(struct summing_thread, 1);

	*summing = (struct summing_thread){ add, context };
	batch_queue_init(&summing->queue, LEAD_SIZE);
	if (usable_cpu_count() > 1)
		summing->thread = g_thread_try_new("blip-sum", summing_run, summing, NULL);
	if (summing->thread)
		return g_steal_pointer(&summing);
	batch_queue_deinit(&summing->queue);
	return NULL;
}

void summing_thread_add(struct summing_thread *summing, const struct summand *summand)
{
	struct buffer *batch = &summing->batch;
	size_t size = entry_size(summand);
	struct summand *entry;

	/* Only an empty batch may grow, since each entry points to its frames. */
	if (buffer_size(batch) + size > BATCH_SIZE)
		batch_send(&summing->queue, batch);
	if (!buffer_size(batch))
		buffer_reserve(batch, MAX(size, BATCH_SIZE));
	entry = (void *)batch->at;
	*entry = *summand;
	entry->frames = memcpy(entry + 1, summand->frames, summand->depth * sizeof(u32));
	batch->at += size;
}

void summing_thread_finish(struct summing_thread *summing)
{
	batch_send(&summing->queue, &summing->batch);
	batch_queue_close(&summing->queue);
	g_thread_join(summing->thread);
	batch_queue_deinit(&summing->queue);
	buffer_deinit(&summing->batch);
	g_free(summing);
}
