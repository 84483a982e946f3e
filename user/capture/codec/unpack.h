/* SPDX-License-Identifier: GPL-2.0-only */
/* Turns the columns of a chunk back into samples. */
#pragma once

#include "capture/codec/stack_codec.h"

struct unpacker {
	u16 version; /* of the format */
	struct cursor columns[COLUMN_COUNT];
	struct table predictors;
	struct predictor *predictor;
	GArray *ips; /* of u64, by number */
	u64 new_ip[2];
	struct stack_unpacker stacks;
};

void unpacker_init(struct unpacker *unpacker, u16 version);
void unpacker_deinit(struct unpacker *unpacker);
void unpacker_restart(struct unpacker *unpacker);
/* Before each block: the most that its stacks may hold. */
void unpacker_limit(struct unpacker *unpacker, struct stack_load most);
/* Takes the fields of a stored RECORD_SAMPLE, which must outlive its samples. */
void unpacker_load(struct unpacker *unpacker, struct cursor fields);

static inline size_t unpacker_left(const struct unpacker *unpacker)
{
	return cursor_left(&unpacker->columns[COLUMN_HEAD]);
}

/* False if the columns are malformed. @sample's stack is valid until the next call. */
bool unpacker_next(struct unpacker *unpacker, struct sample *sample);
