// SPDX-License-Identifier: GPL-2.0-only
#include <dwarf.h>

#include "base/error.h"
#include "resolve/dwarf/split_unit.h"

#define RANGE_LISTS_HEADER_SIZE 12

static const char *const unit_sections[] = {
	".debug_info.dwo",	  ".debug_abbrev.dwo",	 ".debug_str.dwo",
	".debug_str_offsets.dwo", ".debug_rnglists.dwo", NULL,
};

struct unit_wish {
	struct split_unit *unit;
	u64 id;
};

bool split_unit_is_skeleton(Dwarf_Die *unit)
{
	return dwarf_hasattr(unit, DW_AT_dwo_name) || dwarf_hasattr(unit, DW_AT_GNU_dwo_name);
}

/* Finds the entries of unit @id in the file just opened, and closes that if it has none. */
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
	const struct unit_wish *wish = context;

	dwarf_file_open(&wish->unit->dwarf, candidate, unit_sections, NULL);
	return root_find(wish->unit, wish->id);
}

static const char *string_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr(die, name, &attribute));
}

static bool own_file_find(struct unit_wish *wish, const struct debug_owner *owner,
			  Dwarf_Die *skeleton, GError **error)
{
	const char *name = string_of(skeleton, DW_AT_dwo_name)		   ?:
				   string_of(skeleton, DW_AT_GNU_dwo_name) ?:
									     "";
	g_autofree char *base = g_path_get_basename(name), *dir = g_path_get_dirname(owner->path);
	g_auto(Search) search = { owner->finder,
				  file_id_make(FILE_ID_DIGEST, &wish->id, sizeof(wish->id)),
				  ROLE_SPLIT_UNIT, .accept = unit_accept, .context = wish };

	search.id.claimant = owner->id.claimant;
	search_add_in_debug_dirs(&search, name);
	search_add_in_debug_dirs(&search, base);
	search_add_recorded(&search, string_of(skeleton, DW_AT_comp_dir) ?: dir, name);
	search_add_recorded(&search, dir, name);
	search_add_recorded(&search, dir, base);
	wish->unit->own_file = search_run(&search);
	return wish->unit->own_file ||
	       fail(error, "%s is missing or of another build; name its directory with --debug-dir",
		    name);
}

/* @section from the offset that @skeleton's attribute @name gives; 0 if it has none. */
static struct cursor section_from(struct cursor section, Dwarf_Die *skeleton, unsigned int name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word offset = 0;

	dwarf_formudata(dwarf_attr(skeleton, name, &attribute), &offset);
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
	struct unit_wish wish = { unit };

	dwarf_cu_info(skeleton->cu, &unit->version, NULL, NULL, NULL, &wish.id, &unit->addr_size,
		      NULL);
	unit->addr_size = unit->addr_size == sizeof(u32) ? sizeof(u32) : sizeof(u64);
	split_package_extract(package, owner, wish.id, &unit->dwarf);
	if (!root_find(unit, wish.id) && !own_file_find(&wish, owner, skeleton, error)) {
		split_unit_free(unit);
		return NULL;
	}
	unit_join(unit, sections, skeleton);
	return unit;
}

void split_unit_free(struct split_unit *unit)
{
	if (!unit)
		return;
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

/* libdw would check the operand against sections that only the skeleton's file has. */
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
	else if (!dwarf_formudata(dwarf_attr(die, DW_AT_low_pc, &attribute), &index) &&
		 !dwarf_formudata(dwarf_attr(die, DW_AT_high_pc, &attribute), &size))
		ranges_add(ranges, addr_at(unit, index), addr_at(unit, index) + size, value);
}
