// SPDX-License-Identifier: GPL-2.0-only
#include <dwarf.h>

#include "base/error.h"
#include "base/table.h"
#include "resolve/dwarf/debug_info.h"
#include "resolve/dwarf/die.h"
#include "resolve/dwarf/line_table.h"
#include "resolve/dwarf/scopes.h"

/* A bound on the work, since any number of units can include one header. */
#define MAX_UNITS_SEARCHED 32

static const char *const info_sections[] = {
	".debug_info", ".debug_abbrev", ".debug_line",	   ".debug_line_str",	 ".debug_str",
	".debug_addr", ".debug_ranges", ".debug_rnglists", ".debug_str_offsets", NULL,
};

struct unit {
	Dwarf_Die root;
	bool is_read;
	struct line_table *lines; /* borrowed, as units may share one */
	struct split_unit *split;
	struct scopes scopes;
};

/* A function's debug entry, shared by all the scopes that are instances of it. */
struct definition {
	Dwarf_Die die;
	struct function_origin origin;
	const char *name; /* made on first use */
};

/* The line tables that have been read from one file, for one purpose. */
struct line_cache {
	struct table by_offset;
	u64 bytes_read;
};

struct debug_info {
	const struct debug_owner *owner;
	struct scope_bounds bounds;
	struct dwarf_file dwarf;
	struct elf_file *shared_file;
	struct dwarf_file shared;
	struct split_package package;
	GArray *units;
	struct ranges unit_ranges; /* from the units themselves, as clang omits .debug_aranges */
	GPtrArray *line_tables;
	struct line_cache lines;
	struct line_cache files;	/* of units whose lines are not wanted */
	struct line_cache shared_files; /* the same in @shared */
	GHashTable *definitions;	/* by the address of the entry */
	GStringChunk *strings;
	bool has_warned;
};

static void debug_info_warn(struct debug_info *info, const char *lost, const char *cause)
{
	if (!info->has_warned)
		notice(info->owner->finder->notices,
		       "%s of %s are missing, because its debug information cannot be read: %s",
		       lost, info->owner->path, cause);
	info->has_warned = true;
}

/* Addresses below this are of discarded code, which linkers leave at 0 or 1, or just above. */
static u64 first_code_addr(const struct elf_file *file)
{
	u64 addr = UINT64_MAX;

	sections_for_each(section, file) {
		if (section.header.sh_flags & SHF_EXECINSTR)
			addr = MIN(addr, section.header.sh_addr);
	}
	return addr;
}

static bool dwarf_open(struct debug_info *info, const struct elf_file *file, GError **error)
{
	if (!debug_file_find_shared(info->owner, file, &info->shared_file, error) ||
	    !dwarf_file_open(&info->dwarf, file, info_sections, error))
		return false;
	if (!info->shared_file)
		return true;
	if (!dwarf_file_open(&info->shared, info->shared_file, info_sections, error))
		return false;
	dwarf_setalt(info->dwarf.dwarf, info->shared.dwarf);
	return true;
}

static bool units_index(struct debug_info *info, GError **error)
{
	struct unit unit = {};
	Dwarf_CU *cu = NULL;
	int status;

	info->bounds.ranges_left = g_bytes_get_size(info->dwarf.file->bytes);
	while (!(status = dwarf_get_units(info->dwarf.dwarf, cu, &cu, NULL, NULL, &unit.root,
					  NULL))) {
		if (!unit.root.addr || dwarf_tag(&unit.root) <= 0)
			break;
		if (die_ranges_add(&unit.root, NULL, &info->bounds, &info->unit_ranges,
				   info->units->len))
			g_array_append_val(info->units, unit);
	}
	ranges_sort(&info->unit_ranges);
	return (status > 0 && cu) || fail(error, "its list of units is damaged");
}

struct debug_info *debug_info_new(const struct debug_owner *owner, const struct elf_file *file)
{
	struct debug_info *info = g_new0(struct debug_info, 1);
	g_autoptr(GError) error = NULL;

	info->owner = owner;
	info->bounds.code_addr = first_code_addr(owner->file);
	info->units = g_array_new(FALSE, FALSE, sizeof(struct unit));
	info->line_tables = g_ptr_array_new_with_free_func((GDestroyNotify)line_table_free);
	info->definitions = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	info->strings = g_string_chunk_new(16 * KIB);
	if (!dwarf_open(info, file, &error) || !units_index(info, &error))
		debug_info_warn(info, "lines", error->message);
	return info;
}

