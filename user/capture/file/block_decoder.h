/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "capture/file/read_plan.h"
#include "capture/sample.h"

/* Decodes blocks of samples or stints. It needs no timeline, so it can run ahead of the reader. */
struct block_decoder;

enum item_kind {
	ITEM_SAMPLE, /* in a block of stints, with the fields of its RECORD_SCHED_INTERVAL unless
		      * those fail
		      */
	ITEM_RECORD,
	ITEM_END,    /* of a block */
	ITEM_DAMAGE, /* the same, before its time */
};

struct item {
	enum item_kind kind;
	union {
		u64 type;	  /* of a record */
		u64 lost_samples; /* to damage */
	};
	struct cursor fields;
	struct sample sample;
};

/* Both must stay as they are for as long as the feed lives. */
struct block_decoder *block_decoder_new(struct container *container, const GArray *steps);
void block_decoder_free(struct block_decoder *decoder);

/* False after the end of the last step. What @item points to is valid until the next call. */
bool block_decoder_next(struct block_decoder *decoder, struct item *item);
