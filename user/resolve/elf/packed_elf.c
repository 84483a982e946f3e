// SPDX-License-Identifier: GPL-2.0-only
#include <lzma.h>
#include <zstd.h>

#include "base/buffer.h"
#include "base/error.h"
#include "capture/outline.h"
#include "resolve/elf/packed_elf.h"

#define SMALL_PAGE_SIZE (4 * KIB)
#define WINDOW_LOG 23
#define MINIDEBUG_MAX_SIZE (512 * MIB)
#define XZ_DECODER_SIZE (80 * MIB) /* xz -9 needs 65 MiB */

struct unpacker {
	ZSTD_DCtx *zstd;
	ZSTD_inBuffer in;
	bool has_ended; /* with the right checksum */
};

/* Whether exactly @size bytes came. */
static bool bytes_unpack(struct unpacker *unpacker, void *bytes, size_t size)
{
	ZSTD_outBuffer out = { bytes, size };

	while (out.pos < size && !unpacker->has_ended) {
		size_t before = out.pos + unpacker->in.pos;
		size_t result = ZSTD_decompressStream(unpacker->zstd, &out, &unpacker->in);

		if (ZSTD_isError(result) || out.pos + unpacker->in.pos == before)
			return false;
		unpacker->has_ended = !result;
	}
	return out.pos == size;
}

/* The memory that the pieces take, or UINT64_MAX unless they ascend within the file. */
static u64 pieces_measure(const struct outline_header *header, const struct outline_piece *pieces)
{
	u64 end = 0, pages = 0, next_page = 0;

	for (const struct outline_piece *piece = pieces; piece < pieces + header->piece_count;
	     piece++) {
		u64 first_page = MAX(piece->offset / SMALL_PAGE_SIZE, next_page);

		if (piece->offset < end || piece->offset > header->file_size || !piece->size ||
		    piece->size > header->file_size - piece->offset)
			return UINT64_MAX;
		end = piece->offset + piece->size;
		next_page = (end + SMALL_PAGE_SIZE - 1) / SMALL_PAGE_SIZE;
		pages += next_page - first_page;
	}
	return pages * SMALL_PAGE_SIZE;
}

static struct elf_file *pieces_unpack(struct unpacker *unpacker,
				      const struct outline_header *header, const char *origin)
{
	g_autofree struct outline_piece *pieces = g_new(struct outline_piece, header->piece_count);
	g_autoptr(GBytes) image = NULL;
	struct elf_file *file;
	u8 *bytes, surplus;
	u64 size;

	if (!bytes_unpack(unpacker, pieces, header->piece_count * sizeof(*pieces)))
		return NULL;
	size = pieces_measure(header, pieces);
	if (size <= ELF_FREE_EXPANSION + ELF_MAX_RATIO * (u64)unpacker->in.size)
		image = zeros_map(header->file_size);
	if (!image)
		return NULL;
	bytes = (u8 *)g_bytes_get_data(image, NULL);
	for (u32 i = 0; i < header->piece_count; i++)
		if (!bytes_unpack(unpacker, bytes + pieces[i].offset, pieces[i].size))
			return NULL;
	if (bytes_unpack(unpacker, &surplus, 1) || !unpacker->has_ended)
		return NULL;
	file = elf_file_new_sparse(g_steal_pointer(&image), size, origin);
	if (!file)
		return NULL;
	file->has_lost_dwarf = header->flags & OUTLINE_HAD_DWARF;
	for (u32 i = 0; i < header->piece_count; i++)
		ranges_add(&file->pieces, pieces[i].offset, pieces[i].offset + pieces[i].size, 0);
	ranges_sort(&file->pieces);
	return file;
}

struct elf_file *outline_open(GBytes *packed, const char *origin)
{
	g_autoptr(GBytes) owned = packed;
	struct outline_header header;
	struct unpacker unpacker;
	struct elf_file *file;
	const u8 *bytes;
	size_t size;

	if (!owned || g_bytes_get_size(owned) < sizeof(header))
		return NULL;
	bytes = g_bytes_get_data(owned, &size);
	memcpy(&header, bytes, sizeof(header));
	if (memcmp(header.magic, OUTLINE_MAGIC, sizeof(header.magic)) != 0 || !header.piece_count ||
	    header.piece_count > OUTLINE_MAX_PIECES || header.file_size > OUTLINE_MAX_FILE_SIZE)
		return NULL;
	unpacker = (struct unpacker){ ZSTD_createDCtx(), { bytes, size, sizeof(header) } };
	ZSTD_DCtx_setParameter(unpacker.zstd, ZSTD_d_windowLogMax, WINDOW_LOG);
	file = pieces_unpack(&unpacker, &header, origin);
	ZSTD_freeDCtx(unpacker.zstd);
	return file;
}

static GBytes *xz_unpack(struct cursor packed, u64 most_size)
{
	lzma_stream stream = { .next_in = packed.at, .avail_in = cursor_left(&packed) };
	lzma_ret status = lzma_stream_decoder(&stream, XZ_DECODER_SIZE, 0);
	struct buffer out = {};

	while (status == LZMA_OK && buffer_size(&out) < most_size) {
		buffer_reserve(&out, 64 * KIB);
		stream.next_out = out.at;
		stream.avail_out = 64 * KIB;
		status = lzma_code(&stream, LZMA_FINISH);
		out.at = stream.next_out;
	}
	lzma_end(&stream);
	if (status == LZMA_STREAM_END)
		return buffer_steal(&out);
	buffer_deinit(&out);
	return NULL;
}

struct elf_file *minidebug_open(const struct elf_file *file, GError **error)
{
	GBytes *bytes = xz_unpack(elf_file_section(file, ".gnu_debugdata"),
				  MIN(elf_file_most_unpacked(file), MINIDEBUG_MAX_SIZE));
	struct elf_file *inner = elf_file_new(bytes, file->origin);

	if (!inner)
		fail(error, "its .gnu_debugdata section is damaged, or grows more than %d-fold",
		     ELF_MAX_RATIO);
	return inner;
}
