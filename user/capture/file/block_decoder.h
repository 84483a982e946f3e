/* SPDX-License-Identifier: GPL-2.0-only */
/* Decodes the planned blocks into samples and records: where that pays, on a thread of its own. */
#pragma once

#include "capture/file/read_plan.h"
#include "capture/types/record.h"

/* Decoding needs no timeline, so its thread can run a few megabytes ahead of the reader. */
struct block_decoder;

enum decoded_kind {
	DECODED_SAMPLE,
	DECODED_RECORD,
	DECODED_END,	/* of a block */
	DECODED_DAMAGE, /* a block ends early */
};

struct decoded {
	enum decoded_kind kind;
	union {
		u64 type;	  /* of a record */
		u64 lost_samples; /* to damage */
	};
	struct cursor fields; /* of a record; or with a sample, those of its interval */
	struct sample sample;
};

/* Both arguments must stay as they are for as long as the decoder lives. */
struct block_decoder *block_decoder_new(struct container *container, const GArray *blocks);
void block_decoder_free(struct block_decoder *decoder);

/* Do not call it after the last block's end. The result is valid until the next call. */
struct decoded *block_decoder_next(struct block_decoder *decoder);
