/* SPDX-License-Identifier: GPL-2.0-only */
/* Decodes blocks into samples and records. */
#pragma once

#include "capture/file/read_plan.h"
#include "capture/types/record.h"

struct block_decoder {
	struct container *container;
	GHashTable *streams; /* what is remembered of each stream's chunk, by its number */
	const struct block_header *header;
	struct stream_state *stream; /* of that block; NULL if it is damaged */
};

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

void block_decoder_init(struct block_decoder *decoder, struct container *container);
void block_decoder_deinit(struct block_decoder *decoder);

/* The blocks of a chunk must come in their order. */
void block_decoder_load(struct block_decoder *decoder, const struct planned_block *planned);
/* Until the block's end or damage. What @decoded points to is valid until the next call. */
void block_decoder_next(struct block_decoder *decoder, struct decoded *decoded);
/* Frees what is remembered of the chunk of @planned. */
void block_decoder_forget(struct block_decoder *decoder, const struct planned_block *planned);
