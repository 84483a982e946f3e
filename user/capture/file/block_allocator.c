// SPDX-License-Identifier: GPL-2.0-only
#include "capture/file/block_allocator.h"

#define BLOCK_SIZE MIB
#define BLOCK_MIN_SIZE (2 * KIB)
#define INDEX_BLOCK_ENTRIES 1024
#define INDEX_LEVEL 1
#define INDEX_WINDOW_LOG 17
/* For the end record's block, twice, and the trailer. */
#define END_RESERVE 256
/* A wrapping file loses at most two epochs to chunks whose beginning is overwritten. */
#define EPOCHS_PER_LAP 12
/* Past 1/4 of the file, the pinned blocks and their copy would leave no room for samples. */
#define PINNED_SHARE 4
/* More than the metadata that can be on its way to the file. */
#define HOLDING_ROOM (4 * MIB)
#define TIGHT_SHARE 2

struct held_block {
	GBytes *bytes;
	u32 sample_count;
};

static void held_free(void *pointer)
{
	struct held_block *held = pointer;

	g_bytes_unref(held->bytes);
	g_free(held);
}

void block_allocator_init(struct block_allocator *allocator, struct capture_sink sink,
			  struct capture_limit limit)
{
	struct file_header header = {
		.version = FILE_VERSION,
		.size = sizeof(header),
		.flags = limit.wrap ? FILE_WRAPS : 0,
	};
	u64 no_index = 0;

	*allocator = (struct block_allocator){
		.limit = { limit.size ?: UINT64_MAX, limit.wrap },
		.offset = sizeof(header),
		.size = sizeof(header),
		.index_is_whole = !limit.wrap,
		.pinned = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref),
	};
	g_mutex_init(&allocator->lock);
	block_compressor_init(&allocator->index, BLOCK_INDEX, 0, INDEX_LEVEL, INDEX_WINDOW_LOG);
	buffer_append(&allocator->entries, &no_index, sizeof(no_index));
	memcpy(header.magic, FILE_MAGIC, sizeof(header.magic));
	sink.write(sink.context, 0, g_bytes_new(&header, sizeof(header)));
}

void block_allocator_deinit(struct block_allocator *allocator)
{
	g_mutex_clear(&allocator->lock);
	block_compressor_deinit(&allocator->index);
	buffer_deinit(&allocator->entries);
	g_ptr_array_unref(allocator->pinned);
	g_queue_clear_full(&allocator->held, held_free);
}

static u64 room_left(const struct block_allocator *allocator, enum block_priority priority)
{
	u64 for_metadata = CLAMP(allocator->limit.size / 16, 8 * KIB, MIB);
	const u64 reserves[] = {
		[PRIORITY_SAMPLES] = for_metadata + allocator->held_size,
		[PRIORITY_TIMELINE] = for_metadata / 2,
		[PRIORITY_METADATA] = END_RESERVE,
		[PRIORITY_END] = sizeof(struct file_trailer),
	};
	u64 left = allocator->limit.size - allocator->offset;

	return left - MIN(left, reserves[priority]);
}

static void append(struct block_allocator *allocator, struct capture_sink sink, GBytes *bytes)
{
	u64 offset = allocator->offset;

	allocator->offset += g_bytes_get_size(bytes);
	allocator->total_bytes += g_bytes_get_size(bytes);
	allocator->size = MAX(allocator->size, allocator->offset);
	sink.write(sink.context, offset, bytes);
}

static bool make_room(struct block_allocator *allocator, struct capture_sink sink, u64 size,
		      enum block_priority priority)
{
	u64 left = allocator->limit.size - allocator->offset;

	if (!allocator->limit.wrap)
		return size <= room_left(allocator, priority);
	if (size > allocator->limit.size / 2)
		return false;
	if (size > left) {
		/* Zero the rest: blocks of the lap before would otherwise outlive newer ones. */
		if (left)
			append(allocator, sink, g_bytes_new_take(g_malloc0(left), left));
		allocator->offset = sizeof(struct file_header);
	}
	return true;
}

