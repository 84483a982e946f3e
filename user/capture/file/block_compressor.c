// SPDX-License-Identifier: GPL-2.0-only
#define ZSTD_STATIC_LINKING_ONLY
#include "capture/file/block_compressor.h"

/* ZSTD_ps_enable, which has another name before zstd 1.5.1. */
#define LITERALS_ALWAYS_CODED 1
#define ZSTD_EMPTY_BLOCK_SIZE 3

void block_compressor_init(struct block_compressor *compressor, enum block_kind kind, u16 stream,
			   int level, int window_log)
{
	*compressor = (struct block_compressor){
		.zstd = ZSTD_createCCtx(),
		.header = { .marker = BLOCK_MARKER, .kind = kind, .stream = stream },
	};
	g_assert(compressor->zstd);
	ZSTD_CCtx_setParameter(compressor->zstd, ZSTD_c_compressionLevel, level);
	ZSTD_CCtx_setParameter(compressor->zstd, ZSTD_c_windowLog, window_log);
	/* A stride would otherwise turn entropy coding off. */
	ZSTD_CCtx_setParameter(compressor->zstd, ZSTD_c_literalCompressionMode,
			       LITERALS_ALWAYS_CODED);
}

void block_compressor_deinit(struct block_compressor *compressor)
{
	ZSTD_freeCCtx(compressor->zstd);
	buffer_deinit(&compressor->out);
}

void block_compressor_restart(struct block_compressor *compressor)
{
	ZSTD_CCtx_reset(compressor->zstd, ZSTD_reset_session_only);
	compressor->header.chunk = compressor->header.number;
}

void block_compressor_set_stride(struct block_compressor *compressor, int stride)
{
	ZSTD_CCtx_setParameter(compressor->zstd, ZSTD_c_targetLength, stride);
}

static void compress(struct block_compressor *compressor, ZSTD_inBuffer in,
		     ZSTD_EndDirective directive)
{
	struct buffer *buffer = &compressor->out;
	size_t pending = 0;

	if (!buffer_size(buffer))
		buffer_append(buffer, &compressor->header, sizeof(compressor->header));
	do {
		ZSTD_outBuffer out;

		buffer_reserve(buffer, MAX(pending, 4 * KIB));
		out = (ZSTD_outBuffer){ buffer->at, (size_t)(buffer->end - buffer->at) };
		pending = ZSTD_compressStream2(compressor->zstd, &out, &in, directive);
		/* Compression fails only when memory runs out, which is fatal throughout. */
		g_assert(!ZSTD_isError(pending));
		buffer->at += out.pos;
	} while (in.pos < in.size || (directive == ZSTD_e_flush && pending));
}

void block_compressor_add(struct block_compressor *compressor, const void *bytes, size_t size)
{
	if (compressor->plain_start)
		buffer_append(&compressor->out, bytes, size);
	else
		compress(compressor, (ZSTD_inBuffer){ bytes, size }, ZSTD_e_continue);
	compressor->header.raw_size += (u32)size;
}

void block_compressor_divide(struct block_compressor *compressor)
{
	compress(compressor, (ZSTD_inBuffer){}, ZSTD_e_flush);
}

void block_compressor_bypass(struct block_compressor *compressor)
{
	if (compressor->plain_start)
		return;
	block_compressor_divide(compressor);
	compressor->plain_start = buffer_size(&compressor->out);
}

/* Pads a block that has packed better than the limits allow. zstd reads zeros as empty blocks. */
static void padding_add(struct block_compressor *compressor, u32 plain_size)
{
	struct block_header *header = &compressor->header;
	size_t size = 0;
	u8 *plain;

	while (header->raw_size > block_max_raw_size(header) ||
	       compressor->snapshot_size > block_max_snapshot_size(header) ||
	       compressor->frame_count > block_max_frame_count(header)) {
		header->size += ZSTD_EMPTY_BLOCK_SIZE;
		size += ZSTD_EMPTY_BLOCK_SIZE;
	}
	if (!size)
		return;
	buffer_reserve(&compressor->out, size);
	plain = compressor->out.bytes + compressor->plain_start;
	memmove(plain + size, plain, plain_size + sizeof(plain_size));
	memset(plain, 0, size);
	compressor->out.at += size;
}

GBytes *block_compressor_finish(struct block_compressor *compressor, u64 first_ns, u64 last_ns,
				u32 sample_count)
{
	struct block_header *header = &compressor->header;
	u32 plain_size;

	block_compressor_bypass(compressor);
	plain_size = (u32)(buffer_size(&compressor->out) - compressor->plain_start);
	buffer_append(&compressor->out, &plain_size, sizeof(plain_size));
	header->first_ns = first_ns;
	header->last_ns = last_ns;
	header->sample_count = sample_count;
	header->size = (u32)(buffer_size(&compressor->out) - sizeof(*header));
	padding_add(compressor, plain_size);
	compressor->plain_start = 0;
	header->checksum = XXH3_64bits(compressor->out.bytes + sizeof(*header), header->size);
	memcpy(compressor->out.bytes, header, sizeof(*header));
	header->number++;
	header->raw_size = 0;
	return buffer_steal(&compressor->out);
}
