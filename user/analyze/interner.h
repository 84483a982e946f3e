/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "base/table.h"

/* Numbers distinct strings of bytes from 0, in the order in which they are met. */
struct interner {
	struct table ids;
	GArray *keys;
	GStringChunk *storage;
};

void interner_init(struct interner *interner);
void interner_deinit(struct interner *interner);

/* A structure that serves as @key must have no padding. */
u32 interner_add(struct interner *interner, const void *key, size_t size);
u32 interner_add_text(struct interner *interner, const char *text);
/* Lives as long as the interner. */
const char *interner_text(const struct interner *interner, u32 id);
