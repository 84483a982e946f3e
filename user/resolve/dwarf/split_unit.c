// SPDX-License-Identifier: GPL-2.0-only
#include <dwarf.h>

#include "base/error.h"
#include "resolve/dwarf/die.h"
#include "resolve/dwarf/old_elfutils.h"
#include "resolve/dwarf/split_unit.h"

#define RANGE_LISTS_HEADER_SIZE 12

/* A .dwo file has the same sections, except for the first. */
static const char *const package_sections[] = { ".debug_cu_index",
						".debug_info.dwo",
						".debug_abbrev.dwo",
						".debug_str.dwo",
						".debug_str_offsets.dwo",
						".debug_rnglists.dwo",
						NULL };

struct unit_query {
	struct split_unit *unit;
	u64 id;
};

bool split_unit_is_skeleton(Dwarf_Die *unit)
{
	return dwarf_hasattr(unit, DW_AT_dwo_name) || dwarf_hasattr(unit, DW_AT_GNU_dwo_name);
}

/* Finds the entries of unit @id in the file just opened, and closes the file if it has none. */
static bool root_find(struct split_unit *unit, u64 id)
{
	Dwarf_CU *cu = NULL;
	u64 found_id;

	while (unit->dwarf.dwarf &&
	       !dwarf_get_units(unit->dwarf.dwarf, cu, &cu, NULL, NULL, &unit->root, NULL)) {
		if (!dwarf_cu_info(cu, NULL, NULL, NULL, NULL, &found_id, NULL, NULL) &&
		    found_id == id)
			return true;
	}
	dwarf_file_close(&unit->dwarf);
	return false;
}

static bool unit_accept(const struct elf_file *candidate, void *context)
{
	const struct unit_query *query = context;

	dwarf_file_open(&query->unit->dwarf, candidate, package_sections + 1, NULL);
	return root_find(query->unit, query->id);
}

/* Accepts any package, as it has no identity. Its units have IDs, so a stale one yields nothing. */
static bool package_accept(const struct elf_file *candidate, void *context)
{
	return dwarf_section_exists(candidate, package_sections[0]);
}

