// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <tar.h>
#include <time.h>

#include "base/file.h"
#include "resolve/locate/tar.h"

#define OCTAL_SIZE_LIMIT (8 * GIB)
#define BINARY_NUMBER 0x80 /* starts a big-endian number, for sizes past that limit */

struct tar_header {
	char name[100];
	char mode[8];
	char uid[8];
	char gid[8];
	char size[12];
	char mtime[12];
	char checksum[8];
	char type;
	char link_name[100];
	char magic[6];
	char version[2];
	char owner_and_device[80];
	char prefix[155];
	char padding[12];
};

G_STATIC_ASSERT(sizeof(struct tar_header) == TAR_BLOCK_SIZE);

static u64 padding_size(u64 size)
{
	return (0 - size) % TAR_BLOCK_SIZE;
}

static u64 number_parse(const char *field, size_t size)
{
	g_autofree char *text = NULL;
	u64 number;

	if ((u8)field[0] == BINARY_NUMBER) {
		memcpy(&number, field + size - sizeof(number), sizeof(number));
		return __builtin_bswap64(number);
	}
	text = g_strndup(field, size);
	return g_ascii_strtoull(text, NULL, 8);
}

static u32 header_checksum(struct tar_header header)
{
	u32 sum = 0;

	memset(header.checksum, ' ', sizeof(header.checksum));
	for (size_t i = 0; i < sizeof(header); i++)
		sum += ((const u8 *)&header)[i];
	return sum;
}

bool tar_next(int fd, struct tar_member *member)
{
	u64 offset = member->offset + member->size + padding_size(member->size);
	struct tar_header header;

	if (!file_read_at(fd, &header, sizeof(header), offset) ||
	    memcmp(header.magic, TMAGIC, strlen(TMAGIC)) != 0 ||
	    number_parse(header.checksum, sizeof(header.checksum)) != header_checksum(header))
		return false;
	snprintf(member->name, sizeof(member->name), "%.155s%s%.100s", header.prefix,
		 header.prefix[0] ? "/" : "", header.name);
	member->offset = offset + sizeof(header);
	member->size = number_parse(header.size, sizeof(header.size));
	return member->size < INT64_MAX - member->offset;
}

static bool zeros_write(int fd, size_t size)
{
	static const u8 zeros[2 * TAR_BLOCK_SIZE];

	return fd_write_whole(fd, zeros, size);
}

static struct tar_header header_make(const char *name, u64 size)
{
	struct tar_header header = { .mode = "0000600",
				     .uid = "0000000",
				     .gid = "0000000",
				     .type = REGTYPE,
				     .magic = TMAGIC,
				     .version = { '0', '0' } };
	const char *slash = strrchr(name, '/');
	u64 big_endian_size = __builtin_bswap64(size);

	g_strlcpy(header.name, slash ? slash + 1 : name, sizeof(header.name));
	if (slash)
		memcpy(header.prefix, name, MIN((size_t)(slash - name), sizeof(header.prefix)));
	if (size < OCTAL_SIZE_LIMIT) {
		g_snprintf(header.size, sizeof(header.size), "%011" PRIo64, size);
	} else {
		header.size[0] = (char)BINARY_NUMBER;
		memcpy(header.size + sizeof(header.size) - sizeof(size), &big_endian_size,
		       sizeof(size));
	}
	g_snprintf(header.mtime, sizeof(header.mtime), "%011" PRIo64, (u64)time(NULL));
	g_snprintf(header.checksum, sizeof(header.checksum), "%07o", header_checksum(header));
	return header;
}

bool tar_append(int fd, const char *name, GBytes *contents)
{
	size_t size = g_bytes_get_size(contents);
	struct tar_header header = header_make(name, size);

	return fd_write_whole(fd, &header, sizeof(header)) &&
	       fd_write_whole(fd, g_bytes_get_data(contents, NULL), size) &&
	       zeros_write(fd, padding_size(size));
}

bool tar_finish(int fd)
{
	return zeros_write(fd, 2 * TAR_BLOCK_SIZE);
}
