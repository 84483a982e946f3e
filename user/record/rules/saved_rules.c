// SPDX-License-Identifier: GPL-2.0-only
#include "record/rules/saved_rules.h"

#include <capstone.h>
#include <dirent.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/safe_path.h"
#include "base/shortage.h"
#include "capture/store.h"
#include "linux/file_identity.h"
#include "record/rules/rule_finder.h"

#define MAX_TOTAL_SIZE (64 * MIB)
/* Sizes count in whole steps, which also limits the number of files. */
#define SIZE_STEP (32 * KIB)
/* A checksum, and the stamp of the binary. */
#define HEAD_SIZE (2 * sizeof(u64))

struct saved_file {
	char *name;
	u64 used_ns;
	u64 size;
};

void saved_rules_init(struct saved_rules *saved, const struct account *owner)
{
	u64 store_size;

	*saved = (struct saved_rules){ .owner = owner, .dir_fd = -1 };
	if (store_size_limit(&store_size, NULL) && store_size)
		saved->dir = cache_path("rules");
}

/* Another build of blip, or of a library that it asks, may find other rules. */
static u64 seed_find(void)
{
	auto_close int fd = file_open_regular("/proc/self/exe", NULL);
	struct file_id own = fd < 0 ? (struct file_id){} : file_id_of_fd(fd);
	const char *libdw = dwfl_version(NULL);
	u64 libraries = XXH3_64bits_withSeed(libdw, strlen(libdw), cs_version(NULL, NULL));

	return own.kind ? XXH3_64bits_withSeed(own.bytes, own.size, libraries) : 0;
}

static bool dir_open(struct saved_rules *saved)
{
	struct stat status;

	if (saved->dir_fd >= 0)
		return true;
	saved->dir_fd = directory_make(saved->dir);
	if (saved->dir_fd >= 0 &&
	    (fstat(saved->dir_fd, &status) || status.st_uid != saved->owner->uid))
		fd_close(&saved->dir_fd);
	return saved->dir_fd >= 0;
}

/* After true, call account_leave(). */
static bool dir_enter(struct saved_rules *saved)
{
	if (!saved->dir)
		return false;
	saved->seed = saved->seed ?: seed_find();
	if (saved->seed && account_act_as(saved->owner) && dir_open(saved))
		return true;
	account_leave(saved->owner);
	g_clear_pointer(&saved->dir, g_free);
	return false;
}

/* It comes first in a file, and also tells a file that another recording is still writing. */
static u64 checksum_of(const struct saved_rules *saved, const char *name, const u8 *file,
		       size_t size)
{
	return XXH3_64bits_withSeed(file + sizeof(u64), size - sizeof(u64),
				    XXH3_64bits_withSeed(name, strlen(name), saved->seed));
}

static struct rule_set *set_read(const struct saved_rules *saved, const char *name, u64 *stamp)
{
	struct stat status;
	auto_close int fd = file_open_regular_at(saved->dir_fd, name, O_NOFOLLOW, &status);
	size_t size = fd < 0 ? 0 : (size_t)status.st_size;
	g_autofree u8 *bytes = NULL;
	struct cursor in;

	if (size < HEAD_SIZE || size > HEAD_SIZE + RULE_SET_MAX_SAVED_SIZE ||
	    file_claimant(&status))
		return NULL;
	bytes = g_malloc(size);
	in = cursor_over(bytes, size);
	if (!file_read_at(fd, bytes, size, 0) ||
	    cursor_u64(&in) != checksum_of(saved, name, bytes, size))
		return NULL;
	futimens(fd, NULL);
	*stamp = cursor_u64(&in);
	return rule_set_new(in);
}

static bool may_have_stamp(const struct record_mapping *mapping, u64 stamp)
{
	for (int route = ROUTE_COUNT - 1; route >= 0; route--) {
		g_autofree char *path = route_path(route, mapping);
		struct stat status;

		if (!stat(path, &status) && file_stamp(&status) == stamp)
			return true;
	}
	return false;
}