static void package_find(struct split_package *package, const struct debug_owner *owner)
{
	g_auto(FileSearch) search = { owner->finder, owner->id, ROLE_SPLIT_PACKAGE,
				      package_accept };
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

void split_package_deinit(struct split_package *package)
{
	dwarf_file_close(&package->dwarf);
	elf_file_free(package->file);
}

static struct dwarf_section section_of(const char *name, struct cursor bytes)
{
	return (struct dwarf_section){ name, bytes, .size = cursor_left(&bytes) };
}

/* Opens a unit of @package as if it were a .dwo file, and frees the buffers of @unit. */
static void package_unit_open(const struct elf_file *package, struct package_unit *unit,
			      struct dwarf_file *dwarf)
{
	struct buffer *strings = &unit->strings, *offsets = &unit->string_offsets;
	const struct dwarf_section sections[] = {
		section_of(".debug_info.dwo", unit->info),
		section_of(".debug_abbrev.dwo", unit->abbrev),
		section_of(".debug_rnglists.dwo", unit->range_lists),
		section_of(".debug_str.dwo", cursor_over(strings->bytes, buffer_size(strings))),
		section_of(".debug_str_offsets.dwo",
			   cursor_over(offsets->bytes, buffer_size(offsets))),
	};

	dwarf_file_build(dwarf, package, sections, G_N_ELEMENTS(sections), NULL);
	buffer_deinit(strings);
	buffer_deinit(offsets);
}

static bool own_file_find(struct unit_query *query, const struct debug_owner *owner,
			  Dwarf_Die *skeleton, GError **error)
{
	const char *name = die_string(skeleton, DW_AT_dwo_name)		    ?:
				   die_string(skeleton, DW_AT_GNU_dwo_name) ?:
									      "";
	g_autofree char *base = g_path_get_basename(name), *dir = g_path_get_dirname(owner->path);
	g_auto(FileSearch) search = { owner->finder,
				      file_id_make(FILE_ID_DIGEST, &query->id, sizeof(query->id)),
				      ROLE_SPLIT_UNIT, unit_accept, query };

	search.id.claimant = owner->id.claimant;
	search_add_in_debug_dirs(&search, name);
	search_add_in_debug_dirs(&search, base);
	search_add_recorded(&search, die_string(skeleton, DW_AT_comp_dir) ?: dir, name);
	search_add_recorded(&search, dir, name);
	search_add_recorded(&search, dir, base);
	query->unit->own_file = search_run(&search);
	return query->unit->own_file ||
	       fail(error, "%s is missing or of another build; name its directory with --debug-dir",
		    name);
}

/* @section from the offset that @skeleton's attribute @name gives; 0 if it has none. */
static struct cursor section_from(struct cursor section, Dwarf_Die *skeleton, unsigned int name)
{
	Dwarf_Word offset = 0;

	die_number(skeleton, name, &offset);
	cursor_take(&section, offset);
	return section;
}

static void unit_join(struct split_unit *unit, const struct elf_file *sections, Dwarf_Die *skeleton)
{
	struct cursor addrs = elf_file_section(sections, ".debug_addr");

	dwarf_lowpc(skeleton, &unit->base_addr);
	if (unit->version >= 5) {
		unit->addrs = section_from(addrs, skeleton, DW_AT_addr_base);
		unit->range_lists = elf_file_section(unit->dwarf.file, ".debug_rnglists.dwo");
	} else {
		unit->addrs = section_from(addrs, skeleton, DW_AT_GNU_addr_base);
		unit->range_lists = section_from(elf_file_section(sections, ".debug_ranges"),
						 skeleton, DW_AT_GNU_ranges_base);
	}
}

struct split_unit *split_unit_open(const struct debug_owner *owner, struct split_package *package,
				   const struct elf_file *sections, Dwarf_Die *skeleton,
				   GError **error)
{
	struct split_unit *unit = g_new0(struct split_unit, 1);
	struct unit_query query = { unit };
	struct package_unit packaged = {};

	dwarf_cu_info(skeleton->cu, &unit->version, NULL, NULL, NULL, &query.id, &unit->addr_size,
		      NULL);
	unit->addr_size = unit->addr_size == sizeof(u32) ? sizeof(u32) : sizeof(u64);
	if (!package->was_sought)
		package_find(package, owner);
	if (package->dwarf.file && old_elfutils_extract(package->dwarf.file, query.id, &packaged))
		package_unit_open(package->dwarf.file, &packaged, &unit->dwarf);
	if (!root_find(unit, query.id) && !own_file_find(&query, owner, skeleton, error)) {
		split_unit_free(unit);
		return NULL;
	}
	unit_join(unit, sections, skeleton);
	return unit;
}

void split_unit_free(struct split_unit *unit)
{
	dwarf_file_close(&unit->dwarf);
	elf_file_free(unit->own_file);
	g_free(unit);
}

static u64 addr_at(const struct split_unit *unit, u64 index)
{
	struct cursor addrs = unit->addrs;

	cursor_take(&addrs, index * unit->addr_size);
	return cursor_uint(&addrs, unit->addr_size);
}

/* Reads a range list in the form of DWARF 4. */
static void old_list_add(const struct split_unit *unit, struct cursor list, struct ranges *ranges,
			 u64 value)
{
	u64 base_addr = unit->base_addr, new_base = UINT64_MAX >> (64 - 8 * unit->addr_size);

	for (;;) {
		u64 start = cursor_uint(&list, unit->addr_size);
		u64 end = cursor_uint(&list, unit->addr_size);

		if (!start && !end)
			return;
		if (start == new_base)
			base_addr = end;
		else
			ranges_add(ranges, base_addr + start, base_addr + end, value);
	}
}

/* A split unit has no relocations, so it uses no kind of entry that holds an address itself. */
static void list_add(const struct split_unit *unit, struct cursor list, struct ranges *ranges,
		     u64 value)
{
	for (u64 base_addr = unit->base_addr;;) {
		u8 kind = cursor_u8(&list);
		u64 first = cursor_varint(&list);

		switch (kind) {
		case DW_RLE_base_addressx:
			base_addr = addr_at(unit, first);
			break;
		case DW_RLE_startx_endx:
			ranges_add(ranges, addr_at(unit, first),
				   addr_at(unit, cursor_varint(&list)), value);
			break;
		case DW_RLE_startx_length:
			first = addr_at(unit, first);
			ranges_add(ranges, first, first + cursor_varint(&list), value);
			break;
		case DW_RLE_offset_pair:
			ranges_add(ranges, base_addr + first, base_addr + cursor_varint(&list),
				   value);
			break;
		default:
			return;
		}
	}
}

/* Finds a range list by hand: libdw would look for sections that only the skeleton's file has. */
static struct cursor list_of(const struct split_unit *unit, const Dwarf_Attribute *attribute)
{
	const struct elf_file *file = unit->dwarf.file;
	const u8 *file_end =
		(const u8 *)g_bytes_get_data(file->bytes, NULL) + g_bytes_get_size(file->bytes);
	struct cursor operand = { attribute->valp, file_end }, list = unit->range_lists, offsets;

	if (attribute->form != DW_FORM_rnglistx) {
		cursor_take(&list, cursor_u32(&operand));
		return list;
	}
	cursor_take(&list, RANGE_LISTS_HEADER_SIZE);
	offsets = list;
	cursor_take(&offsets, cursor_varint(&operand) * sizeof(u32));
	cursor_take(&list, cursor_u32(&offsets));
	return list;
}

void split_unit_ranges(const struct split_unit *unit, Dwarf_Die *die, struct ranges *ranges,
		       u64 value)
{
	Dwarf_Attribute attribute;
	Dwarf_Word index, size;

	if (dwarf_attr(die, DW_AT_ranges, &attribute))
		(unit->version >= 5 ? list_add : old_list_add)(unit, list_of(unit, &attribute),
							       ranges, value);
	else if (die_number(die, DW_AT_low_pc, &index) && die_number(die, DW_AT_high_pc, &size))
		ranges_add(ranges, addr_at(unit, index), addr_at(unit, index) + size, value);
}
