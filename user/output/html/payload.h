/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "base/buffer.h"
#include "output/json/json.h"

/* The data of a page: JSON, whose long lists of numbers lie beside it. web/types.d.ts has the keys.
 */
struct payload {
	json_t *root;
	struct buffer numbers;
};

void payload_init(struct payload *payload);
void payload_deinit(struct payload *payload);

typedef struct payload Payload;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Payload, payload_deinit)

/* Makes the next @count numbers that are put a member of @object. */
void payload_column(struct payload *payload, json_t *object, const char *key, u32 count);

static inline void payload_put(struct payload *payload, u64 number)
{
	buffer_varint(&payload->numbers, number);
}

/* A name from a profiled program, with invisible characters spelled out. */
json_t *name_json(const char *name);

/* The JSON, a zero byte and the numbers: compressed, in Base64. */
char *payload_encode(const struct payload *payload);
