// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>
#include <xxhash.h>

#include "analyze/interner.h"

struct key {
	const char *bytes;
	size_t size;
};

void interner_deinit(struct interner *interner)
{
	table_deinit(&interner->ids);
	g_clear_pointer(&interner->keys, g_array_unref);
	g_clear_pointer(&interner->storage, g_string_chunk_free);
}

u32 interner_add(struct interner *interner, const void *key, size_t size)
{
	u64 hash = XXH3_64bits(key, size);
	struct key copy = { .size = size };

	for (u64 found; (found = table_get(&interner->ids, hash)); hash++) {
		const struct key *known = &g_array_index(interner->keys, struct key, found - 1);

		if (known->size == size && !memcmp(known->bytes, key, size))
			return (u32)(found - 1);
	}
	if (!interner->keys) {
		interner->keys = g_array_new(FALSE, FALSE, sizeof(struct key));
		interner->storage = g_string_chunk_new(16 * KIB);
	}
	copy.bytes = g_string_chunk_insert_len(interner->storage, key, (gssize)size);
	g_array_append_val(interner->keys, copy);
	table_put(&interner->ids, hash, interner->keys->len);
	return interner->keys->len - 1;
}

u32 interner_add_text(struct interner *interner, const char *text)
{
	return interner_add(interner, text, strlen(text));
}

const char *interner_text(const struct interner *interner, u32 id)
{
	return g_array_index(interner->keys, struct key, id).bytes;
}
