// SPDX-License-Identifier: GPL-2.0-only
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/fsuid.h>
#include <sys/sendfile.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/place.h"
#include "base/quantity.h"
#include "base/shortage.h"
#include "record/store_writer.h"

#define SIZE_VARIABLE "BLIP_STORE_SIZE"
#define DEFAULT_SIZE_LIMIT (2 * GIB)
#define DISK_RESERVE (512 * MIB) /* the capture may be on the same disk */
#define PART_PREFIX "part-"
#define SIZE_UNKNOWN UINT64_MAX

struct entry {
	char name[2 * FILE_ID_MAX_SIZE + sizeof("-4294967295")];
	bool is_a_strangers;
	u64 size;
	u64 used_unix_ns;
};

bool store_writer_init(struct store_writer *writer, const struct account *owner, GError **error)
{
	const char *limit = g_getenv(SIZE_VARIABLE);

	*writer = (struct store_writer){ .size_limit = DEFAULT_SIZE_LIMIT,
					 .dir_fd = -1,
					 .size = SIZE_UNKNOWN,
					 .start_unix_ns = clock_ns(CLOCK_REALTIME_COARSE) };
	if (limit && *limit && !size_parse(limit, &writer->size_limit, error)) {
		g_prefix_error(error, SIZE_VARIABLE ": ");
		return false;
	}
	writer->dir = store_dir();
	writer->owner = owner;
	return true;
}

void store_writer_deinit(struct store_writer *writer)
{
	fd_close(&writer->dir_fd);
	g_free(writer->dir);
}

static bool dir_open(struct store_writer *writer, GError **error)
{
	const char *dir = writer->dir;
	auto_close int fd = -1;
	struct stat status;

	if (writer->dir_fd >= 0)
		return true;
	fd = directory_make(dir);
	if (fd < 0 || fstat(fd, &status))
		return fail(error, "cannot use %s: %s", dir, place_strerror(errno));
	if (status.st_uid != writer->owner->uid)
		return fail(error, "%s belongs to another user", dir);
	writer->dir_fd = g_steal_fd(&fd);
	return true;
}

static u64 time_ns(struct timespec time)
{
	return (u64)time.tv_sec * NS_PER_S + (u64)time.tv_nsec;
}

static bool is_entry_name(const char *name)
{
	if (g_str_has_prefix(name, PART_PREFIX))
		name += strlen(PART_PREFIX);
	return !name[strspn(name, "0123456789abcdef-")];
}

static int entry_compare(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	return COMPARE(a->used_unix_ns, b->used_unix_ns);
}

/* Least recently used first. Counts the store's size anew, since other recordings share it. */
static GArray *entries_list(struct store_writer *writer)
{
	GArray *entries = g_array_new(FALSE, FALSE, sizeof(struct entry));
	DIR *dir = fdopendir(
		fd_checked(openat(writer->dir_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC)));

	writer->size = 0;
	for (const struct dirent *item; dir && (item = readdir(dir));) {
		struct stat status;
		struct entry entry;

		if (!is_entry_name(item->d_name) ||
		    fstatat(writer->dir_fd, item->d_name, &status, AT_SYMLINK_NOFOLLOW))
			continue;
		g_strlcpy(entry.name, item->d_name, sizeof(entry.name));
		entry.is_a_strangers =
			strchr(entry.name, '-') && !g_str_has_prefix(entry.name, PART_PREFIX);
		entry.size = (u64)status.st_size;
		entry.used_unix_ns = MAX(time_ns(status.st_atim), time_ns(status.st_mtim));
		writer->size += entry.size;
		g_array_append_val(entries, entry);
	}
	if (dir)
		closedir(dir);
	g_array_sort(entries, entry_compare);
	return entries;
}

static bool has_room(const struct store_writer *writer, u64 size)
{
	return writer->size <= writer->size_limit && size <= writer->size_limit - writer->size;
}

static u64 own_size_sum(const GArray *entries)
{
	u64 size = 0;

	array_for_each(const struct entry, entry, entries)
		size += entry->is_a_strangers ? 0 : entry->size;
	return size;
}

/* What this recording has used stays, but half of the store is safe from strangers' files. */
static bool may_evict(const struct store_writer *writer, const struct entry *entry, u64 own_size,
		      bool for_stranger)
{
	if (entry->used_unix_ns >= writer->start_unix_ns)
		return entry->is_a_strangers && !for_stranger;
	return entry->is_a_strangers || !for_stranger ||
	       own_size - entry->size >= writer->size_limit / 2;
}

