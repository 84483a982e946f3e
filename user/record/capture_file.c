// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/statvfs.h>

#include "base/error.h"
#include "base/file.h"
#include "record/capture_file.h"

#define MAX_RESERVE (64 * MIB)

static bool fail_create(const char *path, int errnum, GError **error)
{
	return fail(error, "cannot write the capture '%s': %s; choose another place with -o", path,
		    g_strerror(errnum));
}

static bool is_trusted(const struct stat *status, const struct account *owner)
{
	return !status->st_uid || status->st_uid == geteuid() || status->st_uid == owner->uid;
}

/* A link or a pipe that someone else has planted is moved aside like a file, never opened. */
static bool entry_examine(struct capture_file *file, const struct account *owner,
			  struct stat *status)
{
	struct stat linked;
	char *real_path;

	if (lstat(file->path, status))
		return false;
	if (!S_ISLNK(status->st_mode) || !is_trusted(status, owner) || stat(file->path, &linked))
		return true;
	*status = linked;
	real_path = S_ISREG(linked.st_mode) ? realpath(file->path, NULL) : NULL;
	if (real_path) {
		g_free(file->path);
		file->path = real_path;
	}
	return true;
}

static bool stream_open(struct capture_file *file, GError **error)
{
	if (file->limit.wrap)
		return fail_usage(error, "--keep-last needs a regular file, and '%s' is none",
				  file->path);
	file->fd = open(file->path, O_WRONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	if (file->fd < 0 && errno == ENXIO)
		return fail(error, "nothing reads from '%s'; start its reader first", file->path);
	if (file->fd < 0 || fcntl(file->fd, F_SETFL, 0))
		return fail_create(file->path, errno, error);
	if (isatty(file->fd))
		return fail(error, "'%s' is a terminal; name a file with -o", file->path);
	return true;
}

static bool old_file_set_aside(struct capture_file *file, GError **error)
{
	g_autofree char *old_path = g_strconcat(file->path, ".old", NULL);
	g_autofree char *aside_path = g_strconcat(old_path, ".XXXXXX", NULL);
	auto_close int fd = -1;
	struct stat status;

	if (!lstat(old_path, &status) && S_ISDIR(status.st_mode))
		return fail(error,
			    "cannot keep '%s' as '%s', which is a directory; move one of them",
			    file->path, old_path);
	fd = mkostemp(aside_path, O_CLOEXEC);
	if (fd < 0)
		return fail_create(file->path, errno, error);
	if (rename(file->path, aside_path)) {
		fail_create(file->path, errno, error);
		unlink(aside_path);
		return false;
	}
	file->aside_path = g_steal_pointer(&aside_path);
	return true;
}

static bool file_create(struct capture_file *file, const struct account *owner, GError **error)
{
	file->fd = open(file->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (file->fd < 0)
		return fail_create(file->path, errno, error);
	file->is_file = true;
	/* Some file systems have no owners; the capture is as good there. */
	if (owner->uid != geteuid() && fchown(file->fd, owner->uid, owner->gid) && errno != EPERM &&
	    errno != EINVAL)
		return fail_create(file->path, errno, error);
	return true;
}

/* UINT64_MAX where the file system does not say. */
static u64 space_available(int fd)
{
	struct statvfs status;

	if (fstatvfs(fd, &status) || !status.f_blocks)
		return UINT64_MAX;
	return (u64)status.f_bavail * status.f_frsize;
}

static bool limit_fit_to_disk(struct capture_file *file, GError **error)
{
	struct capture_limit *limit = &file->limit;
	u64 available = space_available(file->fd);
	g_autofree char *text = g_format_size_full(available, G_FORMAT_SIZE_IEC_UNITS);
	u64 room;

	if (available == UINT64_MAX)
		return true;
	file->reserve = MIN(available / 8, MAX_RESERVE);
	room = available - file->reserve;
	if (room < (limit->wrap ? limit->size : CAPTURE_MIN_LIMIT))
		return fail(error, "the disk of '%s' has only %s free; %s", file->path, text,
			    limit->wrap ? "lower --keep-last, or choose another place with -o" :
					  "make room, or choose another place with -o");
	if (!limit->size || room < limit->size) {
		limit->size = room;
		file->limit_reason = END_DISK_SPACE;
	}
	return true;
}

bool capture_file_open(struct capture_file *file, const struct record_settings *settings,
		       const struct account *owner, GError **error)
{
	struct stat status;

	*file = (struct capture_file){
		.path = g_strdup(settings->output),
		.fd = -1,
		.limit = { settings->keep_last ?: settings->data_limit, settings->keep_last },
		.limit_reason = END_DATA_LIMIT,
	};
	if (entry_examine(file, owner, &status)) {
		if (S_ISDIR(status.st_mode))
			return fail_create(file->path, EISDIR, error);
		if (S_ISBLK(status.st_mode) || S_ISSOCK(status.st_mode))
			return fail(error, "'%s' is a disk or a socket; name a file with -o",
				    file->path);
		if (S_ISCHR(status.st_mode) ||
		    (S_ISFIFO(status.st_mode) && is_trusted(&status, owner)))
			return stream_open(file, error);
		if (!old_file_set_aside(file, error))
			return false;
	}
	return file_create(file, owner, error) && limit_fit_to_disk(file, error);
}

bool capture_file_commit(struct capture_file *file, GError **error)
{
	g_autofree char *old_path = g_strconcat(file->path, ".old", NULL);

	file->is_committed = true;
	if (file->aside_path && rename(file->aside_path, old_path))
		return fail_errno(error, errno, "the earlier capture stays as '%s', not '%s'",
				  file->aside_path, old_path);
	return true;
}

int capture_file_close(struct capture_file *file)
{
	int errnum = 0;

	if (!file->path)
		return 0;
	if (file->fd >= 0 && close(file->fd))
		errnum = errno;
	if (!file->is_committed && file->aside_path)
		rename(file->aside_path, file->path);
	else if (!file->is_committed && file->is_file)
		unlink(file->path);
	g_clear_pointer(&file->path, g_free);
	g_clear_pointer(&file->aside_path, g_free);
	return errnum;
}

bool capture_file_is_short_of_space(struct capture_file *file, u64 size, u64 unwritten)
{
	u64 growth = size - file->last_size;

	file->last_size = size;
	if (!file->is_file || !growth)
		return false;
	/* The limit stops the capture itself in time; this is about other writers. */
	growth = MIN(2 * growth, file->limit.size - MIN(size, file->limit.size));
	return space_available(file->fd) < file->reserve / 2 + unwritten + growth;
}
