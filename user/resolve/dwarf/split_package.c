// SPDX-License-Identifier: GPL-2.0-only
#include "base/buffer.h"
#include "resolve/dwarf/split_package.h"

#define INDEX_SECTION ".debug_cu_index"
#define STRING_OFFSETS_HEADER_SIZE 8 /* since DWARF 5 */

/* DW_SECT_*, which the dwarf.h of elfutils 0.186 lacks. */
enum column_kind {
	KIND_INFO = 1,
	KIND_ABBREV = 3,
	KIND_STR_OFFSETS = 6,
	KIND_RNGLISTS = 8,
};

static const char *const package_sections[] = {
	INDEX_SECTION,
	".debug_info.dwo",
	".debug_abbrev.dwo",
	".debug_str.dwo",
	".debug_str_offsets.dwo",
	".debug_rnglists.dwo",
	NULL,
};

/* The row of one unit in the index. */
struct index_row {
	u16 version; /* 5, or 2 for DWARF 4 */
	struct cursor kinds;
	struct cursor offsets;
	struct cursor sizes;
};

static struct cursor table_row(struct cursor table, u64 row, u64 row_size)
{
	cursor_take(&table, row * row_size);
	return cursor_part(&table, row_size);
}

static bool index_find(const struct elf_file *file, u64 unit_id, struct index_row *found)
{
	struct cursor index = elf_file_section(file, INDEX_SECTION);
	u16 version = (u16)cursor_u32(&index);
	u64 row_size = (u64)(u16)cursor_u32(&index) * sizeof(u32);
	u64 unit_count = cursor_u32(&index), slot_count = cursor_u32(&index);
	struct cursor ids = cursor_part(&index, slot_count * sizeof(u64));
	struct cursor rows = cursor_part(&index, slot_count * sizeof(u32));
	struct cursor offsets = cursor_part(&index, (unit_count + 1) * row_size);

	while (cursor_left(&ids) && !index.failed) {
		u64 id = cursor_u64(&ids), row = cursor_u32(&rows);

		if (id != unit_id || !row)
			continue;
		*found = (struct index_row){ version, table_row(offsets, 0, row_size),
					     table_row(offsets, row, row_size),
					     table_row(index, row - 1, row_size) };
		return true;
	}
	return false;
}

static struct dwarf_part part_of(const char *name, struct cursor bytes)
{
	return (struct dwarf_part){ name, bytes, .size = cursor_left(&bytes) };
}

static struct dwarf_part row_part(const struct elf_file *file, struct index_row row, u32 kind,
				  const char *name)
{
	while (cursor_left(&row.kinds)) {
		u32 offset = cursor_u32(&row.offsets), size = cursor_u32(&row.sizes);

		if (cursor_u32(&row.kinds) == kind) {
			struct cursor section = elf_file_section(file, name);

			cursor_take(&section, offset);
			return part_of(name, cursor_part(&section, size));
		}
	}
	return part_of(name, (struct cursor){});
}

/* All units share one large string section; each extracted unit gets a copy of its own strings. */
static void strings_gather(const struct elf_file *file, struct index_row row,
			   struct buffer *offsets, struct buffer *strings)
{
	struct cursor old = row_part(file, row, KIND_STR_OFFSETS, ".debug_str_offsets.dwo").bytes;
	const struct cursor all_strings = elf_file_section(file, ".debug_str.dwo");
	/* Strings may share their ends, but hardly more than this. */
	const u64 most_size = MIN(4 * cursor_left(&all_strings), GIB);
	struct cursor header = cursor_part(&old, row.version >= 5 ? STRING_OFFSETS_HEADER_SIZE : 0);

	buffer_append(offsets, header.at, cursor_left(&header));
	while (cursor_left(&old) && buffer_size(strings) < most_size) {
		u32 offset = (u32)buffer_size(strings);
		struct cursor rest = all_strings;
		const char *text;

		cursor_take(&rest, cursor_u32(&old));
		text = cursor_string(&rest);
		buffer_append(offsets, &offset, sizeof(offset));
		buffer_append(strings, text, strlen(text) + 1);
	}
}

static bool unit_build(const struct elf_file *file, struct index_row row, struct dwarf_file *unit)
{
	struct buffer offsets = {}, strings = {};
	struct dwarf_part parts[5];
	size_t count = 0;
	bool is_built;

	strings_gather(file, row, &offsets, &strings);
	parts[count++] = row_part(file, row, KIND_INFO, ".debug_info.dwo");
	parts[count++] = row_part(file, row, KIND_ABBREV, ".debug_abbrev.dwo");
	parts[count++] =
		part_of(".debug_str.dwo", cursor_over(strings.bytes, buffer_size(&strings)));
	parts[count++] = part_of(".debug_str_offsets.dwo",
				 cursor_over(offsets.bytes, buffer_size(&offsets)));
	if (row.version >= 5)
		parts[count++] = row_part(file, row, KIND_RNGLISTS, ".debug_rnglists.dwo");
	is_built = dwarf_file_build(unit, file, parts, count, NULL);
	buffer_deinit(&offsets);
	buffer_deinit(&strings);
	return is_built;
}

/* A package has no identity of its own. Its units have, so a stale one yields nothing. */
static bool package_accept(const struct elf_file *candidate, void *context)
{
	return dwarf_section_exists(candidate, INDEX_SECTION);
}

static void package_seek(struct split_package *package, const struct debug_owner *owner)
{
	g_auto(Search) search = { owner->finder, owner->id, ROLE_SPLIT_PACKAGE,
				  .accept = package_accept };
	g_autofree char *path = g_strconcat(owner->path, ".dwp", NULL);
	g_autofree char *base = g_path_get_basename(path);

	search_add_in_debug_dirs(&search, base);
	search_add_recorded(&search, "", path);
	search_add_by_build_id(&search, ".dwp");
	package->was_sought = true;
	package->file = search_run(&search);
	if (package->file)
		dwarf_file_unpack(&package->dwarf, package->file, package_sections, NULL);
}

bool split_package_extract(struct split_package *package, const struct debug_owner *owner,
			   u64 unit_id, struct dwarf_file *unit)
{
	struct index_row row;

	if (!package->was_sought)
		package_seek(package, owner);
	return package->dwarf.file && index_find(package->dwarf.file, unit_id, &row) &&
	       unit_build(package->dwarf.file, row, unit);
}

void split_package_deinit(struct split_package *package)
{
	dwarf_file_close(&package->dwarf);
	elf_file_free(package->file);
}
