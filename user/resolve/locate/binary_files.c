// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include <elfutils/libdwelf.h>
#include <zlib.h>

#include "base/error.h"
#include "capture/outline.h"
#include "capture/types/elf_member.h"
#include "resolve/locate/binary_files.h"

bool binary_file_has_id(const struct elf_file *candidate, const struct file_id *id)
{
	struct file_id found = id->kind == FILE_ID_BUILD ?
				       elf_file_build_id(candidate) :
				       file_id_of_contents(elf_file_original(candidate));

	if (!file_id_equal(&found, id))
		return false;
	sections_for_each(section, candidate)
		if (section.header.sh_flags & SHF_EXECINSTR)
			return section.header.sh_type != SHT_NOBITS;
	return true;
}

struct binary_query {
	const struct file_id *id;
	bool needs_sections; /* a copy that has kept them may have more in it */
	bool saw_bare_copy;
};

static bool binary_accept(const struct elf_file *candidate, void *context)
{
	struct binary_query *query = context;

	if (!binary_file_has_id(candidate, query->id))
		return false;
	query->saw_bare_copy |= candidate->original != NULL;
	return !candidate->original || !query->needs_sections;
}

struct outline_query {
	const struct file_id *id;
	u64 least_file_size;
};

/* Where the identity is a digest of the whole file, the outline's file name has to be trusted. */
static bool outline_accept(const struct elf_file *candidate, void *context)
{
	const struct outline_query *query = context;
	struct file_id found;

	/* Refuse one without sections, where the notes would be sought in the outline's holes. */
	if (!elf_nextscn(candidate->elf, NULL) ||
	    g_bytes_get_size(candidate->bytes) < query->least_file_size)
		return false;
	found = elf_file_build_id(candidate);
	return query->id->kind == FILE_ID_BUILD ? file_id_equal(&found, query->id) : !found.kind;
}

struct elf_file *outline_find(const struct debug_owner *owner, u64 least_file_size)
{
	struct outline_query query = { &owner->id, least_file_size };
	g_autofree char *whole = store_entry_path(owner->finder->store_dir, &owner->id);
	g_auto(FileSearch) search = { owner->finder, owner->id, ROLE_OUTLINE, outline_accept,
				      &query };

	search_add(&search, g_strconcat(whole, OUTLINE_SUFFIX, NULL));
	return search_run(&search);
}

static bool is_refused_elf(const char *path)
{
	g_autoptr(GBytes) bytes = file_map(path);
	g_autoptr(ElfFile) file = bytes ? elf_file_new(g_bytes_ref(bytes), path) : NULL;

	return bytes && !file && g_bytes_get_size(bytes) >= SELFMAG &&
	       !memcmp(g_bytes_get_data(bytes, NULL), ELFMAG, SELFMAG);
}

static enum binary_state why_not_found(const struct debug_owner *owner)
{
	g_autoptr(GArray) paths = NULL;

	candidates_add_recorded(&paths, owner->finder->sysroot, g_strdup(owner->path));
	array_for_each(const struct candidate_path, candidate, paths) {
		g_autofree char *container = member_container(candidate->path);

		if (g_hash_table_contains(owner->finder->refused, candidate->path))
			continue;
		if (!access(container, R_OK))
			return is_refused_elf(candidate->path) ? BINARY_MALFORMED : BINARY_CHANGED;
		if (errno == EACCES)
			return BINARY_UNREADABLE;
	}
	return BINARY_MISSING;
}

enum binary_state binary_file_find(struct debug_owner *owner)
{
	g_autofree char *base = g_path_get_basename(owner->path);
	struct binary_query query = { &owner->id,
				      .needs_sections = owner->id.kind == FILE_ID_BUILD };
	g_auto(FileSearch) search = { owner->finder, owner->id, ROLE_EXECUTABLE, binary_accept,
				      &query };

	if (owner->id.kind == FILE_ID_NONE)
		return BINARY_UNIDENTIFIED;
	/* First the store, whose files never change: one that shrinks while mapped is fatal. */
	search_add(&search, store_entry_path(owner->finder->store_dir, &owner->id));
	search_add_recorded(&search, "", owner->path);
	search_add_in_debug_dirs(&search, base);
	search_add_in_debug_dirs(&search, owner->path);
	search_add_by_build_id(&search, "");
	search_add(&search, perf_cache_path(&owner->id, *owner->path == '[' ? "vdso" : "elf"));
	owner->file = search_run(&search);
	query.needs_sections = false;
	if (!owner->file && query.saw_bare_copy)
		owner->file = search_run(&search);
	owner->file = owner->file ?: outline_find(owner, 0);
	return owner->file ? BINARY_FOUND : why_not_found(owner);
}

struct debug_query {
	const struct debug_owner *owner;
	const char *link_name; /* from .gnu_debuglink, or NULL */
	u32 link_crc;
	bool needs_dwarf;
	bool saw_symbols;
	char *stale_path;
};

static bool debug_file_matches(const struct elf_file *candidate, const struct debug_query *query)
{
	struct file_id id = elf_file_build_id(candidate);
	struct cursor bytes = elf_file_original(candidate);

	if (id.kind == FILE_ID_BUILD && query->owner->id.kind == FILE_ID_BUILD)
		return file_id_equal(&id, &query->owner->id);
	return query->link_name && crc32_z(0, bytes.at, cursor_left(&bytes)) == query->link_crc;
}