struct rule_set *saved_rules_load(struct saved_rules *saved, const struct record_mapping *mapping,
				  u64 *stamp)
{
	g_autofree char *name = file_id_key(&mapping->id);
	struct rule_set *set = NULL;

	if (dir_enter(saved)) {
		set = set_read(saved, name, stamp);
		account_leave(saved->owner);
	}
	if (set && (!*stamp || may_have_stamp(mapping, *stamp)))
		return set;
	g_clear_pointer(&set, rule_set_free);
	*stamp = 0;
	return rule_set_new((struct cursor){});
}

static u64 counted_size(u64 size)
{
	return (size / SIZE_STEP + 1) * SIZE_STEP;
}

/* A rename over the old file would make ext4 write the new one out at once. */
static void file_write(struct saved_rules *saved, const char *name, const struct buffer *bytes)
{
	auto_close int fd = -1;
	struct stat old;

	if (fstatat(saved->dir_fd, name, &old, AT_SYMLINK_NOFOLLOW) ||
	    counted_size((u64)old.st_size) < counted_size(buffer_size(bytes)))
		saved->has_grown = true;
	unlinkat(saved->dir_fd, name, 0);
	fd = openat(saved->dir_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd >= 0 && !fd_write_whole(fd, bytes->bytes, buffer_size(bytes)))
		unlinkat(saved->dir_fd, name, 0);
}

void saved_rules_save(struct saved_rules *saved, const struct file_id *id, u64 stamp,
		      const struct rule_set *set)
{
	g_autofree char *name = file_id_key(id);
	struct buffer bytes = {};
	u64 checksum = 0;

	buffer_append(&bytes, (u64[]){ checksum, stamp }, HEAD_SIZE);
	if (saved->dir && rule_set_save(set, &bytes) && dir_enter(saved)) {
		checksum = checksum_of(saved, name, bytes.bytes, buffer_size(&bytes));
		memcpy(bytes.bytes, &checksum, sizeof(checksum));
		file_write(saved, name, &bytes);
		account_leave(saved->owner);
	}
	buffer_deinit(&bytes);
}

static int newest_first(const void *a, const void *b)
{
	const struct saved_file *first = a, *second = b;

	return (first->used_ns < second->used_ns) - (first->used_ns > second->used_ns);
}

/* A link may have made any directory this one, and its other files are not the cache's. */
static int is_key(const struct dirent *entry)
{
	return !entry->d_name[strspn(entry->d_name, "0123456789abcdef-")];
}

static void oldest_remove(int dir_fd)
{
	g_autoptr(GArray) files = g_array_new(FALSE, FALSE, sizeof(struct saved_file));
	struct dirent **entries = NULL;
	int count = scandirat(dir_fd, ".", &entries, is_key, NULL);
	u64 total = 0;

	for (int i = 0; i < count; i++) {
		struct stat status;

		if (!fstatat(dir_fd, entries[i]->d_name, &status, AT_SYMLINK_NOFOLLOW) &&
		    S_ISREG(status.st_mode))
			g_array_append_vals(files,
					    &(struct saved_file){ entries[i]->d_name,
								  timespec_ns(status.st_mtim),
								  (u64)status.st_size },
					    1);
	}
	g_array_sort(files, newest_first);
	array_for_each(const struct saved_file, file, files) {
		total += counted_size(file->size);
		if (total > MAX_TOTAL_SIZE)
			unlinkat(dir_fd, file->name, 0);
	}
	for (int i = 0; i < count; i++)
		free(entries[i]);
	free(entries);
}

void saved_rules_close(struct saved_rules *saved)
{
	if (saved->has_grown && dir_enter(saved)) {
		oldest_remove(saved->dir_fd);
		account_leave(saved->owner);
	}
	fd_close(&saved->dir_fd);
	g_clear_pointer(&saved->dir, g_free);
}
