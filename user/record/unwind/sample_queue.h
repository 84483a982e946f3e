/* SPDX-License-Identifier: GPL-2.0-only */
/* Holds copies of samples and scheduling intervals in their order, while some wait to be unwound.
 */
#pragma once

#include "capture/types/record.h"

struct queued_sample {
	struct sample sample;	 /* its stack is the queue's own */
	struct record *interval; /* that the sample is of; or NULL */
	size_t size;
	bool is_waiting;
	bool has_guessed; /* at its callers */
};

/* Entries are numbered from 0 as they come. Zero it to start. */
struct sample_queue {
	struct queued_sample *entries;
	u64 head;
	u64 tail;
	size_t size; /* of the stacks */
};

void sample_queue_deinit(struct sample_queue *queue);

static inline bool sample_queue_is_empty(const struct sample_queue *queue)
{
	return queue->head == queue->tail;
}

/* In percent. */
u32 sample_queue_fill(const struct sample_queue *queue);
/* If so, nothing may be pushed. */
bool sample_queue_is_full(const struct sample_queue *queue);
struct queued_sample *sample_queue_at(const struct sample_queue *queue, u64 number);

/* Copies both. @interval may be NULL. */
void sample_queue_push(struct sample_queue *queue, const struct sample *sample,
		       const struct record *interval, bool is_waiting);
/* Gives @entry a copy of @stack, which may point into its old one, and ends its wait. */
void sample_queue_finish(struct sample_queue *queue, struct queued_sample *entry,
			 const struct sample_stack *stack);
void sample_queue_pop(struct sample_queue *queue);
