// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>

#include "base/account.h"
#include "base/error.h"
#include "base/file.h"
#include "base/running_file.h"
#include "base/shortage.h"
#include "cli/destination.h"

static bool inputs_check(const struct stat *output, const char *name, const char *const *inputs,
			 GError **error)
{
	struct stat input;

	for (; *inputs; inputs++)
		if ((g_str_equal(*inputs, "-") ?
			     !fstat(STDIN_FILENO, &input) && S_ISREG(input.st_mode) :
			     !stat(*inputs, &input)) &&
		    file_is_same(&input, output))
			return fail_usage(
				error,
				"%s is the capture that is being read; choose another name with -o",
				name);
	return true;
}

static bool fail_write(const struct destination *destination, GError **error)
{
	return fail(error, "cannot write %s: %s%s", destination->name, safe_path_strerror(errno),
		    errno == ERECORDING ? "; choose another name with -o" : "");
}

/* Whether a stranger left @path there: a link, a pipe, or a file in a world-writable directory. */
static bool is_planted(const struct safe_path *path)
{
	struct stat directory;

	return safe_path_is_a_strangers(path) &&
	       (S_ISLNK(path->status.st_mode) || S_ISFIFO(path->status.st_mode) ||
		fstat(path->dir_fd, &directory) || (directory.st_mode & S_IWOTH));
}

/* Creates the file without a name if it can, so that nothing is left behind if blip is killed. */
static int unfinished_create(struct destination *destination, mode_t mode)
{
	int dir_fd = destination->path.dir_fd;
	int fd = fd_checked(openat(dir_fd, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, mode));
	g_autofree char *temporary = NULL;

	if (fd >= 0 || errno != EOPNOTSUPP)
		return fd;
	temporary = safe_path_spare_name();
	fd = fd_checked(openat(dir_fd, temporary, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode));
	if (fd >= 0)
		destination->temporary = g_steal_pointer(&temporary);
	return fd;
}

/* Copies @old's owner and mode, or gives the file to the invoker, as far as the system allows. */
static void rights_set(int fd, const struct stat *old)
{
	__attribute__((cleanup(account_deinit))) struct account invoker = {};
	G_GNUC_UNUSED bool is_given;

	if (old) {
		is_given = !fchown(fd, old->st_uid, old->st_gid);
		fchmod(fd, old->st_mode & 0777);
		return;
	}
	account_init_invoker(&invoker);
	is_given = invoker.uid != geteuid() && !fchown(fd, invoker.uid, invoker.gid);
}

static bool stream_start(struct destination *destination, int fd, GError **error)
{
	destination->out = fd < 0 || !running_file_check(fd) ? NULL : fdopen(fd, "w");
	return destination->out || fail_write(destination, error);
}

static bool file_start(struct destination *destination, bool is_private, GError **error)
{
	const struct safe_path *path = &destination->path;
	int fd;

	if (path->is_taken && (faccessat(path->dir_fd, path->name, W_OK, 0) ||
			       !running_file_check_at(path->dir_fd, path->name)))
		return fail_write(destination, error);
	destination->is_file = true;
	fd = unfinished_create(destination, is_private ? 0600 : 0666);
	if (fd >= 0)
		rights_set(fd, path->is_taken && !is_private ? &path->status : NULL);
	return stream_start(destination, fd, error);
}

static bool existing_open(struct destination *destination, const char *const *inputs,
			  bool is_private, GError **error)
{
	const struct safe_path *path = &destination->path;
	struct stat standard;

	if (is_planted(path))
		return fail(error,
			    "cannot write %s: another user put it there; choose another name",
			    destination->name);
	if (!inputs_check(&path->status, destination->name, inputs, error))
		return false;
	if (!fstat(STDOUT_FILENO, &standard) && file_is_same(&path->status, &standard)) {
		destination->out = stdout;
		return true;
	}
	if (S_ISREG(path->status.st_mode))
		return file_start(destination, is_private, error);
	return stream_start(destination, safe_path_open(path, O_WRONLY), error);
}

bool destination_open(struct destination *destination, const char *name, const char *const *inputs,
		      bool is_private, GError **error)
{
	struct stat entry;

	/* Makes a limit on the size of files fail a write, as a full disk does. */
	signal(SIGXFSZ, SIG_IGN);
	if (!name || !strcmp(name, "-")) {
		*destination = (struct destination){ .out = stdout, .name = "standard output" };
		return fstat(STDOUT_FILENO, &entry) ||
		       inputs_check(&entry, destination->name, inputs, error);
	}
	*destination = (struct destination){ .name = name };
	if (!safe_path_find(&destination->path, name))
		return fail_write(destination, error);
	return destination->path.is_taken ? existing_open(destination, inputs, is_private, error) :
					    file_start(destination, is_private, error);
}

static bool unfinished_name(struct destination *destination)
{
	g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fileno(destination->out));
	g_autofree char *temporary = safe_path_spare_name();

	if (linkat(AT_FDCWD, link, destination->path.dir_fd, temporary, AT_SYMLINK_FOLLOW))
		return false;
	destination->temporary = g_steal_pointer(&temporary);
	return true;
}

bool destination_commit(struct destination *destination, GError **error)
{
	const struct safe_path *path = &destination->path;

	if (fflush(destination->out) || ferror(destination->out))
		return fail_write(destination, error);
	if (!destination->is_file)
		return true;
	if (fsync(fileno(destination->out)) ||
	    (!destination->temporary && !unfinished_name(destination)) ||
	    !name_replace(path->dir_fd, destination->temporary, path->name))
		return fail_write(destination, error);
	g_clear_pointer(&destination->temporary, g_free);
	return true;
}

void destination_deinit(struct destination *destination)
{
	if (destination->out && destination->out != stdout)
		fclose(destination->out);
	if (destination->temporary)
		unlinkat(destination->path.dir_fd, destination->temporary, 0);
	g_free(destination->temporary);
	safe_path_deinit(&destination->path);
}
