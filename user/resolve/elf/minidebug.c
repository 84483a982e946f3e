// SPDX-License-Identifier: GPL-2.0-only
#include <lzma.h>

#include "base/buffer.h"
#include "base/error.h"
#include "resolve/elf/minidebug.h"

#define MINIDEBUG_MAX_SIZE (512 * MIB)
/* xz -9 needs 65 MiB. */
#define DECODER_MAX_SIZE (80 * MIB)

static GBytes *xz_unpack(struct cursor packed, u64 most_size)
{
	lzma_stream stream = { .next_in = packed.at, .avail_in = cursor_left(&packed) };
	lzma_ret status = lzma_stream_decoder(&stream, DECODER_MAX_SIZE, 0);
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
