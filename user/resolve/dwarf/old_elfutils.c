// SPDX-License-Identifier: GPL-2.0-only
#include <dwarf.h>
#include <zlib.h>
#include <zstd.h>

#include "resolve/dwarf/old_elfutils.h"

#define COMPRESS_ZSTD 2		     /* ELFCOMPRESS_ZSTD, which older headers lack */
#define STRING_OFFSETS_HEADER_SIZE 8 /* since DWARF 5 */

/* DW_SECT_*, which dwarf.h has from 0.187 on. */
enum column_kind {
	KIND_INFO = 1,
	KIND_ABBREV = 3,
	KIND_STR_OFFSETS = 6,
	KIND_RNGLISTS = 8,
};

/* The row of one unit in a package's index. */
struct index_row {
	u16 version; /* 5, or 2 for DWARF 4 */
	struct cursor kinds;
	struct cursor offsets;
	struct cursor sizes;
};

static struct cursor table_row(struct cursor table, u64 row, u64 row_size)
{
	cursor_take(&table, row * row_size);
	return cursor_split(&table, row_size);
}

static bool index_find(const struct elf_file *file, u64 unit_id, struct index_row *found)
{
	struct cursor index = elf_file_section(file, ".debug_cu_index");
	u16 version = (u16)cursor_u32(&index);
	u64 row_size = (u64)(u16)cursor_u32(&index) * sizeof(u32);
	u64 unit_count = cursor_u32(&index), slot_count = cursor_u32(&index);
	struct cursor ids = cursor_split(&index, slot_count * sizeof(u64));
	struct cursor rows = cursor_split(&index, slot_count * sizeof(u32));
	struct cursor offsets = cursor_split(&index, (unit_count + 1) * row_size);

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

static struct cursor row_bytes(const struct elf_file *file, struct index_row row, u32 kind,
			       const char *name)
{
	struct cursor section = elf_file_section(file, name);

	while (cursor_left(&row.kinds)) {
		u32 offset = cursor_u32(&row.offsets), size = cursor_u32(&row.sizes);

		if (cursor_u32(&row.kinds) == kind) {
			cursor_take(&section, offset);
			return cursor_split(&section, size);
		}
	}
	return (struct cursor){};
}

/* All units share one large string section; each extracted unit gets a copy of its own strings. */
static void strings_gather(const struct elf_file *file, struct index_row row,
			   struct package_unit *unit)
{
	struct cursor old = row_bytes(file, row, KIND_STR_OFFSETS, ".debug_str_offsets.dwo");
	const struct cursor all_strings = elf_file_section(file, ".debug_str.dwo");
	/* Strings may share their ends, so copies can be larger, but hardly by this much. */
	const u64 most_size = MIN(4 * cursor_left(&all_strings), GIB);
	struct cursor header =
		cursor_split(&old, row.version >= 5 ? STRING_OFFSETS_HEADER_SIZE : 0);

	buffer_append(&unit->string_offsets, header.at, cursor_left(&header));
	while (cursor_left(&old) && buffer_size(&unit->strings) < most_size) {
		u32 offset = (u32)buffer_size(&unit->strings);
		struct cursor rest = all_strings;
		const char *text;

		cursor_take(&rest, cursor_u32(&old));
		text = cursor_string(&rest);
		buffer_append(&unit->string_offsets, &offset, sizeof(offset));
		buffer_append(&unit->strings, text, strlen(text) + 1);
	}
}

bool old_elfutils_extract(const struct elf_file *package, u64 unit_id, struct package_unit *unit)
{
	struct index_row row;

	if (!index_find(package, unit_id, &row))
		return false;
	unit->info = row_bytes(package, row, KIND_INFO, ".debug_info.dwo");
	unit->abbrev = row_bytes(package, row, KIND_ABBREV, ".debug_abbrev.dwo");
	if (row.version >= 5)
		unit->range_lists = row_bytes(package, row, KIND_RNGLISTS, ".debug_rnglists.dwo");
	strings_gather(package, row, unit);
	return true;
}

bool old_elfutils_unpack(u32 compression, struct cursor packed, u8 *out, u64 size)
{
	uLongf done = size;

	if (compression == COMPRESS_ZSTD)
		return ZSTD_decompress(out, size, packed.at, cursor_left(&packed)) == size;
	return compression == ELFCOMPRESS_ZLIB &&
	       uncompress(out, &done, packed.at, cursor_left(&packed)) == Z_OK && done == size;
}

bool old_elfutils_follow(Dwarf_Attribute *reference, Dwarf_Die *target)
{
	u32 offset;

	if (reference->form != DW_FORM_ref_sup4)
		return dwarf_formref_die(reference, target);
	memcpy(&offset, reference->valp, sizeof(offset));
	return dwarf_offdie(dwarf_getalt(dwarf_cu_getdwarf(reference->cu)), offset, target);
}
