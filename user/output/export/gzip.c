// SPDX-License-Identifier: GPL-2.0-only
#define ZLIB_CONST
#include <zlib.h>

#include "base/types.h"
#include "output/export/gzip.h"

#define GZIP_FRAMING 16
#define MEMORY_LEVEL 8

struct gzip {
	z_stream stream;
	FILE *out;
};

static void gzip_deflate(struct gzip *gzip, int flush)
{
	u8 bytes[16 * KIB];

	do {
		gzip->stream.next_out = bytes;
		gzip->stream.avail_out = sizeof(bytes);
		deflate(&gzip->stream, flush);
		fwrite(bytes, 1, sizeof(bytes) - gzip->stream.avail_out, gzip->out);
	} while (!gzip->stream.avail_out);
}

static ssize_t gzip_write(void *cookie, const char *bytes, size_t size)
{
	struct gzip *gzip = cookie;

	gzip->stream.next_in = (const u8 *)bytes;
	gzip->stream.avail_in = (uInt)size;
	gzip_deflate(gzip, Z_NO_FLUSH);
	return (ssize_t)size;
}

static int gzip_close(void *cookie)
{
	struct gzip *gzip = cookie;

	gzip_deflate(gzip, Z_FINISH);
	deflateEnd(&gzip->stream);
	g_free(gzip);
	return 0;
}

FILE *gzip_open(FILE *out)
{
	struct gzip *gzip = g_new0(struct gzip, 1);

	gzip->out = out;
	deflateInit2(&gzip->stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + GZIP_FRAMING,
		     MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
	return fopencookie(gzip, "w",
			   (cookie_io_functions_t){ .write = gzip_write, .close = gzip_close });
}
