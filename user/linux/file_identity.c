// SPDX-License-Identifier: GPL-2.0-only
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/shortage.h"
#include "capture/types/elf_member.h"
#include "linux/file_identity.h"

#define MAX_DESCRIPTORS_SEARCHED 1024

char *route_path(enum route route, const struct record_mapping *mapping)
{
	size_t length = 0;

	if (route >= ROUTE_ROOT)
		member_path_parse(mapping->path, &length);
	switch (route) {
	case ROUTE_MAP_FILES:
		return g_strdup_printf("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, mapping->pid,
				       mapping->addr, mapping->addr + mapping->size);
	case ROUTE_EXE:
		return g_strdup_printf("/proc/%u/exe", mapping->pid);
	case ROUTE_ROOT:
		return g_strdup_printf("/proc/%u/root%.*s", mapping->pid, (int)length,
				       mapping->path);
	default:
		return g_strndup(mapping->path, length);
	}
}

bool file_claim_holds(const struct file_claim *claim, int fd, const struct stat *status)
{
	struct statfs system;

	if (status->st_dev == claim->device)
		return status->st_ino == claim->inode;
	/* overlayfs and btrfs give stat() another device than a mapping, and more inode bits. */
	return (u32)status->st_ino == (u32)claim->inode && !fstatfs(fd, &system) &&
	       (system.f_type == OVERLAYFS_SUPER_MAGIC || system.f_type == BTRFS_SUPER_MAGIC);
}

/* Whether the file changed after @time_ns: an inode can be overwritten, or reused by a build. */
static bool has_changed_since(const struct stat *status, enum route route, u64 time_ns)
{
	/* Deleting changes the ctime. A still mapped inode is not reused, so its mtime will do. */
	u64 changed_ns = timespec_ns(route <= ROUTE_EXE ? status->st_mtim : status->st_ctim);
	u64 now_ns = clock_ns(CLOCK_REALTIME);

	return changed_ns <= now_ns && now_ns - changed_ns < monotonic_ns() - time_ns;
}

/*
 * The quick way to the program itself. Its first mapping is announced larger than it stays, so
 * map_files lacks it. Only a regular file can be run, so it needs no check before it is opened.
 */
static int program_open(const struct record_mapping *mapping, struct stat *status)
{
	g_autofree char *link = route_path(ROUTE_EXE, mapping);
	char target[PATH_MAX] = "";
	auto_close int fd = -1;

	if (readlink(link, target, sizeof(target) - 1) > 0 && !strcmp(target, mapping->path))
		fd = fd_checked(open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC));
	return fd >= 0 && !fstat(fd, status) ? g_steal_fd(&fd) : -1;
}

struct mapped_search {
	const struct record_mapping *mapping;
	const struct file_claim *claim;
	struct stat status; /* of the file that was opened last */
};

/* Takes @fd over, which was reached by @route. Returns it if it is the claimed file, or else -1. */
static int claimed_keep(const struct mapped_search *search, int fd, enum route route)
{
	if (fd >= 0 && (!file_claim_holds(search->claim, fd, &search->status) ||
			has_changed_since(&search->status, route, search->mapping->time_ns)))
		fd_close(&fd);
	return fd;
}

static int claimed_open(struct mapped_search *search, enum route route, u32 pid)
{
	struct record_mapping mapping = *search->mapping;
	g_autofree char *path = NULL;

	mapping.pid = pid;
	path = route_path(route, &mapping);
	return claimed_keep(search, file_open_regular(path, &search->status), route);
}

static int open_in_process(struct mapped_search *search)
{
	int fd = claimed_keep(search, program_open(search->mapping, &search->status), ROUTE_EXE);

	for (enum route route = 0; fd < 0 && route < ROUTE_PATH; route++)
		fd = claimed_open(search, route, search->mapping->pid);
	return fd;
}

int mapped_file_open(const struct record_mapping *mapping, const struct file_claim *claim,
		     struct stat *status)
{
	struct mapped_search search = { mapping, claim };
	int fd = open_in_process(&search);

	*status = search.status;
	return fd;
}

/* A library that is loaded from a memfd is mostly kept open. Others need no rights for that. */
static int open_by_descriptor(struct identities *identities, struct mapped_search *search)
{
	g_autofree char *dir_path = g_strdup_printf("/proc/%u/fd", search->mapping->pid);
	g_autofree char *deleted = g_strconcat(search->mapping->path, " (deleted)", NULL);
	g_autoptr(GDir) dir =
		identity_first_sought(identities, search->mapping->pid, search->claim->inode) ?
			directory_open(dir_path) :
			NULL;
	const char *name;
	int fd = -1;

	for (u32 i = 0;
	     dir && fd < 0 && i < MAX_DESCRIPTORS_SEARCHED && (name = g_dir_read_name(dir)); i++) {
		g_autofree char *link = g_build_filename(dir_path, name, NULL);
		g_autofree char *target = g_file_read_link(link, NULL);

		if (!g_strcmp0(target, deleted))
			fd = claimed_keep(search, file_open_regular(link, &search->status),
					  ROUTE_MAP_FILES);
	}
	return fd;
}

/* This runs while the program starts, so the usual cases take few calls. */
int identity_find(struct identities *identities, struct known_roots *roots,
		  struct record_mapping *mapping, const struct file_claim *claim, bool *is_own_code)
{
	struct mapped_search search = { mapping, claim };
	int fd;

	mapping->id = identity_of_installed(identities, mapping->path, claim->device, claim->inode,
					    mapping->file_offset);
	if (mapping->id.kind)
		return -1;
	fd = roots ? open_in_process(&search) : -1;
	if (fd >= 0)
		known_roots_note(roots, mapping->pid);
	else
		fd = claimed_open(&search, ROUTE_PATH, mapping->pid);
	for (u32 i = 0; fd < 0 && roots && i < roots->count; i++)
		fd = claimed_open(&search, ROUTE_ROOT, roots->all[i].pid);
	if (fd < 0 && roots)
		fd = open_by_descriptor(identities, &search);
	if (fd < 0)
		return -1;
	*is_own_code = identity_has_code(identities, fd, &search.status, mapping->file_offset);
	mapping->id = identity_read(identities, fd, &search.status);
	identity_note(identities, mapping->path, fd, &search.status, claim->device, claim->inode);
	return fd;
}

struct record_image vdso_find(void)
{
	const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);
	struct record_image image = {};

	if (!header)
		return image;
	image.contents.bytes = header;
	image.contents.size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
	image.id = file_id_of_bytes(cursor_over(header, image.contents.size));
	return image;
}
