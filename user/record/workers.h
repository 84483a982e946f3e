/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "record/file/write_queue.h"
#include "record/source/source.h"

/* The threads that drain a source: one for each group of CPUs, with its own loop and stream. */
struct workers;

/* What the samples up to a flush have met. */
struct harvest {
	struct table pids;
	GArray *kernel_addrs; /* of u64 */
	GArray *pages;	      /* of struct page_count */
};

struct workers_tally {
	u64 samples;
	u64 lost;
	/* Only after workers_stop(). */
	u64 dropped;   /* those of the lost that the hardware dropped */
	u64 discarded; /* and those that the output was too slow for */
	u64 stackless;
	u64 snapshot_size; /* as in struct sample_sink */
	u64 lost_switches_ns;
};

/* Returns once they run. After a shortage they can only be freed. */
struct workers *workers_start(struct source *source, const struct source_request *request,
			      struct capture_writer *writer, struct write_queue *output);
/* A last drain and flush. */
void workers_stop(struct workers *workers);
void workers_free(struct workers *workers);

/* While they run: see priority_insist(). */
void workers_insist(struct workers *workers);

/* An eventfd that tells of a finished flush, and of a capture that is full or wraps. */
int workers_news_fd(const struct workers *workers);

/* Asks each to drain its rings and flush its stream. */
void workers_flush(struct workers *workers);
bool workers_are_flushing(const struct workers *workers);

/* The caller owns the result. */
struct harvest workers_harvest(struct workers *workers);
struct workers_tally workers_tally(const struct workers *workers);
/* Moves the samples that a slow disk has cost from @totals->stored to @totals->lost. */
void workers_correct(struct workers *workers, struct record_totals *totals);
