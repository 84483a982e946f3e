/* SPDX-License-Identifier: GPL-2.0-only */
/* Builds the data of a page: JSON, and beside it the long lists of numbers. */
#pragma once

#include "base/buffer.h"
#include "output/json/json.h"

/* web/types.d.ts has the keys. */
struct payload {
	json_t *root;
	struct buffer numbers;
};

void payload_init(struct payload *payload);
void payload_deinit(struct payload *payload);

typedef struct payload Payload;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Payload, payload_deinit)

/* Makes @count numbers the member @key of @object. Each is @value, an expression of the index i. */
#define PAYLOAD_COLUMN(payload, object, key, count, value)         \
	do {                                                       \
		payload_column_begin(payload, object, key, count); \
		for (u32 i = 0; i < (count); i++)                  \
			buffer_varint(&(payload)->numbers, value); \
	} while (0)

void payload_column_begin(struct payload *payload, json_t *object, const char *key, u32 count);

/* Sets a name from a profiled program, with invisible characters spelled out. @name may be NULL. */
void json_set_name(json_t *object, const char *key, const char *name);

/* The JSON, a zero byte and the numbers: compressed, in Base64. */
char *payload_encode(const struct payload *payload);
