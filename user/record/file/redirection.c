// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/file.h"
#include "base/shortage.h"
#include "record/file/redirection.h"

#define LOG_PATTERN "blip-XXXXXX.log"

static bool is_writable(int fd)
{
	int flags = fcntl(fd, F_GETFL);

	return flags >= 0 && (flags & O_ACCMODE) != O_RDONLY;
}

static bool writes_to(int fd, const struct stat *file)
{
	struct stat status;

	return is_writable(fd) && !fstat(fd, &status) && file_is_same(&status, file);
}

/* Lists the descriptors that write to @file, but not standard input, which may share a socket. */
static GArray *writers_list(const struct stat *file)
{
	GArray *fds = g_array_new(FALSE, FALSE, sizeof(int));
	g_autoptr(GDir) dir = directory_open("/proc/self/fd");

	for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
		if (writes_to(fd, file))
			g_array_append_val(fds, fd);
	for (const char *name; dir && (name = g_dir_read_name(dir));) {
		int fd = (int)strtol(name, NULL, 10);

		if (fd > STDERR_FILENO && writes_to(fd, file))
			g_array_append_val(fds, fd);
	}
	return fds;
}

static int duplicate(int fd)
{
	return fd_checked(fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
}

static int log_create(struct redirection *redirection, const struct account *owner)
{
	g_autofree char *name = g_strdup(LOG_PATTERN);
	int fd = fd_checked(g_mkstemp_full(name, O_WRONLY | O_APPEND | O_CLOEXEC, 0600));
	G_GNUC_UNUSED bool is_given;

	if (fd < 0)
		return -1;
	is_given = owner->uid != geteuid() && !fchown(fd, owner->uid, owner->gid);
	redirection->log_name = g_canonicalize_filename(name, NULL);
	return fd;
}

static int substitute_open(struct redirection *redirection, const struct stat *capture,
			   const struct account *owner)
{
	int terminal;

	for (int fd = STDERR_FILENO; fd >= STDOUT_FILENO; fd--)
		if (is_writable(fd) && !writes_to(fd, capture))
			return duplicate(fd);
	terminal = fd_checked(open("/dev/tty", O_WRONLY | O_CLOEXEC));
	return terminal >= 0 ? terminal : log_create(redirection, owner);
}

bool redirection_init(struct redirection *redirection, const struct stat *capture,
		      const struct account *owner, GError **error)
{
	g_autoptr(GArray) fds = writers_list(capture);
	auto_close int other = -1;

	*redirection = (struct redirection){ .fd = -1 };
	if (!fds->len)
		return true;
	redirection->fd = duplicate(g_array_index(fds, int, 0));
	if (redirection->fd >= 0)
		other = substitute_open(redirection, capture, owner);
	if (other < 0)
		return fail(
			error,
			"the capture takes all output, and no file for the rest can be made here: %s; redirect standard error elsewhere",
			g_strerror(errno));
	redirection->has_stderr = writes_to(STDERR_FILENO, capture);
	array_for_each(const int, fd, fds)
		dup2(other, *fd);
	return true;
}

void redirection_undo(struct redirection *redirection)
{
	if (!redirection->log_name)
		return;
	unlink(redirection->log_name);
	if (redirection->has_stderr)
		dup2(redirection->fd, STDERR_FILENO);
}

void redirection_deinit(struct redirection *redirection)
{
	fd_close(&redirection->fd);
	g_clear_pointer(&redirection->log_name, g_free);
}
