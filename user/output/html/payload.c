// SPDX-License-Identifier: GPL-2.0-only
#include <zlib.h>

#include "output/html/payload.h"

/* Higher levels take several times as long for a few percent. */
#define COMPRESSION_LEVEL 4

void payload_init(struct payload *payload)
{
	*payload = (struct payload){ .root = json_object() };
}

void payload_deinit(struct payload *payload)
{
	json_decref(payload->root);
	buffer_deinit(&payload->numbers);
}

void payload_column_begin(struct payload *payload, json_t *object, const char *key, u32 count)
{
	json_t *column = json_set_object(object, key);

	json_set_count(column, "at", buffer_size(&payload->numbers));
	json_set_count(column, "count", count);
}

void json_set_name(json_t *object, const char *key, const char *name)
{
	json_object_set_new(object, key, name ? json_name(name) : json_null());
}

char *payload_encode(const struct payload *payload)
{
	struct buffer plain = {};
	g_autofree u8 *packed = NULL;
	uLongf size;

	json_append(&plain, payload->root, JSON_COMPACT);
	buffer_append(&plain, "", 1);
	buffer_append(&plain, payload->numbers.bytes, buffer_size(&payload->numbers));
	size = compressBound(buffer_size(&plain));
	packed = g_malloc(size);
	if (compress2(packed, &size, plain.bytes, buffer_size(&plain), COMPRESSION_LEVEL) != Z_OK)
		g_error("out of memory");
	buffer_deinit(&plain);
	return g_base64_encode(packed, size);
}
