/* SPDX-License-Identifier: GPL-2.0-only */
/* Turns the calls in a program's struct blip_queue into records, and trusts nothing there. */
#pragma once

#include "capture/types/record.h"

struct queue_reader {
	struct blip_queue *shared;
	u64 tail;
	u64 created_ns;
	u64 last_request_ns;
	u32 pid;
	GHashTable *tids; /* for a program in another PID namespace: from its numbers to ours */
};

/* NULL unless @fd is a queue that cannot shrink under the reader. */
struct queue_reader *queue_open(int fd, u32 pid);
/* Tells the program that nobody reads it any more. */
void queue_close(struct queue_reader *queue);

/* Whether the program has closed the queue, and will write no more. */
bool queue_is_abandoned(const struct queue_reader *queue);
u64 queue_dropped(const struct queue_reader *queue);

/*
 * Emits a PAUSE, SPAN_BEGIN, SPAN_END, MARK or NAME record for each call so far. The program wakes
 * the recording when the queue fills again, and with @wake_on_resume at its next resume.
 */
void queue_drain(struct queue_reader *queue, bool wake_on_resume,
		 void (*emit)(void *context, const struct record *record), void *context);
