// SPDX-License-Identifier: GPL-2.0-only
/* Gives blocks their offsets in the file, within its limit, and indexes them. */
#include "capture/file/block_allocator.h"

#define BLOCK_SIZE MIB
#define BLOCK_MIN_SIZE (2 * KIB)
#define INDEX_BLOCK_ENTRIES 1024
/* For the end record's block, twice, and the trailer. */
#define END_RESERVE 256
/* A wrapping file loses at most two of these parts to chunks whose beginning is overwritten. */
#define EPOCHS_PER_LAP 12
/* Past one part in so many of the file, a checkpoint and its copy would leave no room for samples.
 */
#define ANCHOR_SHARE 4

void placer_init(struct placer *placer, struct capture_sink sink, struct capture_limit limit)
{
	struct file_header header = {
		.version = FILE_VERSION,
		.size = sizeof(header),
		.flags = limit.wrap ? FILE_WRAPS : 0,
	};
	u64 no_index = 0;

	*placer = (struct placer){
		.limit = { limit.size ?: UINT64_MAX, limit.wrap },
		.offset = sizeof(header),
		.size = sizeof(header),
		.index_is_whole = !limit.wrap,
		.anchor = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref),
	};
	g_mutex_init(&placer->lock);
	deflater_init(&placer->index, BLOCK_INDEX, 0, 1, 17);
	buffer_append(&placer->entries, &no_index, sizeof(no_index));
	memcpy(header.magic, FILE_MAGIC, sizeof(header.magic));
	sink.write(sink.context, 0, g_bytes_new(&header, sizeof(header)));
}

void placer_deinit(struct placer *placer)
{
	g_mutex_clear(&placer->lock);
	deflater_deinit(&placer->index);
	buffer_deinit(&placer->entries);
	g_ptr_array_unref(placer->anchor);
}

static u64 room_left(const struct placer *placer, enum claim claim)
{
	const u64 reserves[] = {
		[CLAIM_SAMPLES] = CLAMP(placer->limit.size / 16, 8 * KIB, MIB),
		[CLAIM_METADATA] = END_RESERVE,
		[CLAIM_END] = sizeof(struct file_trailer),
	};
	u64 left = placer->limit.size - placer->offset;

	return left - MIN(left, reserves[claim]);
}

static void append(struct placer *placer, struct capture_sink sink, GBytes *bytes)
{
	u64 offset = placer->offset;

	placer->offset += g_bytes_get_size(bytes);
	placer->passed += g_bytes_get_size(bytes);
	placer->size = MAX(placer->size, placer->offset);
	sink.write(sink.context, offset, bytes);
}

static bool make_room(struct placer *placer, struct capture_sink sink, u64 size, enum claim claim)
{
	u64 left = placer->limit.size - placer->offset;

	if (!placer->limit.wrap)
		return size <= room_left(placer, claim);
	if (size > placer->limit.size / 2)
		return false;
	if (size > left) {
		/* Blocks from the lap before would otherwise outlive newer ones. */
		if (left)
			append(placer, sink, g_bytes_new_take(g_malloc0(left), left));
		placer->offset = sizeof(struct file_header);
	}
	return true;
}

/* Takes @bytes over and returns their index entry, whose offset is 0 if they did not fit. */
static struct block place(struct placer *placer, struct capture_sink sink, GBytes *bytes,
			  enum claim claim)
{
	gsize size;
	g_autofree struct block_header *header = g_bytes_unref_to_data(bytes, &size);
	struct block block = {};

	if (!make_room(placer, sink, size, claim))
		return block;
	header->header_checksum = block_header_checksum(header, placer->offset);
	block = (struct block){ placer->offset, *header };
	placer->placed += size;
	append(placer, sink, g_bytes_new_take(g_steal_pointer(&header), size));
	return block;
}

