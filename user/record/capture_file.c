// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/statvfs.h>

#include "base/error.h"
#include "base/file.h"
#include "base/shortage.h"
#include "record/capture_file.h"

#define MAX_RESERVE (64 * MIB)

static bool fail_create(const char *path, int errnum, GError **error)
{
	return fail(error, "cannot write the capture '%s': %s; choose another place with -o", path,
		    place_strerror(errnum));
}

static bool stream_open(struct capture_file *file, GError **error)
{
	if (file->limit.wrap)
		return fail_usage(error, "--keep-last needs a regular file, and '%s' is none",
				  file->path);
	file->fd = place_open(&file->place, O_WRONLY | O_NONBLOCK);
	if (file->fd < 0 && errno == ENXIO)
		return fail(error, "nothing reads from '%s'; start its reader first", file->path);
	if (file->fd < 0 || fcntl(file->fd, F_SETFL, 0))
		return fail_create(file->path, errno, error);
	if (isatty(file->fd))
		return fail(error, "'%s' is a terminal; name a file with -o", file->path);
	return true;
}

static bool name_change(const struct capture_file *file, const char *from, const char *to)
{
	return !renameat(file->place.dir_fd, from, file->place.dir_fd, to);
}

static bool old_file_set_aside(struct capture_file *file, GError **error)
{
	g_autofree char *old_name = g_strconcat(file->place.name, ".old", NULL);
	g_autofree char *aside_name = g_strdup_printf("%s.%08x", old_name, g_random_int());
	struct stat status;

	if (!fstatat(file->place.dir_fd, old_name, &status, AT_SYMLINK_NOFOLLOW) &&
	    S_ISDIR(status.st_mode))
		return fail(error,
			    "cannot keep '%s' as '%s', which is a directory; move one of them",
			    file->path, old_name);
	if (!name_change(file, file->place.name, aside_name))
		return fail_create(file->path, errno, error);
	file->aside_name = g_steal_pointer(&aside_name);
	return true;
}

static bool file_create(struct capture_file *file, const struct account *owner, GError **error)
{
	file->fd = fd_checked(openat(file->place.dir_fd, file->place.name,
				     O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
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
	const struct stat *status = &file->place.status;

	*file = (struct capture_file){
		.path = settings->output,
		.fd = -1,
		.limit = { settings->keep_last ?: settings->data_limit, settings->keep_last },
		.limit_reason = END_DATA_LIMIT,
	};
	if (!place_find(&file->place, file->path))
		return fail_create(file->path, errno, error);
	if (file->place.is_taken) {
		if (S_ISDIR(status->st_mode))
			return fail_create(file->path, EISDIR, error);
		if (S_ISBLK(status->st_mode) || S_ISSOCK(status->st_mode))
			return fail(error, "'%s' is a disk or a socket; name a file with -o",
				    file->path);
		/* A stranger's link or pipe is moved aside like a file, never opened. */
		if (S_ISCHR(status->st_mode) ||
		    (S_ISFIFO(status->st_mode) && !place_is_a_strangers(&file->place)))
			return stream_open(file, error);
		if (!old_file_set_aside(file, error))
			return false;
	}
	return file_create(file, owner, error) && limit_fit_to_disk(file, error);
}

bool capture_file_commit(struct capture_file *file, GError **error)
{
	g_autofree char *old_name = g_strconcat(file->place.name, ".old", NULL);

	file->is_committed = true;
	if (file->aside_name && !name_change(file, file->aside_name, old_name))
		return fail_errno(error, errno, "the earlier capture stays as '%s', not '%s'",
				  file->aside_name, old_name);
	return true;
}

int capture_file_close(struct capture_file *file)
{
	int errnum = 0;

	if (!file->path)
		return 0;
	if (file->fd >= 0 && close(file->fd))
		errnum = errno;
	if (!file->is_committed && file->aside_name)
		name_change(file, file->aside_name, file->place.name);
	else if (!file->is_committed && file->is_file)
		unlinkat(file->place.dir_fd, file->place.name, 0);
	file->path = NULL;
	place_deinit(&file->place);
	g_clear_pointer(&file->aside_name, g_free);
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
