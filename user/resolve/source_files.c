// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <string.h>

#include "base/file.h"
#include "base/real_path.h"
#include "base/safe_path.h"
#include "resolve/binary.h"
#include "resolve/locate/finder.h"
#include "resolve/source_files.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct sources {
	struct resolver *resolver;
	struct sources_options options;
	GHashTable *files;
};

/* What a source file has to match. */
struct expectation {
	struct source_facts facts;
	u64 built_unix_ns; /* or some time after that */
	u32 claimant;	   /* who chose the path, if that is a stranger */
};

const struct source_state_text *source_state_text(enum source_state state)
{
	static const struct source_state_text texts[] = {
		[SOURCE_VERIFIED] = { "verified", "matches the binary's checksum" },
		[SOURCE_PLAUSIBLE] = { "plausible",
				       "is older than the binary, which has no checksum of it" },
		[SOURCE_NEWER] = { "newer",
				   "is newer than the binary, so its lines may not match" },
		[SOURCE_TOO_SHORT] = { "too_short",
				       "does not match the binary, which has code for lines past its end" },
		[SOURCE_DIFFERENT] = { "different",
				       "does not match the binary: it has changed since it was compiled" },
		[SOURCE_MISSING] = { "missing",
				     "was not found; say where it is with --source-map OLD=NEW" },
		[SOURCE_UNREADABLE] = { "unreadable", "cannot be read; check its permissions" },
		[SOURCE_NOT_A_FILE] = { "not_a_file", "is not a regular file, and was left alone" },
		[SOURCE_TOO_LARGE] = { "too_large", "is larger than 64 MiB, and was left alone" },
		[SOURCE_WITHHELD] = { "withheld",
				      "was left alone, as another user chose this path; name its directory with --source-map OLD=NEW" },
		[SOURCE_OUTSIDE] = { "outside",
				     "was left out, as the capture may have been made elsewhere; name its directory with --source-map DIR=DIR" },
	};

	return &texts[state];
}

static void source_file_free(void *data)
{
	struct source_file *file = data;

	g_ptr_array_unref(file->lines);
	g_free(file->text);
	g_free(file->real_path);
	g_free(file->found_path);
	g_free(file->path);
	g_free(file);
}

struct sources *sources_new(struct resolver *resolver, const struct sources_options *options)
{
	struct sources *sources = g_new(struct sources, 1);

	*sources = (struct sources){
		.resolver = resolver,
		.options = *options,
		.files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, source_file_free),
	};
	return sources;
}

void sources_free(struct sources *sources)
{
	g_hash_table_unref(sources->files);
	g_free(sources);
}

static u64 changed_unix_ns(const struct stat *status)
{
	return (u64)MAX(status->st_mtim.tv_sec, 0) * NS_PER_S + (u64)status->st_mtim.tv_nsec;
}

static bool md5_matches(const char *text, size_t size, const u8 *md5)
{
	g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_MD5);
	u8 digest[SOURCE_MD5_SIZE];
	gsize length = sizeof(digest);

	g_checksum_update(checksum, (const u8 *)text, (gssize)size);
	g_checksum_get_digest(checksum, digest, &length);
	return !memcmp(digest, md5, sizeof(digest));
}

