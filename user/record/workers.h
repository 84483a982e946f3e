/* SPDX-License-Identifier: GPL-2.0-only */
/* Runs the threads that drain the rings: one for each group of CPUs, one for context switches. */
#pragma once

#include "record/file/write_queue.h"
#include "record/source/source.h"
#include "record/unwind/live_code.h"

struct workers;

/* Where the samples between two flushes have been. */
struct sampled_code {
	GArray *pids;	      /* of u32, each once */
	GArray *pages;	      /* of struct page_count */
	GArray *kernel_addrs; /* of u64 */
};

struct workers_counts {
	u64 samples;
	u64 lost;
	/* Only after workers_stop(). */
	enum loss_cause loss_cause; /* of most of the lost */
	u64 discarded;		    /* lost because the output was too slow */
	u64 stackless;
	u64 snapshot_size; /* as in struct sample_sink */
	u64 lost_switches_ns;
};

/*
 * Returns once the threads run. With @code, they unwind the stacks. After a shortage, the result
 * can only be freed.
 */
struct workers *workers_start(struct source *source, const struct source_request *request,
			      struct capture_writer *writer, struct write_queue *queue,
			      struct live_code *code, struct process_set *processes);
/* Has each worker drain and flush once more, and joins it. */
void workers_stop(struct workers *workers);
void workers_free(struct workers *workers);

/* If @count threads could keep the workers from running, makes them and the caller real-time. */
void workers_note_threads(struct workers *workers, u64 count);
bool workers_are_crowded(const struct workers *workers);

/* With haste, the workers drain their rings every few milliseconds, however empty those are. */
void workers_set_haste(struct workers *workers, bool has_haste);

/* An eventfd that tells of a finished flush, and of a capture that is full or wraps. */
int workers_notify_fd(const struct workers *workers);
/* Asks each worker to drain its rings and flush its stream. */
void workers_flush(struct workers *workers);
bool workers_are_flushing(const struct workers *workers);

/* The code that has had samples since the last call. The caller owns the arrays. */
struct sampled_code workers_take_sampled(struct workers *workers);
struct workers_counts workers_count(const struct workers *workers);
/* The source's struct record_totals, with the samples that a slow disk has cost counted as lost. */
GArray *workers_read_totals(struct workers *workers);
