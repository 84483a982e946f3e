/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "capture/writer.h"
#include "record/loop.h"

/* Past this many unwritten bytes, samples are counted as lost. */
#define OUTPUT_QUEUE_LIMIT (16 * MIB)
#define OUTPUT_BATCH 64
/* After a signal, a reader that takes nothing for so long is given up. */
#define OUTPUT_PATIENCE_S 5

/*
 * The bytes on their way to the capture. They are written in order, so that a reader or a crash
 * meets no hole, by whichever thread finds nobody writing.
 */
struct write_queue {
	int fd;
	bool is_seekable;
	_Atomic u64 queued_bytes;
	_Atomic int failure; /* an errno; from then on everything is dropped */
	_Atomic u64 written_bytes;
	_Atomic bool is_hurried;  /* a signal has asked for the end, and was read */
	_Atomic bool is_given_up; /* which is then the failure */

	GMutex lock;
	GQueue queue;
	bool is_busy;
};

/* One thread's way to an output. */
struct write_port {
	struct write_queue *output;
	struct loop *loop;
	struct loop_write write;
	struct iovec parts[OUTPUT_BATCH];
};

void write_queue_init(struct write_queue *output, int fd, bool is_seekable);
/* After the loops of its ports. */
void write_queue_deinit(struct write_queue *output);

struct capture_sink write_port_init(struct write_port *port, struct write_queue *output,
				    struct loop *loop);
/* Turns the port's loop until it has nothing more to write. */
void write_port_finish(struct write_port *port);