void debug_info_free(struct debug_info *info)
{
	array_for_each(struct unit, unit, info->units) {
		scopes_deinit(&unit->scopes);
		g_clear_pointer(&unit->split, split_unit_free);
	}
	g_ptr_array_unref(info->line_tables);
	table_deinit(&info->lines.by_offset);
	table_deinit(&info->files.by_offset);
	table_deinit(&info->shared_files.by_offset);
	g_array_unref(info->units);
	ranges_deinit(&info->unit_ranges);
	split_package_deinit(&info->package);
	dwarf_file_close(&info->dwarf);
	dwarf_file_close(&info->shared);
	elf_file_free(info->shared_file);
	g_hash_table_unref(info->definitions);
	g_string_chunk_free(info->strings);
	g_free(info);
}

/* Stops reading once the tables add up to more than their file: sound ones do not overlap. */
static struct line_table *lines_get(struct debug_info *info, struct line_cache *cache,
				    const struct elf_file *file, Dwarf_Die *root)
{
	struct line_source source = {
		.file = file,
		.compile_dir = die_string(root, DW_AT_comp_dir),
		.code_addr = info->bounds.code_addr,
		.paths = info->strings,
		.skips_lines = cache != &info->lines,
	};
	struct line_table *table;

	if (!die_number(root, DW_AT_stmt_list, &source.offset))
		return NULL;
	table = (void *)(uintptr_t)table_get(&cache->by_offset, source.offset);
	if (table || cache->bytes_read > g_bytes_get_size(file->bytes))
		return table;
	table = line_table_read(&source, &cache->bytes_read);
	if (table) {
		g_ptr_array_add(info->line_tables, table);
		table_put(&cache->by_offset, source.offset, (uintptr_t)table);
	}
	return table;
}

static void unit_read(struct debug_info *info, struct unit *unit)
{
	g_autoptr(GError) error = NULL;

	if (unit->is_read)
		return;
	unit->is_read = true;
	unit->lines = lines_get(info, &info->lines, info->dwarf.file, &unit->root);
	if (!unit->lines && dwarf_hasattr(&unit->root, DW_AT_stmt_list))
		debug_info_warn(info, "lines", "a line table is damaged");
	if (split_unit_is_skeleton(&unit->root))
		unit->split = split_unit_open(info->owner, &info->package, info->dwarf.file,
					      &unit->root, &error);
	if (error)
		debug_info_warn(info, "inlined calls", error->message);
	if (unit->split)
		info->bounds.ranges_left += g_bytes_get_size(unit->split->dwarf.file->bytes);
	scopes_init(&unit->scopes, unit->split ? &unit->split->root : &unit->root, unit->split,
		    &info->bounds);
	if (!info->bounds.ranges_left)
		debug_info_warn(info, "inlined calls", "it has more address ranges than bytes");
}

static void frame_set_line(struct source_frame *frame, const struct unit *unit, u64 file_index,
			   u64 line)
{
	frame->file = line && unit->lines ? line_table_file(unit->lines, file_index) : NULL;
	frame->line = frame->file ? (u32)line : 0;
}

/* The file table of @root's unit. After LTO or dwz, a function may be described outside @unit. */
static struct line_table *files_get(struct debug_info *info, const struct unit *unit,
				    Dwarf_Die *root)
{
	Dwarf *dwarf = dwarf_cu_getdwarf(root->cu);

	if (root->cu == unit->root.cu || unit->split)
		return unit->lines;
	if (dwarf == info->shared.dwarf)
		return lines_get(info, &info->shared_files, info->shared.file, root);
	return lines_get(info, &info->files, info->dwarf.file, root);
}

static bool scope_die(const struct unit *unit, const struct dwarf_scope *scope, Dwarf_Die *die)
{
	Dwarf *dwarf = dwarf_cu_getdwarf(unit->split ? unit->split->root.cu : unit->root.cu);

	return dwarf_die_addr_die(dwarf, scope->die_addr, die);
}

