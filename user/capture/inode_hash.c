// SPDX-License-Identifier: GPL-2.0-only
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/table.h"
#include "capture/inode_hash.h"

/*
 * Anyone can claim a host name, but a sender can neither choose nor foresee the inode of the file
 * that will hold the capture, and the nanosecond in which that is made.
 */
static u64 inode_hash_at(int dir_fd, const char *path)
{
	struct statx status;
	u64 birth_ns = 0;

	if (statx(dir_fd, path, AT_EMPTY_PATH, STATX_TYPE | STATX_INO | STATX_BTIME, &status) ||
	    !S_ISREG(status.stx_mode))
		return 0;
	if (status.stx_mask & STATX_BTIME)
		birth_ns = (u64)status.stx_btime.tv_sec * NS_PER_S + status.stx_btime.tv_nsec;
	return hash_u64(status.stx_ino) ^ birth_ns;
}

u64 inode_hash_of(int fd)
{
	return inode_hash_at(fd, "");
}

bool inode_hash_matches(const struct record_setup *setup, const char *path)
{
	return setup->inode_hash &&
	       setup->inode_hash == (g_str_equal(path, "-") ? inode_hash_of(STDIN_FILENO) :
							      inode_hash_at(AT_FDCWD, path));
}