/* As compilers count them: a line ends with LF, CR LF or a lone CR. */
static void lines_split(struct source_file *file, size_t size)
{
	char *at = file->text, *end = at + size;

	for (char *zero = at; (zero = memchr(zero, 0, (size_t)(end - zero)));)
		*zero = '\xff';
	at += g_str_has_prefix(at, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
	while (at < end) {
		char *stop = at + strcspn(at, "\r\n");

		g_ptr_array_add(file->lines, at);
		at = stop + 1 + (stop[0] == '\r' && stop[1] == '\n');
		*stop = '\0';
	}
}

static enum source_state text_judge(struct source_file *file, const struct stat *status,
				    const struct expectation *expected)
{
	const struct source_facts *facts = &expected->facts;
	size_t size = (size_t)status->st_size;
	bool has_same_sum = facts->md5 && md5_matches(file->text, size, facts->md5);

	lines_split(file, size);
	if (facts->md5)
		return has_same_sum ? SOURCE_VERIFIED : SOURCE_DIFFERENT;
	if (facts->size && facts->size != size)
		return SOURCE_DIFFERENT;
	if (facts->last_line > file->lines->len)
		return SOURCE_TOO_SHORT;
	if (facts->unix_s)
		return changed_unix_ns(status) / NS_PER_S > facts->unix_s ? SOURCE_NEWER :
									    SOURCE_PLAUSIBLE;
	return changed_unix_ns(status) > expected->built_unix_ns ? SOURCE_NEWER : SOURCE_PLAUSIBLE;
}

/* A stranger who chose the path must be able to read it, or a secret could end up in a page. */
static enum source_state text_read(struct source_file *file, bool is_vouched,
				   const struct expectation *expected)
{
	struct stat status;
	auto_close int fd = file_open_unplanted(file->found_path, &status);

	if (fd < 0 ? errno == EPLANTED :
		     expected->claimant && !is_vouched && !file_is_open_to(fd, expected->claimant))
		return SOURCE_WITHHELD;
	if (fd < 0 && (errno == ENOENT || errno == ENOTDIR))
		return SOURCE_MISSING;
	if (fd < 0)
		return errno == EISDIR || errno == ENODEV ? SOURCE_NOT_A_FILE : SOURCE_UNREADABLE;
	file->real_path = real_path_of(fd);
	if ((u64)status.st_size > SOURCE_MAX_SIZE)
		return SOURCE_TOO_LARGE;
	file->text = g_malloc0((size_t)status.st_size + 1);
	if (!file_read_at(fd, file->text, (size_t)status.st_size, 0))
		return SOURCE_UNREADABLE;
	return text_judge(file, &status, expected);
}

/* A verified file is no secret from the maker of the binary, who had its checksum. */
static bool is_outside(const struct sources *sources, const struct source_file *file)
{
	const GArray *maps = sources->options.maps;

	if (!sources->options.foreign_capture || file->state == SOURCE_VERIFIED ||
	    file->state >= SOURCE_MISSING)
		return false;
	for (u32 i = 0; maps && i < maps->len; i++)
		if (real_path_is_within(file->real_path,
					g_array_index(maps, struct source_map, i).to))
			return false;
	return !real_path_is_in_project(file->real_path);
}

static struct source_file *candidate_read(const struct sources *sources, const char *path,
					  const struct candidate_path *candidate,
					  const struct expectation *expected)
{
	struct source_file *file = g_new0(struct source_file, 1);

	file->path = g_strdup(path);
	file->found_path = g_strdup(candidate->path);
	file->lines = g_ptr_array_new();
	file->state = text_read(file, candidate->is_vouched, expected);
	if (is_outside(sources, file)) {
		file->state = SOURCE_OUTSIDE;
		g_ptr_array_set_size(file->lines, 0);
		g_clear_pointer(&file->text, g_free);
	}
	if (file->state == SOURCE_MISSING)
		g_clear_pointer(&file->found_path, g_free);
	return file;
}

/* What is left of @path below the directory of @map, or NULL. */
static const char *map_rest(const struct source_map *map, const char *path)
{
	size_t length = strlen(map->from);

	if (!length)
		return g_path_is_absolute(path) ? NULL : path;
	if (strncmp(path, map->from, length) != 0)
		return NULL;
	return !path[length] || path[length] == '/' || map->from[length - 1] == '/' ?
		       path + length :
		       NULL;
}

static GArray *candidates_list(const struct sources *sources, const char *path)
{
	const GArray *maps = sources->options.maps;
	GArray *paths = NULL;

	for (u32 i = 0; maps && i < maps->len; i++) {
		const struct source_map *map = &g_array_index(maps, struct source_map, i);
		const char *rest = map_rest(map, path);

		if (rest)
			candidates_add(&paths, g_build_filename(map->to, rest, NULL),
				       !strstr(rest, "../"));
	}
	candidates_add_recorded(&paths, sources->options.sysroot, g_strdup(path));
	return paths;
}

/* When the binary was built, by the original file if it is there: the store's copy has no time. */
static u64 built_unix_ns(const struct sources *sources, const char *path, const struct file_id *id)
{
	g_autoptr(GArray) paths = NULL;
	u64 unix_ns = sources->options.recorded_unix_ns ?: UINT64_MAX;

	candidates_add_recorded(&paths, sources->options.sysroot, g_strdup(path));
	array_for_each(const struct candidate_path, candidate, paths) {
		struct stat status;
		auto_close int fd = file_open_regular(candidate->path, &status);
		struct file_id found = fd < 0 ? (struct file_id){} : file_id_of_fd(fd);

		if (fd >= 0 && file_id_equal(&found, id))
			unix_ns = MIN(unix_ns, changed_unix_ns(&status));
	}
	return unix_ns;
}

/* Prefers the first readable file, unless a later one has the right checksum. */
static bool file_is_better(const struct source_file *file, const struct source_file *best)
{
	return !best || best->state == SOURCE_MISSING || file->state == SOURCE_VERIFIED ||
	       (best->state > SOURCE_MISSING && file->state < SOURCE_MISSING);
}

static struct source_file *file_seek(const struct sources *sources, const char *path,
				     const struct expectation *expected)
{
	g_autoptr(GArray) candidates = candidates_list(sources, path);
	struct source_file *best = NULL;

	array_for_each(const struct candidate_path, candidate, candidates) {
		struct source_file *file = candidate_read(sources, path, candidate, expected);

		if (file_is_better(file, best)) {
			g_clear_pointer(&best, source_file_free);
			best = file;
		} else {
			source_file_free(file);
		}
		if (best->state == SOURCE_VERIFIED)
			break;
	}
	return best;
}

const struct source_file *sources_get(struct sources *sources, const char *binary_path,
				      const struct file_id *binary_id, const char *path)
{
	struct binary *binary = resolver_binary(sources->resolver, binary_path, binary_id);
	/* A script is its own source, which was current when it ran. */
	struct expectation expected = {
		.built_unix_ns = binary				   ? UINT64_MAX :
				 sources->options.recorded_unix_ns ?:
								     UINT64_MAX,
		.claimant = resolver_claimant(sources->resolver, binary_id),
	};
	g_autofree char *key = g_strdup_printf("%p %u %s", (void *)binary, expected.claimant, path);
	struct source_file *file = g_hash_table_lookup(sources->files, key);

	if (file)
		return file;
	if (binary) {
		expected.facts = binary_source_facts(binary, path);
		expected.built_unix_ns = built_unix_ns(sources, binary_path, binary_id);
	}
	file = file_seek(sources, path, &expected);
	g_hash_table_insert(sources->files, g_steal_pointer(&key), file);
	return file;
}

const char *sources_foreign_capture(const struct sources *sources)
{
	return sources->options.foreign_capture;
}

static int path_compare(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

GPtrArray *sources_outside(const struct sources *sources)
{
	g_autoptr(GHashTable) met = g_hash_table_new(g_str_hash, g_str_equal);
	GPtrArray *paths = g_ptr_array_new();
	g_autoptr(GList) files = g_hash_table_get_values(sources->files);

	for (GList *each = files; each; each = each->next) {
		const struct source_file *file = each->data;
		char *path = file->real_path ?: file->found_path;

		if (file->state == SOURCE_OUTSIDE && g_hash_table_add(met, path))
			g_ptr_array_add(paths, path);
	}
	g_ptr_array_sort(paths, path_compare);
	return paths;
}
