/* SPDX-License-Identifier: GPL-2.0-only */
/* Runs a block decoder: where that pays, on a thread of its own and a few megabytes ahead. */
#pragma once

#include "capture/file/block_decoder.h"

struct decode_thread;

/* As for block_decoder_new(). */
struct decode_thread *decode_thread_new(struct container *container, const GArray *blocks);
void decode_thread_free(struct decode_thread *decode_thread);

/* Not after the end of the last block. The result is valid until the next call. */
struct decoded *decode_thread_next(struct decode_thread *decode_thread);