/* Another build at the binary's own path is a rebuild, and nothing to warn of. */
static bool is_meant_as_debug_file(const struct elf_file *candidate)
{
	return !elf_file_has_section(candidate, ".text");
}

static bool debug_file_accept(const struct elf_file *candidate, void *context)
{
	struct debug_query *query = context;
	bool has_dwarf = elf_file_has_dwarf(candidate);

	if (!has_dwarf && !elf_file_has_section(candidate, ".symtab"))
		return false;
	if (!debug_file_matches(candidate, query)) {
		if (!query->stale_path && is_meant_as_debug_file(candidate))
			query->stale_path = g_strdup(candidate->origin);
		return false;
	}
	if (has_dwarf)
		return true;
	if (g_bytes_get_size(candidate->bytes) == g_bytes_get_size(query->owner->file->bytes) &&
	    !is_meant_as_debug_file(candidate))
		return false; /* the binary again */
	query->saw_symbols = true;
	return !query->needs_dwarf;
}

static void search_add_named(struct file_search *search, const char *dir, const char *name)
{
	g_autofree char *hidden = g_build_filename(".debug", name, NULL);
	g_autofree char *mirrored = g_build_filename(dir, name, NULL);
	g_autofree char *system_dir = g_build_filename(SYSTEM_DEBUG_DIR, dir, NULL);

	search_add_in_debug_dirs(search, name);
	search_add_in_debug_dirs(search, mirrored);
	search_add_recorded(search, dir, name);
	search_add_recorded(search, dir, hidden);
	search_add_recorded(search, system_dir, name);
}

static void search_add_debug_paths(struct file_search *search, const struct debug_query *query)
{
	g_autofree char *container = member_container(query->owner->path);
	g_autofree char *dir = g_path_get_dirname(container);
	g_autofree char *base = g_path_get_basename(query->owner->path);
	g_autofree char *usual_name = g_strconcat(base, ".debug", NULL);

	search_add_by_build_id(search, ".debug");
	search_add_named(search, dir, query->link_name ?: usual_name);
	/* Stripping keeps the build ID, so another copy of the binary may have more in it. */
	search_add_in_debug_dirs(search, base);
	search_add_recorded(search, dir, base);
	search_add(search, store_entry_path(search->finder->store_dir, &search->id));
	search_add(search, perf_cache_path(&search->id, "debug"));
}

struct elf_file *debug_file_find(const struct debug_owner *owner)
{
	struct debug_query query = { .owner = owner, .needs_dwarf = true };
	g_auto(FileSearch) search = { owner->finder, owner->id, ROLE_DEBUG, debug_file_accept,
				      &query };
	struct elf_file *file;

	query.link_name = dwelf_elf_gnu_debuglink(owner->file->elf, &query.link_crc);
	search_add_debug_paths(&search, &query);
	file = search_run(&search);
	if (!file && query.saw_symbols) {
		query.needs_dwarf = false;
		file = search_run(&search);
	}
	if (!file && query.stale_path)
		notice(owner->finder->notices,
		       "ignoring the stale debug file %s: it is of another build than %s; name the directory of the right one with --debug-dir",
		       query.stale_path, owner->path);
	g_free(query.stale_path);
	return file;
}

struct shared_link {
	const char *name; /* NULL if there is no link */
	struct file_id id;
};

/* GNU's link to a shared file, or DWARF 5's, which the shared file repeats without a name. */
static struct shared_link shared_link_read(const struct elf_file *file)
{
	struct cursor link = elf_file_section(file, ".gnu_debugaltlink");
	const char *name;

	if (cursor_left(&link)) {
		name = cursor_string(&link);
	} else {
		link = elf_file_section(file, ".debug_sup");
		cursor_take(&link, 3); /* version, and whether this is the shared file */
		name = cursor_string(&link);
		link = cursor_split(&link, cursor_varint(&link));
	}
	return (struct shared_link){ link.failed ? NULL : name,
				     file_id_make(FILE_ID_BUILD, link.at, cursor_left(&link)) };
}

static bool shared_file_accept(const struct elf_file *candidate, void *id)
{
	struct shared_link own = shared_link_read(candidate);

	if (!own.name || own.name[0])
		own.id = elf_file_build_id(candidate);
	return file_id_equal(&own.id, id);
}

bool debug_file_find_shared(const struct debug_owner *owner, const struct elf_file *debug,
			    struct elf_file **shared, GError **error)
{
	struct shared_link link = shared_link_read(debug);
	g_auto(FileSearch) search = { owner->finder, link.id, ROLE_DEBUG, shared_file_accept,
				      &link.id };
	g_autofree char *real_path = NULL, *dir = NULL, *base = NULL;
	g_autofree char *owner_dir = g_path_get_dirname(owner->path);

	if (!link.name)
		return true;
	search.id.claimant = owner->id.claimant;
	real_path = realpath(debug->origin, NULL);
	dir = g_path_get_dirname(real_path ?: debug->origin);
	base = g_path_get_basename(link.name);
	search_add_by_build_id(&search, ".debug");
	search_add_recorded(&search, dir, link.name);
	search_add_recorded(&search, owner_dir, link.name);
	search_add_in_debug_dirs(&search, base);
	if (g_str_has_prefix(link.name, SYSTEM_DEBUG_DIR "/"))
		search_add_in_debug_dirs(&search, link.name + strlen(SYSTEM_DEBUG_DIR));
	*shared = link.id.kind ? search_run(&search) : NULL;
	return *shared ||
	       fail(error,
		    "its shared part %s is missing; name the directory of that with --debug-dir",
		    link.name);
}