static struct function_origin origin_read(struct debug_info *info, const struct unit *unit,
					  const Dwarf_Die *die)
{
	struct function_origin origin = {};
	struct line_table *files;
	Dwarf_Word file_index;
	Dwarf_Die root;

	if (!die_origin(die, &origin, &root, &file_index) ||
	    !(files = files_get(info, unit, &root)))
		return (struct function_origin){};
	origin.file = line_table_file(files, file_index);
	return origin;
}

/* NULL if the entry of @scope cannot be read. */
static struct definition *definition_get(struct debug_info *info, const struct unit *unit,
					 struct dwarf_scope *scope)
{
	Dwarf_Die die;

	if (scope->definition || !scope_die(unit, scope, &die))
		return scope->definition;
	die = die_callee(die);
	scope->definition = g_hash_table_lookup(info->definitions, die.addr);
	if (!scope->definition) {
		scope->definition = g_new(struct definition, 1);
		*scope->definition = (struct definition){ die, origin_read(info, unit, &die) };
		g_hash_table_insert(info->definitions, die.addr, scope->definition);
	}
	return scope->definition;
}

static const char *definition_name(struct debug_info *info, struct definition *definition)
{
	g_autofree char *name = definition->name ? NULL : die_function_name(&definition->die);

	if (name)
		definition->name = g_string_chunk_insert_const(info->strings, name);
	return definition->name;
}

/* Names @frame, which is in the inlined @scope, adds it, and moves it to where the call stands. */
static void inlined_frame_add(struct debug_info *info, const struct unit *unit,
			      struct dwarf_scope *scope, struct source_frame *frame, GArray *frames)
{
	struct definition *definition = definition_get(info, unit, scope);
	Dwarf_Word file_index = 0, line = 0;
	Dwarf_Die die;

	if (!definition || !scope_die(unit, scope, &die))
		return;
	frame->function = definition_name(info, definition);
	frame->origin = &definition->origin;
	if (frame->function)
		g_array_append_vals(frames, frame, 1);
	if (die_number(&die, DW_AT_call_file, &file_index))
		die_number(&die, DW_AT_call_line, &line);
	frame->function = NULL;
	frame_set_line(frame, unit, file_index, line);
}

void debug_info_frames(struct debug_info *info, u64 elf_addr, GArray *frames)
{
	const struct addr_range *range = ranges_find(&info->unit_ranges, elf_addr);
	struct source_frame frame = {};
	u64 file_index = 0, line = 0;
	const struct definition *definition;
	struct dwarf_scope *scope;
	struct unit *unit;
	u8 lead = 0;

	if (!range)
		return;
	unit = &g_array_index(info->units, struct unit, range->value);
	unit_read(info, unit);
	if (unit->lines)
		line = line_table_find(unit->lines, elf_addr, &file_index, &lead);
	frame_set_line(&frame, unit, file_index, line);
	for (scope = scopes_find(&unit->scopes, elf_addr); scope && scope->caller != NO_SCOPE;
	     scope = &g_array_index(unit->scopes.items, struct dwarf_scope, scope->caller))
		inlined_frame_add(info, unit, scope, &frame, frames);
	definition = scope ? definition_get(info, unit, scope) : NULL;
	frame.origin = definition ? &definition->origin : NULL;
	frame.lead = frames->len || !frame.line ? 0 : lead;
	g_array_append_val(frames, frame);
}

static void unit_origins(struct debug_info *info, struct unit *unit, const char *name,
			 GArray *origins)
{
	unit_read(info, unit);
	array_for_each(struct dwarf_scope, scope, unit->scopes.items) {
		struct definition *definition = definition_get(info, unit, scope);

		if (definition && !g_strcmp0(definition_name(info, definition), name))
			g_array_append_val(origins, definition->origin);
	}
}

void debug_info_origins(struct debug_info *info, const char *name, const char *base_name,
			GArray *origins)
{
	u32 left = MAX_UNITS_SEARCHED;

	array_for_each(struct unit, unit, info->units) {
		const struct line_table *files =
			lines_get(info, &info->files, info->dwarf.file, &unit->root);

		if (!files || !line_table_has_base_name(files, base_name))
			continue;
		unit_origins(info, unit, name, origins);
		if (!--left)
			return;
	}
}

void debug_info_source_facts(const struct debug_info *info, const char *path,
			     struct source_facts *facts)
{
	pointers_for_each(const struct line_table, table, info->line_tables)
		line_table_source_facts(table, path, facts);
}
