/* SPDX-License-Identifier: GPL-2.0-only */
/* Passes buffers from one thread to another, and holds the sender back when it is far ahead. */
#pragma once

#include "base/buffer.h"

/* A batch is to be sent once it has about this size. */
#define BATCH_SIZE (128 * KIB)

struct batch_queue {
	size_t most_size; /* of the batches that were sent and not given back */
	GMutex lock;	  /* for the rest */
	GCond changed;
	GQueue full;
	GQueue spare;
	size_t size;
	bool is_closed;
};

/* @most_size is that of at least eight batches. */
void batch_queue_init(struct batch_queue *queue, size_t most_size);
void batch_queue_deinit(struct batch_queue *queue);
/* By the sender after its last batch, or by a receiver that wants no more. */
void batch_queue_close(struct batch_queue *queue);

/*
 * Each end has a buffer of its own, which these exchange. batch_send() passes on what it holds, if
 * anything, and batch_receive() waits for that. They return false if the queue is closed, and for
 * the receiver also empty.
 */
bool batch_send(struct batch_queue *queue, struct buffer *batch);
bool batch_receive(struct batch_queue *queue, struct buffer *batch);