static void entries_evict(struct store_writer *writer, u64 size, bool for_stranger)
{
	g_autoptr(GArray) entries = entries_list(writer);
	u64 own_size = own_size_sum(entries);

	array_for_each(const struct entry, entry, entries) {
		if (has_room(writer, size))
			return;
		if (!may_evict(writer, entry, own_size, for_stranger) ||
		    unlinkat(writer->dir_fd, entry->name, 0))
			continue;
		writer->size -= entry->size;
		own_size -= entry->is_a_strangers ? 0 : entry->size;
	}
}

static bool room_make(struct store_writer *writer, u64 size, bool for_stranger, GError **error)
{
	struct statvfs disk;

	if (!has_room(writer, size) && size <= writer->size_limit)
		entries_evict(writer, size, for_stranger);
	if (!has_room(writer, size))
		return fail(error, "%s has no room within its limit; raise " SIZE_VARIABLE,
			    writer->dir);
	if (!fstatvfs(writer->dir_fd, &disk) && disk.f_blocks &&
	    disk.f_bavail * disk.f_frsize <
		    size + MIN(DISK_RESERVE, disk.f_blocks * disk.f_frsize / 10))
		return fail(error, "the disk of %s is nearly full", writer->dir);
	return true;
}

/* Stops early, without an error, if @from has shrunk. */
static bool bytes_copy(int from, int to, off_t size)
{
	off_t offset = 0;
	ssize_t copied;

	/* The first shares blocks where the file system can, but does not cross to another. */
	while (offset < size &&
	       copy_file_range(from, &offset, to, NULL, (size_t)(size - offset), 0) > 0)
		;
	do
		copied = TEMP_FAILURE_RETRY(sendfile(to, from, &offset, (size_t)(size - offset)));
	while (copied > 0);
	return !copied;
}

static bool copy_is_sound(int from, const struct stat *before, int copy, const struct file_id *id)
{
	struct file_id copied_id = file_id_of_fd(copy);
	struct stat after;

	return file_id_equal(&copied_id, id) && !fstat(from, &after) &&
	       after.st_size == before->st_size &&
	       time_ns(after.st_mtim) == time_ns(before->st_mtim);
}

static bool entry_write(struct store_writer *writer, const char *name, const struct file_id *id,
			int from, const struct stat *source, GError **error)
{
	g_autofree char *part =
		g_strdup_printf(PART_PREFIX "%08x%08x", g_random_int(), g_random_int());
	auto_close int fd = fd_checked(
		openat(writer->dir_fd, part, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
	bool is_fine = fd >= 0 && bytes_copy(from, fd, source->st_size);

	if (is_fine && copy_is_sound(from, source, fd, id)) {
		is_fine = !renameat(writer->dir_fd, part, writer->dir_fd, name);
		writer->size += (u64)source->st_size;
	}
	if (!is_fine)
		fail_errno(error, errno, "cannot write to %s", writer->dir);
	unlinkat(writer->dir_fd, part, 0);
	return is_fine;
}

static bool entry_add(struct store_writer *writer, const struct file_id *id, int fd, GError **error)
{
	g_autofree char *name = file_id_key(id);
	struct stat source, kept;

	if (fstat(fd, &source))
		return fail_errno(error, errno, "cannot examine a binary");
	if (!dir_open(writer, error))
		return false;
	/* A stripped copy has the same build ID; the fuller one wins. */
	if (!fstatat(writer->dir_fd, name, &kept, AT_SYMLINK_NOFOLLOW) && S_ISREG(kept.st_mode) &&
	    !uid_is_stranger(kept.st_uid) && kept.st_size >= source.st_size) {
		utimensat(writer->dir_fd, name, NULL, AT_SYMLINK_NOFOLLOW);
		return true;
	}
	return room_make(writer, (u64)source.st_size, id->claimant, error) &&
	       entry_write(writer, name, id, fd, &source, error);
}

/*
 * Under sudo the path is the invoking user's to shape, so root walks it with that user's rights.
 * These calls change the calling thread alone, which the C library's setgroups() would not.
 */
bool store_writer_add(struct store_writer *writer, const struct file_id *id, int fd, GError **error)
{
	const struct account *owner = writer->owner;
	bool is_added;

	if (owner->uid == geteuid())
		return entry_add(writer, id, fd, error);
	syscall(SYS_setgroups, 0, NULL);
	setfsgid(owner->gid);
	setfsuid(owner->uid);
	if ((uid_t)setfsuid((uid_t)-1) == owner->uid)
		is_added = entry_add(writer, id, fd, error);
	else
		is_added = fail(error, "cannot act as the owner of %s", writer->dir);
	setfsuid(geteuid());
	setfsgid(getegid());
	return is_added;
}
