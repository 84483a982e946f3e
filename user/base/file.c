// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>

#include "base/account.h"
#include "base/file.h"
#include "base/real_path.h"
#include "base/shortage.h"

/* Files of /proc and the like look regular, but a read may block or consume another's data. */
static bool is_kernel_interface(int fd)
{
	static const u32 types[] = { PROC_SUPER_MAGIC, SYSFS_MAGIC,	 DEBUGFS_MAGIC,
				     TRACEFS_MAGIC,    SECURITYFS_MAGIC, CGROUP2_SUPER_MAGIC };
	struct statfs system = {};

	fstatfs(fd, &system);
	for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
		if (system.f_type == types[i])
			return true;
	return false;
}

static bool is_regular(int fd, struct stat *status)
{
	if (fd < 0 || fstat(fd, status))
		return false;
	if (S_ISREG(status->st_mode) && !is_kernel_interface(fd))
		return true;
	errno = S_ISDIR(status->st_mode) ? EISDIR : ENODEV;
	return false;
}

int file_open_regular_at(int dir_fd, const char *path, int flags, struct stat *status)
{
	const int reading = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
	auto_close int found = fd_checked(openat(dir_fd, path, O_PATH | O_CLOEXEC | flags));
	char same[sizeof("/proc/self/fd/2147483647")];
	auto_close int fd = -1;
	struct stat unused;

	if (!is_regular(found, status ?: &unused))
		return -1;
	/*
	 * Reopen through /proc, as @path may lead to a device by now. Without /proc, check again.
	 */
	g_snprintf(same, sizeof(same), "/proc/self/fd/%d", found);
	fd = fd_checked(open(same, reading));
	if (fd >= 0 || errno != ENOENT)
		return g_steal_fd(&fd);
	fd = fd_checked(openat(dir_fd, path, reading | flags));
	return is_regular(fd, status ?: &unused) ? g_steal_fd(&fd) : -1;
}

int file_open_regular(const char *path, struct stat *status)
{
	return file_open_regular_at(AT_FDCWD, path, 0, status);
}

FILE *file_open_stream(const char *path)
{
	FILE *file = fopen(path, "re");

	if (!file)
		shortage_note(errno);
	return file;
}

bool file_read_whole(const char *path, char **contents, size_t *size)
{
	auto_close int fd = fd_checked(open(path, O_RDONLY | O_CLOEXEC));
	g_autoptr(GString) text = g_string_new(NULL);
	char piece[4096];
	ssize_t got;

	*contents = NULL;
	if (fd < 0)
		return false;
	while ((got = TEMP_FAILURE_RETRY(read(fd, piece, sizeof(piece)))) > 0)
		g_string_append_len(text, piece, got);
	if (got < 0) {
		shortage_note(errno);
		return false;
	}
	if (size)
		*size = text->len;
	*contents = g_string_free(g_steal_pointer(&text), FALSE);
	return true;
}

GDir *directory_open(const char *path)
{
	GDir *dir = g_dir_open(path, 0, NULL);

	if (!dir)
		shortage_note(errno);
	return dir;
}

u32 file_claimant(const struct stat *status)
{
	if (status->st_mode & S_IWOTH)
		return UID_NOBODY;
	return uid_is_stranger(status->st_uid) ? status->st_uid : 0;
}

bool file_is_open_to(int fd, uid_t uid)
{
	g_autofree char *path = real_path_of(fd);
	struct stat status;

	if (!path || fstat(fd, &status) || (status.st_uid != uid && !(status.st_mode & S_IROTH)))
		return false;
	for (char *slash; (slash = strrchr(path, '/')) && slash != path;) {
		*slash = '\0';
		if (stat(path, &status) || (status.st_uid != uid && !(status.st_mode & S_IXOTH)))
			return false;
	}
	return true;
}

bool file_read_at(int fd, void *bytes, size_t size, u64 offset)
{
	for (size_t done = 0; done < size;) {
		ssize_t got = TEMP_FAILURE_RETRY(
			pread(fd, (u8 *)bytes + done, size - done, (off_t)(offset + done)));

		if (got <= 0)
			return false;
		done += (size_t)got;
	}
	return true;
}

bool fd_write_whole(int fd, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t written =
			TEMP_FAILURE_RETRY(write(fd, (const u8 *)bytes + done, size - done));

		if (written < 0)
			return false;
		done += (size_t)written;
	}
	return true;
}
