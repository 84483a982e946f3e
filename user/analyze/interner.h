/* SPDX-License-Identifier: GPL-2.0-only */
/* Numbers distinct strings of bytes from 0, in the order in which they are first met. */
#pragma once

#include "analyze/arrays.h"

/* A zeroed interner is empty and ready for use. */
struct interner {
	struct table ids;
	GArray *keys;
	GStringChunk *storage;
};

void interner_deinit(struct interner *interner);

typedef struct interner Interner;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Interner, interner_deinit)

/* A structure that serves as @key must have no padding. */
u32 interner_add(struct interner *interner, const void *key, size_t size);
u32 interner_add_text(struct interner *interner, const char *text);
/* The text lives as long as the interner. */
const char *interner_text(const struct interner *interner, u32 id);

static inline u32 interner_count(const struct interner *interner)
{
	return (u32)interner->ids.count;
}
