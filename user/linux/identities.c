// SPDX-License-Identifier: GPL-2.0-only
#include "base/clock.h"
#include "base/file.h"
#include "base/table.h"
#include "capture/types/elf_headers.h"
#include "linux/boot_cache.h"
#include "linux/identities.h"

#define MAX_IDENTITIES 4096
#define CACHE_NAME "digests-1"
#define MAX_SAVED 256
#define LEAST_SAVED_SIZE (256 * KIB)
/* A file's times are coarse, so one that has just changed may change again and keep them. */
#define SETTLED_NS (100 * NS_PER_MS)

/* Any change to a file's contents changes one of these. */
struct version {
	u64 device;
	u64 inode;
	u64 size;
	u64 changed_ns;
};

struct saved_digest {
	struct version version;
	u8 bytes[16];
};

struct known_file {
	struct file_id id;
	u64 code_end_offset;
};

struct installed_file {
	struct version version;
	u64 mapped_device;
	u64 mapped_inode;
	struct known_file known;
};

struct identities {
	GHashTable *by_version; /* struct known_file by the bytes of a struct version */
	GHashTable *installed;	/* struct installed_file by path */
	GArray *digests;	/* of struct saved_digest, oldest first */
	bool has_new_digest;
	struct table sought;
};

static struct version version_of(const struct stat *status)
{
	return (struct version){ status->st_dev, status->st_ino, (u64)status->st_size,
				 timespec_ns(status->st_ctim) };
}

static void version_add(struct identities *identities, const struct version *version,
			const struct known_file *file)
{
	if (g_hash_table_size(identities->by_version) >= MAX_IDENTITIES)
		g_hash_table_remove_all(identities->by_version);
	g_hash_table_insert(identities->by_version, g_bytes_new(version, sizeof(*version)),
			    g_memdup2(file, sizeof(*file)));
}

struct identities *identities_new(void)
{
	g_autoptr(GBytes) saved = boot_cache_load(CACHE_NAME);
	struct identities *identities = g_new0(struct identities, 1);

	identities->by_version = g_hash_table_new_full(g_bytes_hash, g_bytes_equal,
						       (GDestroyNotify)g_bytes_unref, g_free);
	identities->installed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	identities->digests = g_array_new(FALSE, FALSE, sizeof(struct saved_digest));
	if (saved)
		g_array_append_vals(identities->digests, g_bytes_get_data(saved, NULL),
				    (guint)(g_bytes_get_size(saved) / sizeof(struct saved_digest)));
	return identities;
}

void identities_free(struct identities *identities)
{
	GArray *digests = identities->digests;

	if (identities->has_new_digest) {
		g_autoptr(GBytes) bytes =
			g_bytes_new(digests->data, digests->len * sizeof(struct saved_digest));

		boot_cache_save(CACHE_NAME, bytes);
	}
	g_array_unref(digests);
	table_deinit(&identities->sought);
	g_hash_table_unref(identities->installed);
	g_hash_table_unref(identities->by_version);
	g_free(identities);
}

static struct file_id digest_recall(const struct identities *identities,
				    const struct version *version)
{
	array_for_each(const struct saved_digest, saved, identities->digests)
		if (!memcmp(&saved->version, version, sizeof(*version)))
			return file_id_make(FILE_ID_DIGEST, saved->bytes, sizeof(saved->bytes));
	return (struct file_id){};
}

/*
 * A time in whole seconds is of a coarse file system, or is the fixed time of an image, whose
 * successor may be mounted as the same device.
 */
static void digest_keep(struct identities *identities, const struct version *version,
			const struct file_id *id, u64 read_unix_ns)
{
	struct saved_digest saved = { *version };

	if (id->kind != FILE_ID_DIGEST || version->size < LEAST_SAVED_SIZE ||
	    !(version->changed_ns % NS_PER_S) || version->changed_ns + SETTLED_NS > read_unix_ns)
		return;
	memcpy(saved.bytes, id->bytes, sizeof(saved.bytes));
	if (identities->digests->len >= MAX_SAVED)
		g_array_remove_index(identities->digests, 0);
	g_array_append_val(identities->digests, saved);
	identities->has_new_digest = true;
}

static struct known_file file_learn(struct identities *identities, int fd,
				    const struct stat *status)
{
	struct version version = version_of(status);
	g_autoptr(GBytes) key = g_bytes_new_static(&version, sizeof(version));
	const struct known_file *known = g_hash_table_lookup(identities->by_version, key);
	g_auto(ElfHeaders) headers = {};
	struct known_file file;
	struct file_id id;

	if (known)
		return *known;
	id = digest_recall(identities, &version);
	if (id.kind) {
		id.claimant = file_claimant(status);
	} else {
		u64 now_ns = clock_ns(CLOCK_REALTIME);

		id = file_id_of_fd(fd);
		digest_keep(identities, &version, &id, now_ns);
	}
	elf_segments_init(&headers, (struct elf_input){ fd });
	file = (struct known_file){ id, elf_code_end_offset(&headers) };
	version_add(identities, &version, &file);
	return file;
}

struct file_id identity_read(struct identities *identities, int fd, const struct stat *status)
{
	return file_learn(identities, fd, status).id;
}

bool identity_has_code(struct identities *identities, int fd, const struct stat *status,
		       u64 file_offset)
{
	return file_offset < file_learn(identities, fd, status).code_end_offset;
}

bool identity_first_sought(struct identities *identities, u32 pid, u64 inode)
{
	u64 key = hash_u64(inode) ^ pid;

	if (table_get(&identities->sought, key))
		return false;
	if (identities->sought.count >= MAX_IDENTITIES)
		table_clear(&identities->sought);
	table_put(&identities->sought, key, true);
	return true;
}

bool file_is_installed(const char *path, const struct stat *status)
{
	static const char *const prefixes[] = { "/usr/",       "/lib/",	      "/lib32/",
						"/lib64/",     "/bin/",	      "/sbin/",
						"/nix/store/", "/gnu/store/", "/snap/" };
	struct stat there;

	if (g_str_has_prefix(path, "/usr/local/") || g_str_has_prefix(path, "/usr/src/") ||
	    status->st_uid)
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
		if (g_str_has_prefix(path, prefixes[i]))
			return !stat(path, &there) && there.st_size == status->st_size &&
			       there.st_mtime == status->st_mtime;
	return false;
}

void identity_note(struct identities *identities, const char *path, int fd,
		   const struct stat *status, u64 device, u64 inode)
{
	struct installed_file file = { version_of(status), device, inode,
				       file_learn(identities, fd, status) };

	if (file.known.id.claimant || !file_is_installed(path, status))
		return;
	if (g_hash_table_size(identities->installed) >= MAX_IDENTITIES)
		g_hash_table_remove_all(identities->installed);
	g_hash_table_insert(identities->installed, g_strdup(path), g_memdup2(&file, sizeof(file)));
}

struct file_id identity_of_installed(const struct identities *identities, const char *path,
				     u64 device, u64 inode, u64 file_offset)
{
	const struct installed_file *file = g_hash_table_lookup(identities->installed, path);
	struct version version;
	struct stat status;

	if (!file || file->mapped_device != device || file->mapped_inode != inode ||
	    file_offset >= file->known.code_end_offset || stat(path, &status))
		return (struct file_id){};
	version = version_of(&status);
	return memcmp(&version, &file->version, sizeof(version)) ? (struct file_id){} :
								   file->known.id;
}
