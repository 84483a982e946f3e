// SPDX-License-Identifier: GPL-2.0-only
#include "unwind/snapshot.h"

#include <stdlib.h>

static int extent_compare(const void *key, const void *element)
{
	const struct stack_extent *extent = element;
	u64 addr = *(const u64 *)key;

	return addr < extent->addr ? -1 : addr - extent->addr >= extent->size;
}

bool snapshot_seek_and_read(struct snapshot *snapshot, u64 addr, size_t size, u64 *value)
{
	u64 bytes = 0;

	/* A number may lie across two extents that touch. */
	for (size_t done = 0, count; done < size; done += count) {
		u64 at = addr + done;
		const struct stack_extent *extent =
			!snapshot->extent_count ?
				NULL :
				bsearch(&at, snapshot->extents, snapshot->extent_count,
					sizeof(*extent), extent_compare);

		if (!extent) {
			snapshot->missed_addr = at;
			return false;
		}
		snapshot->current = *extent;
		count = MIN(size - done, extent->size - (at - extent->addr));
		memcpy((u8 *)&bytes + done, extent->bytes + (at - extent->addr), count);
	}
	*value = bytes;
	return true;
}
