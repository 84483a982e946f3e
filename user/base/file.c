// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <fcntl.h>

#include "base/file.h"

static bool is_regular(const struct stat *status)
{
	if (S_ISREG(status->st_mode))
		return true;
	errno = S_ISDIR(status->st_mode) ? EISDIR : ENODEV;
	return false;
}

int file_open_regular(const char *path, struct stat *status)
{
	auto_close int fd = -1;
	struct stat unused;

	if (!status)
		status = &unused;
	if (stat(path, status) || !is_regular(status))
		return -1;
	/* The path may have been replaced since: do not block, and look again. */
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (fd < 0 || fstat(fd, status) || !is_regular(status))
		return -1;
	return g_steal_fd(&fd);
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
