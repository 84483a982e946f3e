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
#include "linux/file_identity.h"

char *route_path(enum route route, const struct record_mapping *mapping)
{
	switch (route) {
	case ROUTE_MAP_FILES:
		return g_strdup_printf("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, mapping->pid,
				       mapping->addr, mapping->addr + mapping->size);
	case ROUTE_EXE:
		return g_strdup_printf("/proc/%u/exe", mapping->pid);
	case ROUTE_ROOT:
		return g_strdup_printf("/proc/%u/root%s", mapping->pid, mapping->path);
	default:
		return g_strdup(mapping->path);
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

/* Whether the first page has the note of that build ID, as it has where the kernel found one. */
static bool start_shows_id(int fd, const struct file_id *id)
{
	u8 page[4 * KIB], note[sizeof(ELF_NOTE_GNU) + FILE_ID_MAX_SIZE] = ELF_NOTE_GNU;
	ssize_t size = id->kind == FILE_ID_BUILD ? pread(fd, page, sizeof(page), 0) : 0;

	memcpy(note + sizeof(ELF_NOTE_GNU), id->bytes, id->size);
	return size > 0 && memmem(page, (size_t)size, note, sizeof(ELF_NOTE_GNU) + id->size);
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

/* Whether @fd, reached by @route, is the claimed file. If so, sets @mapping->id. */
static bool identity_confirm(struct identities *identities, struct record_mapping *mapping,
			     const struct file_claim *claim, enum route route, int fd,
			     const struct stat *status)
{
	struct file_id id = claim->id;

	if (!id.kind && (!file_claim_holds(claim, fd, status) ||
			 has_changed_since(status, route, mapping->time_ns)))
		return false;
	if (start_shows_id(fd, &id))
		id.claimant = file_claimant(status);
	else
		id = identity_read(identities, fd, status);
	if (claim->id.kind && !file_id_equal(&id, &claim->id))
		return false;
	mapping->id = id;
	identity_note(identities, mapping->path, status, &id);
	return true;
}

/* This runs while the program starts, so the usual cases take few calls. */
int identity_find(struct identities *identities, struct record_mapping *mapping,
		  const struct file_claim *claim, bool may_use_proc)
{
	auto_close int fd = -1;
	struct stat status;

	mapping->id = claim->id;
	if (identity_is_installed(identities, mapping->path, &claim->id))
		return -1;
	if (may_use_proc && claim->id.kind)
		fd = program_open(mapping, &status);
	if (fd >= 0 && identity_confirm(identities, mapping, claim, ROUTE_EXE, fd, &status))
		return g_steal_fd(&fd);
	for (enum route route = may_use_proc ? 0 : ROUTE_PATH; route < ROUTE_COUNT; route++) {
		g_autofree char *path = route_path(route, mapping);

		fd_close(&fd);
		fd = file_open_regular(path, &status);
		if (fd >= 0 && identity_confirm(identities, mapping, claim, route, fd, &status))
			return g_steal_fd(&fd);
	}
	return -1;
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
