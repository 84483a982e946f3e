/* SPDX-License-Identifier: GPL-2.0-only */
/* Works out how much memory this process may lock for perf's rings, and how to get more. */
#pragma once

#include "base/types.h"

/* In bytes, as if this user had no other rings; UINT64_MAX without a limit. */
u64 locked_memory_limit(void);
/* What a ring with @size bytes of data is charged. */
u64 locked_ring_cost(u64 size);
/* The largest ring of which @count fit in the limit: a power of two, and at least a page. */
u64 locked_ring_size(u64 count);
/* The largest ring that takes about 1/@divisor of the limit if each of @cpus has one. */
u64 locked_ring_share(u32 cpus, u32 divisor);

/* Advice on how to lock @size bytes beyond the limit; with 0, on how to lock more. */
char *locked_memory_advice(u64 size);
/* Says that @count rings of @size did not fit. */
bool fail_locking(GError **error, u64 count, u64 size);
