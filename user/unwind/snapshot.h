/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads numbers from a sample's copy of the stack. */
#pragma once

#include <string.h>

#include "capture/types/sample.h"

struct snapshot {
	const struct stack_extent *extents;
	u32 extent_count;
	struct stack_extent current; /* the one that was read last */
	u64 missed_addr;	     /* of the last read that failed */
};

static inline struct snapshot snapshot_of(const struct sample_stack *stack)
{
	return (struct snapshot){ .extents = stack->extents, .extent_count = stack->extent_count };
}

/* The slow path of snapshot_read(). */
bool snapshot_seek_and_read(struct snapshot *snapshot, u64 addr, size_t size, u64 *value);

/* A little-endian number of 1 to 8 bytes. */
static inline bool snapshot_read(struct snapshot *snapshot, u64 addr, size_t size, u64 *value)
{
	u64 offset = addr - snapshot->current.addr;

	if (G_UNLIKELY(size != sizeof(*value) || offset >= snapshot->current.size ||
		       snapshot->current.size - offset < size))
		return snapshot_seek_and_read(snapshot, addr, size, value);
	memcpy(value, snapshot->current.bytes + offset, sizeof(*value));
	return true;
}