/* Takes @bytes over and returns their index entry, whose offset is 0 if they did not fit. */
static struct block block_write(struct block_allocator *allocator, struct capture_sink sink,
				GBytes *bytes, enum block_priority priority)
{
	gsize size;
	g_autofree struct block_header *header = g_bytes_unref_to_data(bytes, &size);
	struct block block = {};

	if (!make_room(allocator, sink, size, priority))
		return block;
	header->header_checksum = block_header_checksum(header, allocator->offset);
	block = (struct block){ allocator->offset, *header };
	allocator->block_bytes += size;
	append(allocator, sink, g_bytes_new_take(g_steal_pointer(&header), size));
	return block;
}

/* Returns the offset of the new index block, or 0 if readers will have to rebuild the index. */
static u64 index_flush(struct block_allocator *allocator, struct capture_sink sink)
{
	GBytes *block;
	u64 offset;

	block_compressor_restart(&allocator->index);
	block_compressor_add(&allocator->index, allocator->entries.bytes,
			     buffer_size(&allocator->entries));
	block = block_compressor_finish(&allocator->index, 0, 0, 0);
	offset = block_write(allocator, sink, block, PRIORITY_METADATA).offset;
	allocator->index_is_whole = offset;
	buffer_clear(&allocator->entries);
	buffer_append(&allocator->entries, &offset, sizeof(offset));
	return offset;
}

/*
 * Samples can wrap around a small file before the next checkpoint is made. So the pinned blocks are
 * written again if, after a block of @size, there might be no room left to do so in time.
 */
static void pinned_rewrite(struct block_allocator *allocator, struct capture_sink sink, u64 size)
{
	u64 needed = 2 * (size + allocator->pinned_size);

	if (allocator->total_bytes - allocator->pinned_at + needed <= allocator->limit.size ||
	    allocator->pinned_size > allocator->limit.size / PINNED_SHARE)
		return;
	allocator->pinned_at = allocator->total_bytes;
	pointers_for_each(GBytes, bytes, allocator->pinned)
		block_write(allocator, sink, g_bytes_ref(bytes), PRIORITY_METADATA);
}

static void pinned_update(struct block_allocator *allocator, struct capture_sink sink,
			  GBytes *bytes)
{
	gsize size;
	const struct block_header *header = g_bytes_get_data(bytes, &size);

	pinned_rewrite(allocator, sink, size);
	if (block_has_columns(header))
		return;
	g_ptr_array_add(allocator->pinned, g_bytes_ref(bytes));
	allocator->pinned_size += size;
}

void block_allocator_begin_checkpoint(struct block_allocator *allocator)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&allocator->lock);

	allocator->obsolete_count = allocator->pinned->len;
	allocator->checkpoint_at = allocator->total_bytes;
}

void block_allocator_end_checkpoint(struct block_allocator *allocator)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&allocator->lock);

	for (guint i = 0; i < allocator->obsolete_count; i++)
		allocator->pinned_size -= g_bytes_get_size(allocator->pinned->pdata[i]);
	if (allocator->obsolete_count)
		g_ptr_array_remove_range(allocator->pinned, 0, allocator->obsolete_count);
	allocator->pinned_at = MAX(allocator->pinned_at, allocator->checkpoint_at);
}

static bool block_put(struct block_allocator *allocator, struct capture_sink sink, GBytes *bytes,
		      enum block_priority priority)
{
	struct block block;

	if (allocator->limit.wrap)
		pinned_update(allocator, sink, bytes);
	block = block_write(allocator, sink, bytes, priority);
	if (!block.offset) {
		allocator->full = !allocator->limit.wrap;
		return false;
	}
	if (allocator->index_is_whole) {
		buffer_append(&allocator->entries, &block, sizeof(block));
		if (buffer_size(&allocator->entries) > INDEX_BLOCK_ENTRIES * sizeof(block))
			index_flush(allocator, sink);
	}
	return true;
}

