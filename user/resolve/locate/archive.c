// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <string.h>

#include "base/error.h"
#include "base/file.h"
#include "resolve/elf/elf_file.h"
#include "resolve/locate/archive.h"
#include "resolve/locate/tar.h"

#define CAPTURE_MEMBER "capture.blip"

/* The descriptor of @path if it is an archive, with @member at its capture; otherwise -1. */
static int archive_open(const char *path, struct tar_member *member)
{
	struct stat status;
	auto_close int fd = file_open_regular(path, &status);

	*member = (struct tar_member){};
	if (fd < 0 || !tar_next(fd, member) || strcmp(member->name, CAPTURE_MEMBER) != 0)
		return -1;
	member->size = MIN(member->size, (u64)status.st_size - member->offset);
	return g_steal_fd(&fd);
}

bool is_archive(const char *path)
{
	struct tar_member member;
	auto_close int fd = archive_open(path, &member);

	return fd >= 0;
}

struct capture_reader *archive_open_capture(const char *path, GError **error)
{
	struct tar_member member;
	auto_close int fd = archive_open(path, &member);

	if (fd < 0)
		return capture_open(path, error);
	return capture_open_fd(fd, member.offset, member.size, path, error);
}

static GBytes *member_bytes(GBytes *whole, const struct tar_member *member)
{
	if (!whole || member->offset + member->size > g_bytes_get_size(whole))
		return NULL;
	return g_bytes_new_from_bytes(whole, member->offset, member->size);
}

bool archive_read_files(const char *path, GHashTable *files)
{
	struct tar_member member;
	auto_close int fd = archive_open(path, &member);
	g_autoptr(GBytes) whole = fd < 0 ? NULL : file_map(path);

	if (!whole)
		return fd < 0;
	while (tar_next(fd, &member)) {
		GBytes *contents = member_bytes(whole, &member);

		if (!contents)
			return false;
		g_hash_table_insert(files, g_strdup(member.name), contents);
	}
	return member.offset + member.size + 2 * TAR_BLOCK_SIZE <= g_bytes_get_size(whole);
}

static GBytes *capture_bytes(const char *path)
{
	struct tar_member member;
	auto_close int fd = archive_open(path, &member);
	g_autoptr(GBytes) whole = file_map(path);

	return fd < 0 ? g_steal_pointer(&whole) : member_bytes(whole, &member);
}

static GBytes *imported_bytes(const struct imported_capture *imported)
{
	g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(imported->fd, FALSE, NULL);
	g_autoptr(GBytes) whole = file ? g_mapped_file_get_bytes(file) : NULL;

	return whole ? g_bytes_new_from_bytes(whole, imported->offset, imported->size) : NULL;
}

bool archive_write(int fd, const char *capture_path, const struct imported_capture *imported,
		   GHashTable *files, GError **error)
{
	g_autoptr(GList) names = g_list_sort(g_hash_table_get_keys(files), (GCompareFunc)strcmp);
	g_autoptr(GBytes) capture =
		imported ? imported_bytes(imported) : capture_bytes(capture_path);
	bool is_written;

	if (!capture)
		return fail_errno(error, errno, "cannot read %s", capture_path);
	is_written = tar_append(fd, CAPTURE_MEMBER, capture);
	for (GList *name = names; name && is_written; name = name->next)
		is_written = tar_append(fd, name->data, g_hash_table_lookup(files, name->data));
	return (is_written && tar_finish(fd)) ||
	       fail_errno(error, errno, "cannot write the archive");
}
