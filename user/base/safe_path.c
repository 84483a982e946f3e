// SPDX-License-Identifier: GPL-2.0-only
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>

#include "base/account.h"
#include "base/file.h"
#include "base/running_file.h"
#include "base/safe_path.h"
#include "base/shortage.h"

#define LINK_LIMIT 40

enum purpose {
	TO_WRITE,
	TO_READ,
	TO_MAKE_DIRECTORIES,
};

struct walk {
	struct safe_path *found;
	GString *rest;
	unsigned int links;
	enum purpose purpose;
};

static bool refuse(int errnum)
{
	errno = errnum;
	return false;
}

static bool directory_enter(struct safe_path *found, const char *name, int flags)
{
	int fd = fd_checked(openat(found->dir_fd, name, O_PATH | O_DIRECTORY | O_CLOEXEC | flags));

	if (fd < 0)
		return false;
	fd_close(&found->dir_fd);
	found->dir_fd = fd;
	return true;
}

/* Links in /proc are the kernel's, and may lead to a file that no path names. */
static bool is_proc_link(int fd)
{
	struct statfs system;

	return !fstatfs(fd, &system) && system.f_type == PROC_SUPER_MAGIC;
}

static bool link_follow(struct walk *walk, int fd)
{
	char target[PATH_MAX];
	ssize_t length = readlinkat(fd, "", target, sizeof(target));

	if (length <= 0)
		return false;
	if (++walk->links > LINK_LIMIT)
		return refuse(ELOOP);
	g_string_prepend_len(walk->rest, target, length);
	return target[0] != '/' || directory_enter(walk->found, "/", 0);
}

static int entry_open(const struct safe_path *found, const char *name, struct stat *status)
{
	auto_close int fd =
		fd_checked(openat(found->dir_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC));

	return fd < 0 || fstat(fd, status) ? -1 : g_steal_fd(&fd);
}

static bool inner_step(struct walk *walk, const char *name)
{
	struct safe_path *found = walk->found;
	auto_close int fd = -1;
	struct stat status;

	if (directory_enter(found, name, O_NOFOLLOW))
		return true;
	if (errno == ENOENT && walk->purpose == TO_MAKE_DIRECTORIES)
		return (!mkdirat(found->dir_fd, name, 0700) || errno == EEXIST) &&
		       directory_enter(found, name, O_NOFOLLOW);
	fd = entry_open(found, name, &status);
	if (fd < 0)
		return false;
	if (!S_ISLNK(status.st_mode))
		return refuse(ENOTDIR);
	if (is_proc_link(fd) || geteuid())
		return directory_enter(found, name, 0);
	return uid_is_stranger(status.st_uid) ? refuse(EPLANTED) : link_follow(walk, fd);
}

static bool last_step(struct walk *walk, const char *name)
{
	struct safe_path *found = walk->found;
	struct stat *status = &found->status;
	auto_close int fd = entry_open(found, name, status);

	if (fd < 0 && errno != ENOENT)
		return false;
	if (fd >= 0 && S_ISLNK(status->st_mode) && is_proc_link(fd)) {
		if (fstatat(found->dir_fd, name, status, 0))
			return false;
		if (walk->purpose == TO_WRITE && S_ISREG(status->st_mode) && status->st_nlink)
			return link_follow(walk, fd);
		found->is_descriptor = true;
	} else if (fd >= 0 && S_ISLNK(status->st_mode) && !uid_is_stranger(status->st_uid)) {
		return link_follow(walk, fd);
	}
	found->is_taken = fd >= 0;
	found->name = g_strdup(name);
	return true;
}

static bool step(struct walk *walk)
{
	const char *start = walk->rest->str + strspn(walk->rest->str, "/");
	const char *end = strchrnul(start, '/');
	g_autofree char *name = *start ? g_strndup(start, (size_t)(end - start)) : g_strdup(".");

	g_string_erase(walk->rest, 0, end - walk->rest->str);
	return walk->rest->len ? inner_step(walk, name) : last_step(walk, name);
}

static bool path_walk(struct safe_path *found, const char *path, enum purpose purpose)
{
	g_autoptr(GString) rest = g_string_new(path);
	struct walk walk = { found, rest, .purpose = purpose };

	*found = (struct safe_path){ .dir_fd = AT_FDCWD };
	if (!*path || rest->len >= PATH_MAX)
		return refuse(*path ? ENAMETOOLONG : ENOENT);
	if (!directory_enter(found, *path == '/' ? "/" : ".", 0))
		return false;
	while (!found->name) {
		if (!step(&walk)) {
			fd_close(&found->dir_fd);
			return false;
		}
	}
	return true;
}

bool safe_path_find(struct safe_path *found, const char *path)
{
	return path_walk(found, path, TO_WRITE);
}

void safe_path_deinit(struct safe_path *found)
{
	if (found->name)
		fd_close(&found->dir_fd);
	g_clear_pointer(&found->name, g_free);
}

bool safe_path_is_a_strangers(const struct safe_path *found)
{
	return found->is_taken && !found->is_descriptor && uid_is_stranger(found->status.st_uid);
}

int safe_path_open(const struct safe_path *found, int flags)
{
	int follow = found->is_descriptor ? 0 : O_NOFOLLOW;
	auto_close int fd = fd_checked(
		openat(found->dir_fd, found->name, flags | follow | O_CLOEXEC | O_NOCTTY));
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return -1;
	if (file_is_same(&status, &found->status))
		return g_steal_fd(&fd);
	errno = ESTALE;
	return -1;
}

char *safe_path_spare_name(void)
{
	return g_strdup_printf(".blip-%08x%08x", g_random_int(), g_random_int());
}

const char *safe_path_strerror(int errnum)
{
	if (errnum == ERECORDING)
		return "a running recording is writing it";
	return errnum == EPLANTED ? "its path leads through another user's link" :
				    g_strerror(errnum);
}

int directory_make(const char *path)
{
	g_autofree char *inside = g_strconcat(path, "/.", NULL);
	g_auto(SafePath) found = {};

	return path_walk(&found, inside, TO_MAKE_DIRECTORIES) ?
		       safe_path_open(&found, O_RDONLY | O_DIRECTORY) :
		       -1;
}

int file_open_unplanted(const char *path, struct stat *status)
{
	g_auto(SafePath) found = {};

	if (geteuid())
		return file_open_regular(path, status);
	if (!path_walk(&found, path, TO_READ))
		return -1;
	if (found.is_taken && S_ISLNK(found.status.st_mode)) {
		errno = EPLANTED;
		return -1;
	}
	return file_open_regular_at(found.dir_fd, found.name, found.is_descriptor ? 0 : O_NOFOLLOW,
				    status);
}
