// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/file.h"
#include "cli/destination.h"

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool inputs_check(const struct stat *output, const char *name, const char *const *inputs,
			 GError **error)
{
	struct stat input;

	for (; *inputs; inputs++)
		if ((g_str_equal(*inputs, "-") ?
			     !fstat(STDIN_FILENO, &input) && S_ISREG(input.st_mode) :
			     !stat(*inputs, &input)) &&
		    is_same_file(&input, output))
			return fail_usage(
				error,
				"%s is the capture that is being read; choose another name with -o",
				name);
	return true;
}

static bool fail_write(const struct destination *destination, GError **error)
{
	return fail_errno(error, errno, "cannot write %s", destination->name);
}

/* Someone else's link, pipe or file, in a directory where anyone can leave one. */
static bool is_planted(const char *name, const struct stat *entry)
{
	g_autofree char *directory = g_path_get_dirname(name);
	struct stat status;

	return entry->st_uid != 0 && entry->st_uid != geteuid() && !stat(directory, &status) &&
	       (status.st_mode & S_IWOTH);
}

static char *temporary_name(const char *path)
{
	g_autofree char *directory = g_path_get_dirname(path);

	return g_strdup_printf("%s/.blip-%08x%08x", directory, g_random_int(), g_random_int());
}

/* A file without a name leaves nothing behind when blip is killed. */
static int unfinished_create(struct destination *destination, mode_t mode)
{
	g_autofree char *directory = g_path_get_dirname(destination->path);
	g_autofree char *temporary = NULL;
	int fd = open(directory, O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);

	if (fd >= 0 || errno != EOPNOTSUPP)
		return fd;
	temporary = temporary_name(destination->path);
	fd = open(temporary, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
	if (fd >= 0)
		destination->temporary = g_steal_pointer(&temporary);
	return fd;
}

static bool file_start(struct destination *destination, const struct stat *old, bool is_private,
		       GError **error)
{
	auto_close int fd = -1;

	if (old && access(destination->name, W_OK))
		return fail_write(destination, error);
	destination->path = old ? realpath(destination->name, NULL) : g_strdup(destination->name);
	if (!destination->path)
		return fail_write(destination, error);
	fd = unfinished_create(destination, is_private ? 0600 : 0666);
	if (fd < 0)
		return fail_write(destination, error);
	if (old && !is_private) {
		/* Only root can keep another's ownership, and not every file system has modes. */
		G_GNUC_UNUSED bool kept = !fchown(fd, old->st_uid, old->st_gid);

		fchmod(fd, old->st_mode & 0777);
	}
	destination->out = fdopen(g_steal_fd(&fd), "w");
	return destination->out || fail_write(destination, error);
}

static bool existing_open(struct destination *destination, const char *const *inputs,
			  bool is_private, GError **error)
{
	struct stat old, standard;

	if (stat(destination->name, &old))
		return fail_write(destination, error);
	if (!inputs_check(&old, destination->name, inputs, error))
		return false;
	if (!fstat(STDOUT_FILENO, &standard) && is_same_file(&old, &standard)) {
		destination->out = stdout;
		return true;
	}
	if (S_ISREG(old.st_mode))
		return file_start(destination, &old, is_private, error);
	destination->out = fopen(destination->name, "we");
	return destination->out || fail_write(destination, error);
}

bool destination_open(struct destination *destination, const char *name, const char *const *inputs,
		      bool is_private, GError **error)
{
	struct stat entry;

	if (!name || !strcmp(name, "-")) {
		*destination = (struct destination){ .out = stdout, .name = "standard output" };
		return fstat(STDOUT_FILENO, &entry) ||
		       inputs_check(&entry, destination->name, inputs, error);
	}
	*destination = (struct destination){ .name = name };
	if (lstat(name, &entry))
		return errno == ENOENT ? file_start(destination, NULL, is_private, error) :
					 fail_write(destination, error);
	if (is_planted(name, &entry))
		return fail(error,
			    "cannot write %s: another user put it there; choose another name",
			    name);
	return existing_open(destination, inputs, is_private, error);
}

static bool unfinished_name(struct destination *destination)
{
	g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fileno(destination->out));
	g_autofree char *temporary = temporary_name(destination->path);

	if (linkat(AT_FDCWD, link, AT_FDCWD, temporary, AT_SYMLINK_FOLLOW))
		return false;
	destination->temporary = g_steal_pointer(&temporary);
	return true;
}

bool destination_commit(struct destination *destination, GError **error)
{
	if (fflush(destination->out) || ferror(destination->out))
		return fail_write(destination, error);
	if (!destination->path)
		return true;
	if (fsync(fileno(destination->out)) ||
	    (!destination->temporary && !unfinished_name(destination)) ||
	    rename(destination->temporary, destination->path))
		return fail_write(destination, error);
	g_clear_pointer(&destination->temporary, g_free);
	return true;
}

void destination_deinit(struct destination *destination)
{
	if (destination->out && destination->out != stdout)
		fclose(destination->out);
	if (destination->temporary)
		unlink(destination->temporary);
	g_free(destination->temporary);
	g_free(destination->path);
}
