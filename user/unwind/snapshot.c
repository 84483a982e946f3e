// SPDX-License-Identifier: GPL-2.0-only
#include "unwind/snapshot.h"

static bool seek(struct snapshot *snapshot, u64 addr)
{
	u32 low = 0, high = snapshot->extent_count;

	while (low < high) {
		u32 middle = low + (high - low) / 2;
		const struct stack_extent *extent = &snapshot->extents[middle];

		if (addr < extent->addr) {
			high = middle;
		} else if (addr - extent->addr >= extent->size) {
			low = middle + 1;
		} else {
			snapshot->current = *extent;
			return true;
		}
	}
	return false;
}

bool snapshot_seek_and_read(struct snapshot *snapshot, u64 addr, size_t size, u64 *value)
{
	const struct stack_extent *current = &snapshot->current;
	u64 bytes = 0;

	/* A number may lie across two extents that touch. */
	for (size_t done = 0, part; done < size; done += part) {
		u64 at = addr + done;

		if (!seek(snapshot, at)) {
			snapshot->missed_addr = at;
			return false;
		}
		part = MIN(size - done, current->size - (at - current->addr));
		memcpy((u8 *)&bytes + done, current->bytes + (at - current->addr), part);
	}
	*value = bytes;
	return true;
}
