// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>

#include <zlib.h>

#include "base/text.h"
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

void payload_column(struct payload *payload, json_t *object, const char *key, u32 count)
{
	json_t *column = json_set_object(object, key);

	json_set_count(column, "at", buffer_size(&payload->numbers));
	json_set_count(column, "count", count);
}

json_t *name_json(const char *name)
{
	g_autofree char *printable = name ? text_printable(name) : NULL;

	return json_text(printable);
}

static int text_append(const char *text, size_t size, void *buffer)
{
	buffer_append(buffer, text, size);
	return 0;
}

char *payload_encode(const struct payload *payload)
{
	struct buffer plain = {};
	g_autofree u8 *packed = NULL;
	uLongf size;

	json_dump_callback(payload->root, text_append, &plain, JSON_COMPACT);
	buffer_append(&plain, "", 1);
	buffer_append(&plain, payload->numbers.bytes, buffer_size(&payload->numbers));
	size = compressBound(buffer_size(&plain));
	packed = g_malloc(size);
	if (compress2(packed, &size, plain.bytes, buffer_size(&plain), COMPRESSION_LEVEL) != Z_OK)
		g_error("out of memory");
	buffer_deinit(&plain);
	return g_base64_encode(packed, size);
}
