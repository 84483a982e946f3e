// SPDX-License-Identifier: GPL-2.0-only
#define ZSTD_STATIC_LINKING_ONLY
#include "capture/file/block_compressor.h"

/* ZSTD_ps_enable, which has another name before zstd 1.5.1. */
#define LITERALS_ALWAYS_CODED 1
#define ZSTD_EMPTY_BLOCK_SIZE 3

void deflater_init(struct deflater *deflater, enum block_kind kind, u16 stream, int level,
		   int window_log)
{
	*deflater = (struct deflater){
		.zstd = ZSTD_createCCtx(),
		.header = { .marker = BLOCK_MARKER, .kind = kind, .stream = stream },
	};
	g_assert(deflater->zstd);
	ZSTD_CCtx_setParameter(deflater->zstd, ZSTD_c_compressionLevel, level);
	ZSTD_CCtx_setParameter(deflater->zstd, ZSTD_c_windowLog, window_log);
}

void deflater_deinit(struct deflater *deflater)
{
	ZSTD_freeCCtx(deflater->zstd);
	buffer_deinit(&deflater->out);
}

void deflater_restart(struct deflater *deflater)
{
	ZSTD_CCtx_reset(deflater->zstd, ZSTD_reset_session_only);
	deflater->header.chunk = deflater->header.number;
}

void deflater_set_stride(struct deflater *deflater, int stride)
{
	ZSTD_CCtx_setParameter(deflater->zstd, ZSTD_c_targetLength, stride);
	/* A stride would otherwise turn entropy coding off. */
	ZSTD_CCtx_setParameter(deflater->zstd, ZSTD_c_literalCompressionMode,
			       LITERALS_ALWAYS_CODED);
}

static void compress(struct deflater *deflater, ZSTD_inBuffer in, ZSTD_EndDirective directive)
{
	struct buffer *buffer = &deflater->out;
	size_t pending = 0;

	if (!buffer_size(buffer))
		buffer_append(buffer, &deflater->header, sizeof(deflater->header));
	do {
		ZSTD_outBuffer out;

		buffer_reserve(buffer, MAX(pending, 4 * KIB));
		out = (ZSTD_outBuffer){ buffer->at, (size_t)(buffer->end - buffer->at) };
		pending = ZSTD_compressStream2(deflater->zstd, &out, &in, directive);
		/* Compression fails only when memory runs out, which is fatal throughout. */
		g_assert(!ZSTD_isError(pending));
		buffer->at += out.pos;
	} while (in.pos < in.size || (directive == ZSTD_e_flush && pending));
}

void deflater_add(struct deflater *deflater, const void *bytes, size_t size)
{
	if (deflater->plain_start)
		buffer_append(&deflater->out, bytes, size);
	else
		compress(deflater, (ZSTD_inBuffer){ bytes, size }, ZSTD_e_continue);
	deflater->header.raw_size += (u32)size;
}

void deflater_divide(struct deflater *deflater)
{
	compress(deflater, (ZSTD_inBuffer){}, ZSTD_e_flush);
}

void deflater_bypass(struct deflater *deflater)
{
	if (deflater->plain_start)
		return;
	deflater_divide(deflater);
	deflater->plain_start = buffer_size(&deflater->out);
}

/* Zeros are empty blocks to zstd, so they can end the block's part of the frame. */
static void padding_add(struct deflater *deflater, u32 plain_size)
{
	struct block_header *header = &deflater->header;
	size_t size = 0;
	u8 *plain;

	while (header->raw_size > block_most_raw_size(header) ||
	       deflater->snapshot_size > block_most_snapshot_size(header)) {
		header->size += ZSTD_EMPTY_BLOCK_SIZE;
		size += ZSTD_EMPTY_BLOCK_SIZE;
	}
	if (!size)
		return;
	buffer_reserve(&deflater->out, size);
	plain = deflater->out.bytes + deflater->plain_start;
	memmove(plain + size, plain, plain_size + sizeof(plain_size));
	memset(plain, 0, size);
	deflater->out.at += size;
}

GBytes *deflater_finish(struct deflater *deflater, u64 first_ns, u64 last_ns, u32 sample_count)
{
	struct block_header *header = &deflater->header;
	u32 plain_size;

	deflater_bypass(deflater);
	plain_size = (u32)(buffer_size(&deflater->out) - deflater->plain_start);
	buffer_append(&deflater->out, &plain_size, sizeof(plain_size));
	header->first_ns = first_ns;
	header->last_ns = last_ns;
	header->sample_count = sample_count;
	header->size = (u32)(buffer_size(&deflater->out) - sizeof(*header));
	padding_add(deflater, plain_size);
	deflater->plain_start = deflater->snapshot_size = 0;
	header->checksum = XXH3_64bits(deflater->out.bytes + sizeof(*header), header->size);
	memcpy(deflater->out.bytes, header, sizeof(*header));
	header->number++;
	header->raw_size = 0;
	return buffer_steal(&deflater->out);
}
