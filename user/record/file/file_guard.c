// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/error.h"
#include "base/file.h"
#include "base/real_path.h"
#include "record/file/file_guard.h"

/* Uses statx(), as fstat() would make NFS write out all that is pending. */
static bool has_links(int fd)
{
	struct statx status;

	return statx(fd, "", AT_EMPTY_PATH, STATX_NLINK, &status) ? errno != ESTALE :
								    status.stx_nlink > 0;
}

void file_guard_init(struct file_guard *guard, int fd, const char *name, bool wraps)
{
	*guard = (struct file_guard){
		.fd = fd,
		.name = name,
		.had_links = has_links(fd),
		.first_path = real_path_of(fd),
		.start_size = wraps ? sizeof(struct file_header) : sizeof(guard->start),
	};
}

void file_guard_deinit(struct file_guard *guard)
{
	g_clear_pointer(&guard->first_path, g_free);
	g_clear_pointer(&guard->moved_path, g_free);
}

/* NFS renames a file that is removed while open to .nfsXXXX. */
static bool is_set_aside_by_nfs(const char *path)
{
	return g_str_has_prefix(strrchr(path, '/') ?: "", "/.nfs");
}

static bool is_removed(struct file_guard *guard)
{
	g_autofree char *path = real_path_of(guard->fd);

	g_free(guard->moved_path);
	guard->moved_path = g_strcmp0(path, guard->first_path) ? g_steal_pointer(&path) : NULL;
	if (guard->had_links && !has_links(guard->fd))
		return true;
	if (!guard->moved_path || !g_str_has_suffix(guard->moved_path, " (deleted)"))
		return guard->moved_path && is_set_aside_by_nfs(guard->moved_path);
	/* The file has lost this name, and lives on under a link that the kernel does not tell. */
	g_clear_pointer(&guard->moved_path, g_free);
	return !guard->had_links;
}

/* Compares the file's start with what was seen before. An emptied file gets zeros there. */
static bool start_is_intact(struct file_guard *guard)
{
	u8 start[sizeof(guard->start)];
	ssize_t size = pread(guard->fd, start, guard->start_size, 0);

	if (size < 0)
		return true;
	if ((size_t)size < guard->seen_size || memcmp(start, guard->start, guard->seen_size) != 0)
		return false;
	guard->seen_size = (size_t)size;
	memcpy(guard->start, start, guard->seen_size);
	return !memcmp(start, FILE_MAGIC, MIN(guard->seen_size, strlen(FILE_MAGIC)));
}

static bool fail_overwritten(const char *name, GError **error)
{
	return fail(error,
		    "another program wrote to '%s' during the recording, so the capture is damaged",
		    name);
}

bool file_guard_check(struct file_guard *guard, GError **error)
{
	if (is_removed(guard))
		return fail(error, "'%s' was removed during the recording, so the capture is lost",
			    guard->name);
	return start_is_intact(guard) || fail_overwritten(guard->name, error);
}

bool file_guard_check_size(const struct file_guard *guard, u64 size, GError **error)
{
	struct stat status;

	return fstat(guard->fd, &status) || (u64)status.st_size == size ||
	       fail_overwritten(guard->name, error);
}
