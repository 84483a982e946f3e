// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/statvfs.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/safe_path.h"
#include "base/shortage.h"
#include "record/plugins/store/outline_writer.h"
#include "record/plugins/store/store_writer.h"

#define COPY_STEP ((off_t)MIB)
#define DISK_RESERVE (512 * MIB) /* the capture may be on the same disk */

/* A file to be added, under the name of its identity. */
struct original {
	const char *name;
	struct file_id id;
	int fd;
	struct stat status;
};

static bool whole_shrink(void *context, const char *name, u64 *size);

bool store_writer_init(struct store_writer *writer, const struct account *owner,
		       struct pacer *pacer, GError **error)
{
	*writer = (struct store_writer){ .owner = owner, .pacer = pacer };
	writer->quota = (struct store_quota){
		.dir_fd = -1,
		.start_unix_ns = clock_ns(CLOCK_REALTIME_COARSE),
		.size = UINT64_MAX,
		.outline = whole_shrink,
		.context = writer,
	};
	if (!store_size_limit(&writer->quota.size_limit, error))
		return false;
	writer->dir = store_dir();
	return true;
}

void store_writer_deinit(struct store_writer *writer)
{
	fd_close(&writer->quota.dir_fd);
	g_clear_error(&writer->refusal);
	g_free(writer->dir);
}

static bool dir_open(struct store_writer *writer, GError **error)
{
	const char *dir = writer->dir;
	auto_close int fd = -1;
	struct stat status;

	if (writer->quota.dir_fd >= 0)
		return true;
	fd = directory_make(dir);
	if (fd < 0 || fstat(fd, &status))
		return fail(error, "cannot use %s: %s", dir, safe_path_strerror(errno));
	if (status.st_uid != writer->owner->uid)
		return fail(error, "%s belongs to another user", dir);
	writer->quota.dir_fd = g_steal_fd(&fd);
	return true;
}

static bool disk_check(const struct store_writer *writer, u64 size, GError **error)
{
	struct statvfs disk;

	if (!fstatvfs(writer->quota.dir_fd, &disk) && disk.f_blocks &&
	    disk.f_bavail * disk.f_frsize <
		    size + MIN(DISK_RESERVE, disk.f_blocks * disk.f_frsize / 10))
		return fail(error, "the disk of %s is nearly full", writer->dir);
	return true;
}

static bool room_make(struct store_writer *writer, const struct store_newcomer *newcomer,
		      GError **error)
{
	return store_quota_make_room(&writer->quota, newcomer) ||
	       fail(error, "%s has no room within its limit; raise " STORE_SIZE_VARIABLE,
		    writer->dir);
}

/* Stops early, without an error, if @from has shrunk. */
static bool bytes_copy(int from, int to, off_t size, struct pacer *pacer)
{
	bool may_share = true;
	ssize_t copied = 1;

	for (off_t offset = 0; offset < size && copied > 0;) {
		size_t step = (size_t)MIN(size - offset, COPY_STEP);

		pacer_wait(pacer);
		/* copy_file_range() can share blocks, but only within a file system. */
		may_share = may_share && copy_file_range(from, &offset, to, NULL, step, 0) > 0;
		if (!may_share)
			copied = TEMP_FAILURE_RETRY(sendfile(to, from, &offset, step));
	}
	return copied >= 0;
}

static bool is_unchanged(const struct original *original)
{
	struct stat now;

	return !fstat(original->fd, &now) && now.st_size == original->status.st_size &&
	       timespec_ns(now.st_mtim) == timespec_ns(original->status.st_mtim);
}

static bool has_identity(int fd, const struct file_id *id)
{
	struct file_id found = file_id_of_fd(fd);

	return file_id_equal(&found, id);
}

/* An unfinished entry, which is removed unless it has been renamed. */
struct temp_file {
	struct store_writer *writer;
	char *name;
	int fd;
};

