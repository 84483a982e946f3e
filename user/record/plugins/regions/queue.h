/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "capture/record.h"

/* The reading end of a program's struct blip_queue. The program can write anything there. */
struct queue;

/* NULL unless @fd is a queue that cannot shrink under the reader. */
struct queue *queue_open(int fd, u32 pid);
/* Tells the program that nobody reads it any more. */
void queue_close(struct queue *queue);

u32 queue_pid(const struct queue *queue);
u64 queue_created_ns(const struct queue *queue);
/* The program will write no more. */
bool queue_is_abandoned(const struct queue *queue);
u64 queue_dropped(const struct queue *queue);

/*
 * Emits a PAUSE, SPAN_BEGIN, SPAN_END, MARK or NAME record for each call so far. The program wakes
 * the recording when the queue fills again, and with @wake_on_resume at its next resume.
 */
void queue_drain(struct queue *queue, bool wake_on_resume,
		 void (*emit)(void *context, const struct record *record), void *context);
