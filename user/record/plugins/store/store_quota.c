// SPDX-License-Identifier: GPL-2.0-only
#include <dirent.h>
#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/shortage.h"
#include "capture/outline.h"
#include "capture/types/file_id.h"
#include "record/plugins/store/store_quota.h"

struct entry {
	char name[2 * FILE_ID_MAX_SIZE + sizeof("-4294967295" OUTLINE_SUFFIX)];
	bool is_a_strangers;
	bool is_outline;
	bool is_temp;
	bool is_gone;
	u64 size;
	u64 used_unix_ns;
};

/* One eviction, or a dry run of it. */
struct eviction {
	struct store_quota *quota;
	const struct store_newcomer *newcomer;
	bool is_dry_run;
	u64 size;
	u64 own_size; /* of what is no stranger's */
	u64 outlines_size;
};

static bool entry_parse(struct entry *entry, const char *name)
{
	bool is_temp = g_str_has_prefix(name, STORE_TEMP_PREFIX);
	const char *key = name + (is_temp ? strlen(STORE_TEMP_PREFIX) : 0);
	const char *suffix = key + strspn(key, "0123456789abcdef-");

	*entry = (struct entry){ .is_a_strangers = strchr(key, '-'),
				 .is_outline = g_str_equal(suffix, OUTLINE_SUFFIX),
				 .is_temp = is_temp };
	return (!*suffix || entry->is_outline) &&
	       g_strlcpy(entry->name, name, sizeof(entry->name)) < sizeof(entry->name);
}

/* The least recently used first, but strangers' outlines before all others. */
static int entry_compare(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	return COMPARE(b->is_outline && b->is_a_strangers, a->is_outline && a->is_a_strangers) ?:
		       COMPARE(a->used_unix_ns, b->used_unix_ns);
}

static GArray *entries_list(int dir_fd)
{
	GArray *entries = g_array_new(FALSE, FALSE, sizeof(struct entry));
	DIR *dir = fdopendir(fd_checked(openat(dir_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC)));

	for (const struct dirent *item; dir && (item = readdir(dir));) {
		struct stat status;
		struct entry entry;

		if (!entry_parse(&entry, item->d_name) ||
		    fstatat(dir_fd, item->d_name, &status, AT_SYMLINK_NOFOLLOW))
			continue;
		entry.size = (u64)status.st_size;
		entry.used_unix_ns = MAX(timespec_ns(status.st_atim), timespec_ns(status.st_mtim));
		g_array_append_val(entries, entry);
	}
	if (dir)
		closedir(dir);
	g_array_sort(entries, entry_compare);
	return entries;
}

static bool fits(const struct store_quota *quota, u64 used, u64 size)
{
	return used <= quota->size_limit && size <= quota->size_limit - used;
}

static void sizes_add(struct eviction *eviction, const struct entry *entry, u64 size)
{
	eviction->size += size;
	eviction->own_size += entry->is_a_strangers ? 0 : size;
	eviction->outlines_size += entry->is_outline ? size : 0;
}

/* Half of the store is safe from strangers' files. */
static bool may_evict(const struct eviction *eviction, const struct entry *entry)
{
	const struct store_newcomer *newcomer = eviction->newcomer;

	if (newcomer->is_a_strangers && !entry->is_a_strangers &&
	    eviction->own_size - entry->size < eviction->quota->size_limit / 2)
		return false;
	if (entry->used_unix_ns < eviction->quota->start_unix_ns)
		return true;
	return (entry->is_a_strangers && !newcomer->is_a_strangers) ||
	       (newcomer->is_outline && !entry->is_outline && !entry->is_temp);
}

static bool whole_exists(const struct store_quota *quota, const struct entry *outline)
{
	g_autofree char *name = g_strndup(outline->name, strcspn(outline->name, "."));

	return !faccessat(quota->dir_fd, name, F_OK, AT_SYMLINK_NOFOLLOW);
}

static bool entry_remove(struct eviction *eviction, const struct entry *entry)
{
	struct store_quota *quota = eviction->quota;
	u64 size = 0;
	bool has_outline = !entry->is_outline && !entry->is_temp &&
			   quota->outline(quota->context, entry->name, &size);

	sizes_add(eviction, &(struct entry){ .is_a_strangers = entry->is_a_strangers, true }, size);
	if (shortage_has_occurred() || unlinkat(quota->dir_fd, entry->name, 0))
		return false;
	if (has_outline)
		quota->shrunk_count++;
	else if (entry->is_outline ? !whole_exists(quota, entry) : !entry->is_temp)
		quota->gone_count++;
	return true;
}

/* Evicts whole files, or else outlines for as long as they take more than @outlines_limit. */
static void entries_evict(struct eviction *eviction, GArray *entries, bool takes_outlines,
			  u64 outlines_limit)
{
	array_for_each(struct entry, entry, entries) {
		if (fits(eviction->quota, eviction->size, eviction->newcomer->size) ||
		    (takes_outlines && eviction->outlines_size <= outlines_limit))
			return;
		if (entry->is_gone || entry->is_outline != takes_outlines ||
		    !may_evict(eviction, entry))
			continue;
		entry->is_gone = eviction->is_dry_run || entry_remove(eviction, entry);
		if (entry->is_gone)
			sizes_add(eviction, entry, -entry->size);
	}
}

static bool eviction_run(struct eviction eviction, GArray *entries)
{
	struct store_quota *quota = eviction.quota;

	array_for_each(struct entry, entry, entries) {
		entry->is_gone = false;
		sizes_add(&eviction, entry, entry->size);
	}
	quota->size = eviction.size;
	entries_evict(&eviction, entries, true, quota->size_limit / 2);
	entries_evict(&eviction, entries, false, 0);
	if (eviction.newcomer->is_outline)
		entries_evict(&eviction, entries, true, 0);
	if (!eviction.is_dry_run)
		quota->size = eviction.size;
	return fits(quota, eviction.size, eviction.newcomer->size);
}

/* The size is counted anew for each eviction, since other recordings share the store. */
bool store_quota_make_room(struct store_quota *quota, const struct store_newcomer *newcomer)
{
	g_autoptr(GArray) entries = NULL;

	if (fits(quota, quota->size, newcomer->size))
		return true;
	entries = entries_list(quota->dir_fd);
	return eviction_run((struct eviction){ quota, newcomer, true }, entries) &&
	       eviction_run((struct eviction){ quota, newcomer, false }, entries);
}
