// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <fcntl.h>

#include "base/error.h"
#include "base/file.h"
#include "base/shortage.h"
#include "capture/file/container.h"

#define SEARCH_SIZE (64 * KIB)
#define DECOMPRESS_STEP (4 * MIB)

static bool container_read(struct container *container, void *bytes, u64 size, u64 offset)
{
	if (offset > container->size || size > container->size - offset)
		return false;
	return file_read_at(container->fd, bytes, size, container->base + offset);
}

void block_decompressor_deinit(struct block_decompressor *decompressor)
{
	ZSTD_freeDCtx(decompressor->zstd);
	buffer_deinit(&decompressor->stored);
	buffer_deinit(&decompressor->raw);
}

static void block_decompressor_restart(struct block_decompressor *decompressor)
{
	if (!decompressor->zstd) {
		decompressor->zstd = ZSTD_createDCtx();
		g_assert(decompressor->zstd);
		ZSTD_DCtx_setParameter(decompressor->zstd, ZSTD_d_windowLogMax,
				       BLOCK_MAX_WINDOW_LOG);
	}
	ZSTD_DCtx_reset(decompressor->zstd, ZSTD_reset_session_only);
}

/* Memory grows with what comes out, never with what the header claims. */
static bool frame_decompress(struct block_decompressor *decompressor, size_t size, size_t raw_size)
{
	ZSTD_inBuffer in = { decompressor->stored.bytes, size };
	struct buffer *raw = &decompressor->raw;
	ZSTD_outBuffer out;

	buffer_clear(raw);
	/* Do not call zstd without input: after several such calls it fails the caller as stuck. */
	if (!size)
		return !raw_size;
	do {
		size_t room = MIN(raw_size - buffer_size(raw), DECOMPRESS_STEP) + 1;

		buffer_reserve(raw, room);
		out = (ZSTD_outBuffer){ raw->at, room };
		if (ZSTD_isError(ZSTD_decompressStream(decompressor->zstd, &out, &in)))
			return false;
		raw->at += out.pos;
	} while (buffer_size(raw) <= raw_size && (in.pos < in.size || out.pos == out.size));
	return buffer_size(raw) == raw_size;
}

/* A payload is a stretch of the zstd frame, then plain bytes, then the count of the plain bytes. */
static bool payload_decompress(struct block_decompressor *decompressor,
			       const struct block_header *header)
{
	size_t size = header->size;
	u32 plain_size;

	if (size < sizeof(plain_size))
		return false;
	size -= sizeof(plain_size);
	memcpy(&plain_size, decompressor->stored.bytes + size, sizeof(plain_size));
	if (plain_size > MIN(size, header->raw_size) ||
	    !frame_decompress(decompressor, size - plain_size, header->raw_size - plain_size))
		return false;
	buffer_append(&decompressor->raw, decompressor->stored.bytes + size - plain_size,
		      plain_size);
	return true;
}

static bool block_is_within_limits(const struct block_header *header)
{
	return header->raw_size <= MIN(block_max_raw_size(header), BLOCK_MAX_SIZE) &&
	       header->stream < BLOCK_MAX_STREAMS;
}

static bool payload_read(struct container *container, const struct block *block,
			 struct buffer *payload)
{
	const struct block_header *header = &block->header;

	if (header->size > container->size)
		return false;
	buffer_reserve(payload, header->size);
	return container_read(container, payload->bytes, header->size,
			      block->offset + sizeof(*header)) &&
	       XXH3_64bits(payload->bytes, header->size) == header->checksum;
}

bool block_read(struct container *container, struct block_decompressor *decompressor,
		const struct block *block, struct cursor *records)
{
	const struct block_header *header = &block->header;

	if (!block_starts_chunk(header) &&
	    !(decompressor->in_chunk && header->number == decompressor->next))
		return false;
	if (!block_is_within_limits(header) ||
	    !payload_read(container, block, &decompressor->stored))
		return false;

	if (block_starts_chunk(header))
		block_decompressor_restart(decompressor);
	decompressor->in_chunk = payload_decompress(decompressor, header);
	decompressor->next = header->number + 1;
	*records =
		cursor_over(decompressor->raw.bytes, decompressor->in_chunk ? header->raw_size : 0);
	return decompressor->in_chunk;
}

static bool block_at(struct container *container, u64 offset, struct block *block)
{
	block->offset = offset;
	return container_read(container, &block->header, sizeof(block->header), offset) &&
	       block->header.marker == BLOCK_MARKER &&
	       block->header.header_checksum == block_header_checksum(&block->header, offset) &&
	       block_end(block) <= container->size;
}

/* Finds the first block at or after @offset. */
static bool block_search(struct container *container, u64 offset, struct block *block)
{
	static const u32 marker = BLOCK_MARKER;
	g_autofree u8 *bytes = g_malloc(SEARCH_SIZE);

	while (offset + sizeof(block->header) <= container->size) {
		size_t size = MIN(SEARCH_SIZE, container->size - offset);
		const u8 *at = bytes;

		if (!container_read(container, bytes, size, offset))
			return false;
		for (; (at = memmem(at, (size_t)(bytes + size - at), &marker, sizeof(marker)));
		     at++)
			if (block_at(container, offset + (u64)(at - bytes), block))
				return true;
		offset += size - (sizeof(marker) - 1);
	}
	return false;
}