static struct temp_file temp_create(struct store_writer *writer)
{
	char *name = g_strdup_printf(STORE_TEMP_PREFIX "%08x%08x", g_random_int(), g_random_int());
	int fd = openat(writer->quota.dir_fd, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	return (struct temp_file){ writer, name, fd_checked(fd) };
}

static void temp_deinit(struct temp_file *temp)
{
	unlinkat(temp->writer->quota.dir_fd, temp->name, 0);
	fd_close(&temp->fd);
	g_free(temp->name);
}

static bool fail_write(const struct store_writer *writer, GError **error)
{
	return fail_errno(error, errno, "cannot write to %s", writer->dir);
}

static bool temp_rename(const struct temp_file *temp, const char *name, GError **error)
{
	int dir_fd = temp->writer->quota.dir_fd;

	return !renameat(dir_fd, temp->name, dir_fd, name) || fail_write(temp->writer, error);
}

static bool whole_write(struct store_writer *writer, const struct original *original,
			GError **error)
{
	__attribute__((cleanup(temp_deinit))) struct temp_file temp = temp_create(writer);

	if (temp.fd < 0 ||
	    !bytes_copy(original->fd, temp.fd, original->status.st_size, writer->pacer))
		return fail_write(writer, error);
	if (!has_identity(temp.fd, &original->id) || !is_unchanged(original))
		return true;
	writer->quota.size += (u64)original->status.st_size;
	return temp_rename(&temp, original->name, error);
}

static bool whole_add(struct store_writer *writer, const struct original *original, GError **error)
{
	struct store_newcomer newcomer = { (u64)original->status.st_size,
					   .is_a_strangers = original->id.claimant };

	return room_make(writer, &newcomer, error) && disk_check(writer, newcomer.size, error) &&
	       whole_write(writer, original, error);
}

static bool is_trusted(const struct stat *entry)
{
	return S_ISREG(entry->st_mode) && !uid_is_stranger(entry->st_uid);
}

/* A stripped copy has the same build ID; the fuller one wins. */
static bool whole_is_kept(const struct store_writer *writer, const struct original *original)
{
	struct stat kept;

	return !fstatat(writer->quota.dir_fd, original->name, &kept, AT_SYMLINK_NOFOLLOW) &&
	       is_trusted(&kept) && kept.st_size >= original->status.st_size;
}

/* Here too, the outline of the fuller file wins. */
static bool outline_is_kept(const struct store_writer *writer, const char *name, off_t file_size)
{
	struct outline_header header;
	struct stat kept;
	auto_close int fd = file_open_regular_at(writer->quota.dir_fd, name, O_NOFOLLOW, &kept);

	return fd >= 0 && is_trusted(&kept) && file_read_at(fd, &header, sizeof(header), 0) &&
	       !memcmp(header.magic, OUTLINE_MAGIC, sizeof(header.magic)) &&
	       header.file_size >= (u64)file_size;
}

static bool outline_put(const struct temp_file *temp, const struct outline_plan *plan, int from,
			u64 *size)
{
	if (temp->fd < 0 || !outline_write(plan, from, temp->fd, temp->writer->pacer))
		return false;
	*size = (u64)lseek(temp->fd, 0, SEEK_CUR);
	return true;
}

static bool outline_add(struct store_writer *writer, const struct original *original,
			const struct outline_plan *plan, const char *name, GError **error)
{
	__attribute__((cleanup(temp_deinit))) struct temp_file temp = temp_create(writer);
	struct store_newcomer newcomer = { .is_outline = true,
					   .is_a_strangers = original->id.claimant };
	u64 size;

	if (!outline_put(&temp, plan, original->fd, &size))
		return fail_write(writer, error);
	if (!has_identity(original->fd, &original->id) || !is_unchanged(original))
		return true;
	/* The temporary file is in the store already, where a new count would find it. */
	writer->quota.size += MIN(size, UINT64_MAX - writer->quota.size);
	if (room_make(writer, &newcomer, error))
		return temp_rename(&temp, name, error);
	writer->quota.size = UINT64_MAX;
	return false;
}

static bool whole_shrink(void *context, const char *name, u64 *size)
{
	struct store_writer *writer = context;
	__attribute__((cleanup(temp_deinit))) struct temp_file temp = temp_create(writer);
	g_autofree char *outline_name = g_strconcat(name, OUTLINE_SUFFIX, NULL), *hex = NULL;
	g_auto(OutlinePlan) plan = {};
	struct stat whole;
	auto_close int fd = file_open_regular_at(writer->quota.dir_fd, name, O_NOFOLLOW, &whole);
	struct file_id id;

	if (fd < 0 || !is_trusted(&whole))
		return false;
	if (outline_is_kept(writer, outline_name, whole.st_size))
		return true;
	/* Readers trust an outline by its name, so check that the whole file has that identity. */
	id = file_id_of_fd(fd);
	hex = file_id_hex(&id);
	return id.kind && strlen(hex) == strcspn(name, "-") && g_str_has_prefix(name, hex) &&
	       outline_plan_init(&plan, fd) && outline_put(&temp, &plan, fd, size) &&
	       !futimens(temp.fd, (struct timespec[]){ whole.st_atim, whole.st_mtim }) &&
	       temp_rename(&temp, outline_name, NULL);
}

static bool entry_touch(const struct store_writer *writer, const char *name)
{
	utimensat(writer->quota.dir_fd, name, NULL, AT_SYMLINK_NOFOLLOW);
	return true;
}

static bool entry_add(struct store_writer *writer, const struct file_id *id, int fd, bool is_whole,
		      GError **error)
{
	g_autofree char *name = file_id_key(id);
	g_autofree char *outline_name = g_strconcat(name, OUTLINE_SUFFIX, NULL);
	struct original original = { name, *id, fd };
	g_auto(OutlinePlan) plan = {};
	g_autoptr(GError) refusal = NULL;

	if (fstat(fd, &original.status))
		return fail_errno(error, errno, "cannot examine a binary");
	if (!dir_open(writer, error))
		return false;
	if (whole_is_kept(writer, &original) ||
	    (is_whole && whole_add(writer, &original, &refusal))) {
		entry_touch(writer, outline_name);
		return entry_touch(writer, name);
	}
	if (!writer->refusal)
		writer->refusal = g_steal_pointer(&refusal);
	if (outline_is_kept(writer, outline_name, original.status.st_size))
		return entry_touch(writer, outline_name);
	if (!has_identity(fd, id))
		return true;
	if (!outline_plan_init(&plan, fd))
		return whole_add(writer, &original, error);
	return disk_check(writer, 0, error) &&
	       outline_add(writer, &original, &plan, outline_name, error);
}

static bool owner_become(const struct store_writer *writer, GError **error)
{
	return account_act_as(writer->owner) ||
	       fail(error, "cannot act as the owner of %s", writer->dir);
}

bool store_writer_has(struct store_writer *writer, const struct file_id *id,
		      const struct stat *status)
{
	g_autofree char *name = file_id_key(id);
	bool has = owner_become(writer, NULL) && dir_open(writer, NULL) &&
		   whole_is_kept(writer, &(struct original){ name, .status = *status });

	account_leave(writer->owner);
	return has;
}

bool store_writer_add(struct store_writer *writer, const struct file_id *id, int fd, bool is_whole,
		      GError **error)
{
	bool is_added = owner_become(writer, error) && entry_add(writer, id, fd, is_whole, error);

	account_leave(writer->owner);
	return is_added;
}

static void loss_append(GString *text, u64 count, const char *loss)
{
	if (count)
		g_string_append_printf(text, "%s%" PRIu64 " older %s %s", text->len ? " and " : "",
				       count, count == 1 ? "binary" : "binaries", loss);
}

char *store_writer_describe_losses(const struct store_writer *writer)
{
	g_autoptr(GString) text = g_string_new(NULL);

	loss_append(text, writer->quota.shrunk_count,
		    "kept names and unwind rules but lost code and lines");
	loss_append(text, writer->quota.gone_count, "went altogether");
	if (!text->len)
		return NULL;
	return g_strdup_printf("the store was full, so %s; to keep more, raise " STORE_SIZE_VARIABLE
			       ", or pack captures with 'blip archive'",
			       text->str);
}