bool block_allocator_put(struct block_allocator *allocator, struct capture_sink sink, GBytes *bytes,
			 enum block_priority priority)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&allocator->lock);

	return block_put(allocator, sink, bytes, priority);
}

static u64 last_ns_of(GBytes *bytes)
{
	return ((const struct block_header *)g_bytes_get_data(bytes, NULL))->last_ns;
}

bool block_allocator_put_samples(struct block_allocator *allocator, struct capture_sink sink,
				 GBytes *bytes, u32 sample_count)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&allocator->lock);
	u64 size = g_bytes_get_size(bytes), room = room_left(allocator, PRIORITY_SAMPLES);
	u64 last_ns = last_ns_of(bytes);

	if (!allocator->limit.wrap && size <= room && room - size < HOLDING_ROOM) {
		g_queue_push_tail(&allocator->held,
				  g_memdup2(&(struct held_block){ bytes, sample_count },
					    sizeof(struct held_block)));
		allocator->held_size += size;
	} else if (!block_put(allocator, sink, bytes, PRIORITY_SAMPLES)) {
		return false;
	}
	allocator->last_sample_ns = MAX(allocator->last_sample_ns, last_ns);
	return true;
}

void block_allocator_release(struct block_allocator *allocator, struct capture_sink sink,
			     u64 covered_ns)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&allocator->lock);
	bool is_last = covered_ns == UINT64_MAX;
	guint count = is_last ? allocator->held.length : allocator->older_held_count;

	for (; count; count--) {
		struct held_block *held = g_queue_peek_head(&allocator->held);

		if (last_ns_of(held->bytes) > covered_ns)
			break;
		allocator->held_size -= g_bytes_get_size(held->bytes);
		/* A block needs those before it, so after one that is dropped all are. */
		allocator->is_cut = allocator->is_cut ||
				    !block_put(allocator, sink, g_steal_pointer(&held->bytes),
					       is_last ? PRIORITY_METADATA : PRIORITY_TIMELINE);
		allocator->dropped_samples += allocator->is_cut ? held->sample_count : 0;
		held_free(g_queue_pop_head(&allocator->held));
	}
	allocator->older_held_count = allocator->held.length;
}

void block_allocator_cut(struct block_allocator *allocator)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&allocator->lock);

	allocator->is_cut = true;
}

bool block_allocator_is_tight(struct block_allocator *allocator, u64 more)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&allocator->lock);

	return !allocator->limit.wrap &&
	       allocator->held_size + more > room_left(allocator, PRIORITY_SAMPLES) / TIGHT_SHARE;
}

void block_allocator_close(struct block_allocator *allocator, struct capture_sink sink)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&allocator->lock);
	struct file_trailer trailer = {};

	if (allocator->limit.wrap)
		return;
	if (allocator->index_is_whole)
		trailer.index_offset = index_flush(allocator, sink);
	memcpy(trailer.magic, TRAILER_MAGIC, sizeof(trailer.magic));
	append(allocator, sink, g_bytes_new(&trailer, sizeof(trailer)));
}

/* Halves the room: a block ends only after the sample that fills it, and may not compress. */
size_t block_allocator_block_size(struct block_allocator *allocator)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&allocator->lock);
	u64 size = allocator->limit.wrap ? allocator->limit.size / EPOCHS_PER_LAP / 2 :
					   room_left(allocator, PRIORITY_SAMPLES) / 2;

	return CLAMP(size, BLOCK_MIN_SIZE, BLOCK_SIZE);
}

u64 block_allocator_epoch(const struct block_allocator *allocator)
{
	return allocator->limit.wrap ?
		       allocator->block_bytes / (allocator->limit.size / EPOCHS_PER_LAP) :
		       0;
}
