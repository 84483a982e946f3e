// SPDX-License-Identifier: GPL-2.0-only
/*
 * Locks two bytes far beyond a file's end. A recording holds RUNNING_BYTE from before its file gets
 * its name. Whoever renames or replaces a file holds its RENAMING_BYTE, from testing RUNNING_BYTE
 * until the rename, so no recording can take the name in between.
 */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/running_file.h"
#include "base/shortage.h"

#define RUNNING_BYTE 0x626c69700000
#define RENAMING_BYTE (RUNNING_BYTE + 2) /* neighbours would be joined into one lock */
#define RENAMING_ATTEMPTS 10000
#define RENAMING_PAUSE_US 1000

static bool refuse(int errnum)
{
	errno = errnum;
	return false;
}

/* False only if another process holds the lock: some file systems have no locks. */
static bool byte_lock(int fd, off_t byte)
{
	struct flock lock = { .l_type = F_WRLCK, .l_start = byte, .l_len = 1 };

	return !fcntl(fd, F_SETLK, &lock) || (errno != EAGAIN && errno != EACCES);
}

bool running_file_mark(int fd)
{
	return byte_lock(fd, RUNNING_BYTE) || refuse(ERECORDING);
}

bool running_file_check(int fd)
{
	struct flock lock = { .l_type = F_RDLCK, .l_start = RUNNING_BYTE, .l_len = 1 };

	return fcntl(fd, F_GETLK, &lock) || lock.l_type == F_UNLCK ||
	       lock.l_start != RUNNING_BYTE || refuse(ERECORDING);
}

/*
 * For a file that cannot be opened, such as another user's capture. Matches only the inode and the
 * range in /proc/locks, since on some file systems the device there is not stat()'s.
 */
static bool listed_locks_check(const struct stat *status)
{
	g_autofree char *end = g_strdup_printf(":%ju %jd %jd\n", (uintmax_t)status->st_ino,
					       (intmax_t)RUNNING_BYTE, (intmax_t)RUNNING_BYTE);
	g_autofree char *locks = NULL;

	return !file_read_whole("/proc/locks", &locks, NULL) || !strstr(locks, end) ||
	       refuse(ERECORDING);
}

/* Checks that @name is no running recording. Sets @fd, unless the file cannot be locked. */
static bool entry_check(int dir_fd, const char *name, struct stat *status, int *fd)
{
	if (fstatat(dir_fd, name, status, AT_SYMLINK_NOFOLLOW))
		return false;
	if (!S_ISREG(status->st_mode))
		return true;
	*fd = fd_checked(
		openat(dir_fd, name, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
	if (*fd < 0)
		return errno != ENOENT && listed_locks_check(status) && !shortage_has_occurred();
	return !fstat(*fd, status) && running_file_check(*fd);
}

bool running_file_check_at(int dir_fd, const char *name)
{
	auto_close int fd = -1;
	struct stat status;

	return entry_check(dir_fd, name, &status, &fd) || errno == ENOENT;
}

/* Checks that @name is no running recording, and keeps other blips off it until @fd is closed. */
static bool name_hold(int dir_fd, const char *name, int *fd)
{
	for (int attempt = 0; attempt < RENAMING_ATTEMPTS; attempt++) {
		struct stat checked, now;

		fd_close(fd);
		if (!entry_check(dir_fd, name, &checked, fd))
			return false;
		if (*fd >= 0 && !byte_lock(*fd, RENAMING_BYTE))
			g_usleep(RENAMING_PAUSE_US);
		else if (!fstatat(dir_fd, name, &now, AT_SYMLINK_NOFOLLOW) &&
			 file_is_same(&checked, &now))
			return true;
	}
	return refuse(EBUSY);
}

bool name_vacate(int dir_fd, const char *from, const char *to)
{
	auto_close int fd = -1;

	return name_hold(dir_fd, from, &fd) && !renameat(dir_fd, from, dir_fd, to);
}

bool name_take(int dir_fd, const char *from, const char *to)
{
	if (!renameat2(dir_fd, from, dir_fd, to, RENAME_NOREPLACE))
		return true;
	/* NFS lacks the flag but has links. Some FUSE systems have neither. */
	if (errno != EINVAL)
		return false;
	if (!linkat(dir_fd, from, dir_fd, to, 0))
		return !unlinkat(dir_fd, from, 0);
	return errno != EEXIST && !renameat(dir_fd, from, dir_fd, to);
}

bool name_replace(int dir_fd, const char *from, const char *to)
{
	auto_close int fd = -1;

	while (!name_hold(dir_fd, to, &fd)) {
		if (errno != ENOENT)
			return false;
		if (name_take(dir_fd, from, to))
			return true;
		if (errno != EEXIST)
			return false;
	}
	return !renameat(dir_fd, from, dir_fd, to);
}