/* Returns the offset of the new index block, or 0 if readers will have to rebuild the index. */
static u64 index_flush(struct placer *placer, struct capture_sink sink)
{
	u64 offset;

	deflater_restart(&placer->index);
	deflater_add(&placer->index, placer->entries.bytes, buffer_size(&placer->entries));
	offset = place(placer, sink, deflater_finish(&placer->index, 0, 0, 0), CLAIM_METADATA)
			 .offset;
	placer->index_is_whole = offset;
	buffer_clear(&placer->entries);
	buffer_append(&placer->entries, &offset, sizeof(offset));
	return offset;
}

/*
 * Samples can go round a small file before the next checkpoint is made. So the last one is written
 * again if, after a block of @size, that might no longer be done in time.
 */
static void anchor_renew(struct placer *placer, struct capture_sink sink, u64 size)
{
	u64 needed = 2 * (size + placer->anchor_size);

	if (placer->passed - placer->anchor_at + needed <= placer->limit.size ||
	    placer->anchor_size > placer->limit.size / ANCHOR_SHARE)
		return;
	placer->anchor_at = placer->passed;
	pointers_for_each(GBytes, bytes, placer->anchor)
		place(placer, sink, g_bytes_ref(bytes), CLAIM_METADATA);
}

static void anchor_tend(struct placer *placer, struct capture_sink sink, GBytes *bytes)
{
	gsize size;
	const struct block_header *header = g_bytes_get_data(bytes, &size);

	anchor_renew(placer, sink, size);
	if (block_has_columns(header))
		return;
	g_ptr_array_add(placer->anchor, g_bytes_ref(bytes));
	placer->anchor_size += size;
}

struct placer_mark placer_mark(struct placer *placer)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&placer->lock);

	return (struct placer_mark){ placer->anchor->len, placer->passed };
}

void placer_release(struct placer *placer, struct placer_mark mark)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&placer->lock);

	for (guint i = 0; i < mark.anchor_length; i++)
		placer->anchor_size -= g_bytes_get_size(placer->anchor->pdata[i]);
	if (mark.anchor_length)
		g_ptr_array_remove_range(placer->anchor, 0, mark.anchor_length);
	placer->anchor_at = MAX(placer->anchor_at, mark.passed);
}

bool placer_put(struct placer *placer, struct capture_sink sink, GBytes *bytes, enum claim claim)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&placer->lock);
	struct block block;

	if (placer->limit.wrap)
		anchor_tend(placer, sink, bytes);
	block = place(placer, sink, bytes, claim);
	if (!block.offset) {
		placer->full = !placer->limit.wrap;
		return false;
	}
	if (block_has_columns(&block.header))
		placer->last_sample_ns = MAX(placer->last_sample_ns, block.header.last_ns);
	if (placer->index_is_whole) {
		buffer_append(&placer->entries, &block, sizeof(block));
		if (buffer_size(&placer->entries) > INDEX_BLOCK_ENTRIES * sizeof(block))
			index_flush(placer, sink);
	}
	return true;
}

void placer_close(struct placer *placer, struct capture_sink sink)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&placer->lock);
	struct file_trailer trailer = {};

	if (placer->limit.wrap)
		return;
	if (placer->index_is_whole)
		trailer.index_offset = index_flush(placer, sink);
	memcpy(trailer.magic, TRAILER_MAGIC, sizeof(trailer.magic));
	append(placer, sink, g_bytes_new(&trailer, sizeof(trailer)));
}

/* A block ends after the sample that fills it, and may not compress at all. */
size_t placer_block_size(struct placer *placer)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&placer->lock);
	u64 size = placer->limit.wrap ? placer->limit.size / EPOCHS_PER_LAP / 2 :
					room_left(placer, CLAIM_SAMPLES) / 2;

	return CLAMP(size, BLOCK_MIN_SIZE, BLOCK_SIZE);
}

u64 placer_epoch(const struct placer *placer)
{
	return placer->limit.wrap ? placer->placed / (placer->limit.size / EPOCHS_PER_LAP) : 0;
}
