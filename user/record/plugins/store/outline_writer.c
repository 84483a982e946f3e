// SPDX-License-Identifier: GPL-2.0-only
/* Streams the pieces of a plan through zstd, with the plan's section headers among them. */
#include <errno.h>
#include <string.h>

#include <zstd.h>

#include "base/file.h"
#include "record/plugins/store/outline_writer.h"

#define STEP_SIZE (128 * KIB)
/* A recording waits for this at its end. */
#define COMPRESSION_LEVEL 1

struct packer {
	ZSTD_CCtx *zstd;
	int fd;
	u8 in[STEP_SIZE];
	u8 out[STEP_SIZE];
};

static bool bytes_pack(struct packer *packer, const void *bytes, size_t size,
		       ZSTD_EndDirective directive)
{
	ZSTD_inBuffer in = { bytes, size };
	size_t pending;

	do {
		ZSTD_outBuffer out = { packer->out, sizeof(packer->out) };

		pending = ZSTD_compressStream2(packer->zstd, &out, &in, directive);
		/* Compression fails only when memory runs out, which is fatal throughout. */
		g_assert(!ZSTD_isError(pending));
		if (!fd_write_whole(packer->fd, packer->out, out.pos))
			return false;
	} while (in.pos < in.size || (directive == ZSTD_e_end && pending));
	return true;
}

static void step_read(const struct outline_plan *plan, int fd, u8 *bytes, u64 offset, u64 size)
{
	const struct outline_piece *table = &plan->table_place;
	u64 start = MAX(offset, table->offset);
	u64 end = MIN(offset + size, table->offset + table->size);

	if (!file_read_at(fd, bytes, size, offset))
		memset(bytes, 0, size);
	if (start < end)
		memcpy(bytes + (start - offset), plan->table + (start - table->offset),
		       end - start);
}

static bool pieces_pack(struct packer *packer, const struct outline_plan *plan, int from)
{
	array_for_each(const struct outline_piece, piece, plan->pieces) {
		for (u64 done = 0; done < piece->size; done += STEP_SIZE) {
			u64 size = MIN(piece->size - done, STEP_SIZE);

			step_read(plan, from, packer->in, piece->offset + done, size);
			if (!bytes_pack(packer, packer->in, size, ZSTD_e_continue))
				return false;
		}
	}
	return true;
}

bool outline_write(const struct outline_plan *plan, int from, int to)
{
	g_autofree struct packer *packer = g_new(struct packer, 1);
	bool is_written;

	packer->zstd = ZSTD_createCCtx();
	packer->fd = to;
	ZSTD_CCtx_setParameter(packer->zstd, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
	ZSTD_CCtx_setParameter(packer->zstd, ZSTD_c_checksumFlag, 1);
	is_written =
		fd_write_whole(to, &plan->header, sizeof(plan->header)) &&
		bytes_pack(packer, plan->pieces->data,
			   plan->pieces->len * sizeof(struct outline_piece), ZSTD_e_continue) &&
		pieces_pack(packer, plan, from) && bytes_pack(packer, NULL, 0, ZSTD_e_end);
	ZSTD_freeCCtx(packer->zstd);
	return is_written;
}