/*
 * In a wrapping file, the newest block is the last of the adjoining blocks that follow the header.
 * Drops it if it was not written to its end, so that older bytes fill the rest.
 */
static void torn_block_drop(struct container *container)
{
	__attribute__((cleanup(buffer_deinit))) struct buffer payload = {};
	const struct block *blocks = (const void *)container->blocks->data;
	u64 end = container->header.size;
	guint count = 0;

	while (count < container->blocks->len && blocks[count].offset == end)
		end = block_end(&blocks[count++]);
	if (count && !payload_read(container, &blocks[count - 1], &payload))
		g_array_remove_index(container->blocks, count - 1);
}

static void index_rebuild(struct container *container)
{
	u64 offset = container->header.size;
	struct block block;

	g_array_set_size(container->blocks, 0);
	while (block_at(container, offset, &block) || block_search(container, offset, &block)) {
		g_array_append_val(container->blocks, block);
		offset = block_end(&block);
	}
	if (container->header.flags & FILE_WRAPS)
		torn_block_drop(container);
}

/* Follows the chain of index blocks back from the one at @offset. */
static bool index_read(struct container *container, u64 offset)
{
	__attribute__((
		cleanup(block_decompressor_deinit))) struct block_decompressor decompressor = {};

	do {
		struct cursor entries;
		struct block block;

		if (!block_at(container, offset, &block) || block.header.kind != BLOCK_INDEX ||
		    !block_read(container, &decompressor, &block, &entries))
			return false;
		offset = cursor_u64(&entries);
		g_array_append_vals(container->blocks, entries.at,
				    (guint)(cursor_left(&entries) / sizeof(block)));
		if (offset >= block.offset ||
		    container->blocks->len > container->size / sizeof(block.header))
			return false;
	} while (offset);
	return true;
}

/* A forged index could name the same bytes many times, and so multiply the work. */
static bool index_fits(const struct container *container)
{
	u64 size = 0;

	array_for_each(const struct block, block, container->blocks)
		size += sizeof(block->header) + block->header.size;
	return size <= container->size;
}

static bool blocks_check(const struct container *container, const char *name, GError **error)
{
	array_for_each(const struct block, block, container->blocks)
		if (!block_is_within_limits(&block->header))
			return fail(
				error,
				"%s is past the limits of a capture: a block of stream %u claims %u bytes in %u; blip writes no such file, so get the original",
				name, block->header.stream, block->header.raw_size,
				block->header.size);
	return true;
}

static int block_compare(const void *a_data, const void *b_data)
{
	const struct block *a = a_data, *b = b_data;

	return COMPARE(a->header.kind, b->header.kind)		   ?:
		       COMPARE(a->header.stream, b->header.stream) ?:
		       COMPARE(a->header.number, b->header.number) ?:
								     COMPARE(a->offset, b->offset);
}

static bool header_check(struct container *container, const char *name, GError **error)
{
	struct file_header *header = &container->header;
	size_t size = MIN(container->size, sizeof(*header));

	if (!size)
		return fail(error, "%s is empty, not a capture; make one with 'blip record'", name);
	if (!container_read(container, header, size, 0))
		return fail_errno(error, errno, "cannot read %s", name);
	if (memcmp(header->magic, FILE_MAGIC, MIN(size, sizeof(header->magic))) != 0)
		return fail(error, "%s is not a blip capture; make one with 'blip record'", name);
	if (size < sizeof(*header))
		return fail(error, "%s is cut off inside its header; copy or record it again",
			    name);
	if (header->version < FILE_OLDEST_VERSION || header->version > FILE_VERSION ||
	    header->flags & ~FILE_WRAPS)
		return fail(
			error,
			"%s has capture format %u with flags %#x, and this blip reads formats %u to %u; "
			"use a newer blip",
			name, header->version, header->flags, FILE_OLDEST_VERSION, FILE_VERSION);
	return true;
}

bool container_init(struct container *container, int fd, u64 base, u64 size, const char *name,
		    GError **error)
{
	struct file_trailer trailer;

	*container = (struct container){
		.fd = fd_checked(fcntl(fd, F_DUPFD_CLOEXEC, 0)),
		.base = base,
		.size = size,
		.blocks = g_array_new(FALSE, FALSE, sizeof(struct block)),
	};
	if (container->fd < 0)
		return fail_errno(error, errno, "cannot open %s", name);
	if (!header_check(container, name, error))
		return false;
	container->has_trailer =
		container_read(container, &trailer, sizeof(trailer), size - sizeof(trailer)) &&
		!memcmp(trailer.magic, TRAILER_MAGIC, sizeof(trailer.magic));
	if (!container->has_trailer || !index_read(container, trailer.index_offset) ||
	    !index_fits(container))
		index_rebuild(container);
	g_array_sort(container->blocks, block_compare);
	return blocks_check(container, name, error);
}

bool container_is_intact(struct container *container)
{
	__attribute__((cleanup(buffer_deinit))) struct buffer payload = {};
	const struct block_header *before = NULL;

	array_for_each(const struct block, block, container->blocks) {
		const struct block_header *header = &block->header;

		if (before && before->kind == header->kind && before->stream == header->stream &&
		    header->number - before->number > 1)
			return false;
		if (!payload_read(container, block, &payload))
			return false;
		before = header;
	}
	return true;
}

void container_deinit(struct container *container)
{
	fd_close(&container->fd);
	g_array_unref(container->blocks);
}
