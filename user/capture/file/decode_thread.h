/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "capture/file/block_decoder.h"

/* Runs a feed: where that pays, on a thread of its own and a few megabytes ahead. */
struct decode_thread;

/* As for block_decoder_new(). */
struct decode_thread *decode_thread_new(struct container *container, const GArray *steps);
void decode_thread_free(struct decode_thread *decode_thread);

/* Only while the feed has items left. The result is valid until the next call. */
struct item *decode_thread_next(struct decode_thread *decode_thread);
