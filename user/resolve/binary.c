// SPDX-License-Identifier: GPL-2.0-only
#include "base/table.h"
#include "resolve/binary.h"
#include "resolve/debug_parts.h"
#include "resolve/elf/frame_extents.h"
#include "resolve/elf/plt.h"
#include "resolve/runtime/own_table.h"
#include "unwind/unwind_info.h"

/* A header's static function can have a copy in every unit, and each look-up reads its unit. */
#define MAX_TWINS_SOUGHT 8

struct binary {
	enum binary_state state;
	struct elf_file *file;
	struct debug_parts parts; /* without a finder if it is alone */
	bool has_doubt;
	struct ranges plt_sections;
	struct frame_extents extents;
	GArray *frames; /* what binary_source() returns */
	struct function_table functions;
	struct table twins;   /* by symbol: its function + 1, or 1 if it has no twin */
	struct table defined; /* functions by symbol, and inlined ones by origin */

	/* Each of the rest is made on first use. */
	bool sought_own_table;
	struct own_table *own_table;
	struct symtab *symtab;
	struct plt *plt;
	struct unwind_info *unwind_info;
};

static struct binary *binary_make(struct debug_owner owner, enum binary_state state)
{
	struct binary *binary = g_new0(struct binary, 1);

	binary->parts.owner = owner;
	binary->frames = g_array_new(FALSE, TRUE, sizeof(struct source_frame));
	function_table_init(&binary->functions);
	binary->state = state;
	binary->file = owner.file;
	if (!binary->file)
		return binary;
	sections_for_each(section, binary->file) {
		if (plt_is_section(&section))
			ranges_add(&binary->plt_sections, section.header.sh_addr,
				   section.header.sh_addr + section.header.sh_size, 0);
	}
	ranges_sort(&binary->plt_sections);
	binary->extents = frame_extents_read(binary->file);
	return binary;
}

struct binary *binary_new(struct finder *finder, const char *path, const struct file_id *id)
{
	struct debug_owner owner = { .finder = finder, .path = g_strdup(path), .id = *id };
	enum binary_state state = binary_file_find(&owner);

	return binary_make(owner, state);
}

struct binary *binary_new_alone(struct elf_file *file, const struct file_id *id)
{
	if (file && binary_file_has_id(file, id))
		return binary_make((struct debug_owner){ .file = file, .id = *id }, BINARY_FOUND);
	elf_file_free(file);
	return NULL;
}

static bool is_alone(const struct binary *binary)
{
	return !binary->parts.owner.finder;
}

bool binary_take_doubt(struct binary *binary)
{
	bool has_doubt = binary->has_doubt;

	binary->has_doubt = false;
	return has_doubt;
}

void binary_free(struct binary *binary)
{
	g_clear_pointer(&binary->unwind_info, unwind_info_free);
	g_clear_pointer(&binary->own_table, own_table_free);
	g_clear_pointer(&binary->plt, plt_free);
	g_clear_pointer(&binary->symtab, symtab_free);
	debug_parts_deinit(&binary->parts);
	ranges_deinit(&binary->plt_sections);
	g_array_unref(binary->frames);
	function_table_deinit(&binary->functions);
	table_deinit(&binary->twins);
	table_deinit(&binary->defined);
	g_free(binary);
}

enum binary_state binary_state(const struct binary *binary)
{
	return binary->state;
}

const struct elf_file *binary_file(const struct binary *binary)
{
	return binary->file;
}

/* NULL unless a runtime has a table of its own in the binary. */
static struct own_table *own_table_of(struct binary *binary)
{
	if (!binary->sought_own_table)
		binary->own_table = own_table_new(binary->file);
	binary->sought_own_table = true;
	return binary->own_table;
}

Dwarf_CFI *binary_debug_frame(struct binary *binary)
{
	return debug_parts_frame_rules(&binary->parts);
}

/* .debug_frame never covers a stub, so a stub is no reason to look for the debug file. */
static Dwarf_CFI *debug_frame_at(void *context, u64 elf_addr)
{
	struct binary *binary = context;
	Dwarf_CFI *rules;

	if (binary_is_plt(binary, elf_addr))
		return NULL;
	rules = binary_debug_frame(binary);
	binary->has_doubt |= !rules && debug_parts_may_have_frame_rules(&binary->parts);
	return rules;
}

/* Leaves out cold code, which has a symbol of its own but is entered with the frame set up. */
static bool function_find(void *context, u64 elf_addr, u64 *start_addr, u64 *end_addr)
{
	struct binary *binary = context;
	const struct elf_symbol *symbol;

	if (binary_is_plt(binary, elf_addr))
		return false;
	if (is_alone(binary) && !elf_file_has_section(binary->file, ".symtab")) {
		binary->has_doubt = true;
		return false;
	}
	symbol = binary_symbol(binary, elf_addr);
	binary->has_doubt |= !symtab_has_statics(binary->symtab);
	if (!symbol || strstr(symbol->linker_name, ".cold"))
		return false;
	*start_addr = symbol->addr;
	*end_addr = symbol->end_addr;
	return true;
}

struct unwind_info *binary_unwind_info(struct binary *binary)
{
	if (!binary->unwind_info)
		binary->unwind_info = unwind_info_new(
			&(struct unwind_source){ binary->file->elf, &binary->file->pieces, binary,
						 debug_frame_at, function_find });
	return binary->unwind_info;
}

/* Segments may share a page, but never a byte. */
bool binary_elf_addr(const struct binary *binary, u64 file_offset, u64 *elf_addr)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(binary->file->elf, i, &segment); i++) {
		if (segment.p_type == PT_LOAD &&
		    file_offset - segment.p_offset < segment.p_filesz) {
			*elf_addr = segment.p_vaddr + (file_offset - segment.p_offset);
			return true;
		}
	}
	return false;
}

bool binary_elf_pc(const struct binary *binary, u64 file_offset, enum pc_kind kind, u64 *elf_pc)
{
	if (!binary_elf_addr(binary, file_offset - pc_bias(kind), elf_pc))
		return false;
	*elf_pc += pc_bias(kind);
	return true;
}

void binary_rule(struct binary *binary, u64 file_offset, enum pc_kind kind, struct frame_rule *rule)
{
	struct unwind_info *info = binary_unwind_info(binary);
	struct addr_range row;
	u64 elf_pc;

	if (!info || !binary_elf_pc(binary, file_offset, kind, &elf_pc))
		*rule = (struct frame_rule){ .kind = RULE_NONE };
	else if (!own_table_rule(own_table_of(binary), elf_pc, kind, rule, &row))
		unwind_info_find(info, elf_pc, kind, rule);
}

bool binary_rule_row(struct binary *binary, u64 file_offset, enum pc_kind kind,
		     const struct frame_rule *rule, u64 *before, u64 *after)
{
	struct unwind_info *info = binary_unwind_info(binary);
	struct frame_rule again;
	struct addr_range row;
	u64 addr;

	if (!info || kind >= PC_MISSTATED ||
	    !binary_elf_addr(binary, file_offset - pc_bias(kind), &addr))
		return false;
	if (own_table_rule(own_table_of(binary), addr + pc_bias(kind), kind, &again, &row) ?
		    addr < row.addr || addr >= row.end_addr :
		    !unwind_info_row(info, addr, rule, &row.addr, &row.end_addr))
		return false;
	*before = addr - row.addr;
	*after = row.end_addr - 1 - addr;
	return true;
}

enum call_kind binary_call_before(struct binary *binary, u64 file_offset)
{
	struct unwind_info *info = binary_unwind_info(binary);
	u64 elf_addr;

	if (!info)
		return CALL_UNSEEN;
	if (!binary_elf_pc(binary, file_offset, PC_RETURN, &elf_addr))
		return CALL_NONE;
	return unwind_info_call_before(info, elf_addr);
}

u64 binary_file_offset(const struct binary *binary, u64 elf_addr)
{
	elf_addr_to_offset(binary->file->elf, elf_addr, &elf_addr);
	return elf_addr;
}

struct symtab *binary_symtab(struct binary *binary)
{
	const struct elf_file *more;

	if (binary->symtab)
		return binary->symtab;
	binary->symtab = symtab_new(binary->file);
	more = symtab_has_statics(binary->symtab) || is_alone(binary) ?
		       NULL :
		       debug_parts_symbols(&binary->parts);
	if (more)
		symtab_add(binary->symtab, more);
	return binary->symtab;
}

bool binary_is_plt(const struct binary *binary, u64 elf_addr)
{
	return ranges_find(&binary->plt_sections, elf_addr);
}

const struct elf_symbol *binary_symbol(struct binary *binary, u64 elf_addr)
{
	const struct elf_symbol *own = own_table_symbol(own_table_of(binary), elf_addr);

	if (own)
		return own;
	if (!binary_is_plt(binary, elf_addr))
		return symtab_find(binary_symtab(binary), elf_addr);
	if (!binary->plt)
		binary->plt = plt_new(binary->file, binary_symtab(binary));
	return plt_find(binary->plt, elf_addr);
}

u64 binary_function_addr(const struct binary *binary, u64 elf_addr)
{
	struct frame_extent extent = frame_extents_find(&binary->extents, elf_addr);

	/* A single entry of the table covers all PLT stubs, so it tells no start. */
	return elf_addr < extent.end_addr && !binary_is_plt(binary, elf_addr) ? extent.addr :
										elf_addr;
}

bool binary_function_extent(struct binary *binary, u64 elf_addr, u64 *start_addr, u64 *end_addr)
{
	struct frame_extent extent = frame_extents_find(&binary->extents, elf_addr);

	if (elf_addr >= extent.end_addr || binary_is_plt(binary, elf_addr)) {
		const struct elf_symbol *symbol = binary_symbol(binary, elf_addr);

		if (!symbol)
			return false;
		extent = (struct frame_extent){ symbol->addr, symbol->end_addr };
	}
	*start_addr = extent.addr;
	*end_addr = extent.end_addr;
	return true;
}

bool binary_has_source(struct binary *binary, u64 elf_addr)
{
	const struct elf_symbol *symbol;

	if (own_table_symbol(own_table_of(binary), elf_addr))
		return true;
	if (binary->parts.sought_debug_info && !binary->parts.debug_info)
		return false;
	symbol = binary_symbol(binary, elf_addr);
	return (!symbol || (!symbol->is_plt && !symbol->is_folded)) &&
	       debug_parts_info(&binary->parts);
}

static void frames_add(struct binary *binary, u64 elf_addr, GArray *frames)
{
	if (!own_table_frames(own_table_of(binary), elf_addr, frames) &&
	    binary_has_source(binary, elf_addr))
		debug_info_frames(binary->parts.debug_info, elf_addr, frames);
}

const struct source_frame *binary_source(struct binary *binary, u64 elf_addr, size_t *count)
{
	const struct elf_symbol *symbol = binary_symbol(binary, elf_addr);
	GArray *frames = binary->frames;

	g_array_set_size(frames, 0);
	frames_add(binary, elf_addr, frames);
	g_array_set_size(frames, MAX(frames->len, 1));
	g_array_index(frames, struct source_frame, frames->len - 1).function =
		symbol ? symbol->name : NULL;
	*count = frames->len;
	return &g_array_index(frames, struct source_frame, 0);
}

/* The outermost frame at the start of @symbol, by its debug information. */
static struct source_frame symbol_source(struct binary *binary, const struct elf_symbol *symbol)
{
	g_autoptr(GArray) frames = g_array_new(FALSE, TRUE, sizeof(struct source_frame));

	g_array_set_size(frames, 1);
	frames_add(binary, symbol->addr, frames);
	return g_array_index(frames, struct source_frame, frames->len - 1);
}

static struct function_origin origin_of(struct source_frame frame)
{
	return frame.origin ? *frame.origin : (struct function_origin){};
}

/* Prefers debug information for a twin's file: symbols name only the unit, never a header. */
static const struct function_identity *
twin_get(struct binary *binary, const struct elf_symbol *symbol, const struct symtab_twin *twin)
{
	struct source_frame source = symbol_source(binary, symbol);
	struct function_origin origin = origin_of(source);

	if (!origin.file)
		origin = (struct function_origin){ source.file ?: twin->file,
						   .is_external = !twin->file };
	return function_table_get(&binary->functions, symbol->name, origin);
}

/* Enters the twins too, so that the display name does not depend on whether they have samples. */
static const struct function_identity *twin_seek(struct binary *binary,
						 const struct elf_symbol *symbol)
{
	const struct function_identity *function;
	struct symtab_twin own, twin;
	struct symtab *symtab;

	if (own_table_symbol(own_table_of(binary), symbol->addr) == symbol)
		return NULL;
	symtab = binary_symtab(binary);
	if (!symtab_twin(symtab, symbol, 0, &own))
		return NULL;
	for (u32 i = 1; i <= MAX_TWINS_SOUGHT && symtab_twin(symtab, symbol, i, &twin); i++) {
		const struct elf_symbol *other = binary_symbol(binary, twin.addr);

		if (other && g_str_equal(other->name, symbol->name))
			twin_get(binary, other, &twin);
		g_free(twin.file);
	}
	function = twin_get(binary, symbol, &own);
	g_free(own.file);
	return function;
}

const struct function_identity *binary_twin(struct binary *binary, const struct elf_symbol *symbol)
{
	u64 known = table_get(&binary->twins, (uintptr_t)symbol);

	if (!known) {
		known = (u64)(uintptr_t)twin_seek(binary, symbol) + 1;
		table_put(&binary->twins, (uintptr_t)symbol, known);
	}
	return (const struct function_identity *)(uintptr_t)(known - 1);
}

const char *binary_display_name(struct binary *binary, const struct elf_symbol *symbol)
{
	const struct function_identity *twin = binary_twin(binary, symbol);

	return twin ? twin->display_name : symbol->name;
}

const struct function_identity *binary_function(struct binary *binary,
						const struct elf_symbol *symbol)
{
	const struct function_identity *function =
		(void *)(uintptr_t)table_get(&binary->defined, (uintptr_t)symbol) ?:
			binary_twin(binary, symbol);
	struct function_origin origin;

	if (function)
		return function;
	origin = origin_of(symbol_source(binary, symbol));
	function = function_table_get(&binary->functions, symbol->name, origin);
	table_put(&binary->defined, (uintptr_t)symbol, (uintptr_t)function);
	return function;
}

const struct function_identity *binary_inlined_function(struct binary *binary,
							const struct source_frame *frame)
{
	const struct function_identity *function =
		(void *)(uintptr_t)table_get(&binary->defined, (uintptr_t)frame->origin);

	if (!function) {
		function = function_table_get(&binary->functions, frame->function, *frame->origin);
		table_put(&binary->defined, (uintptr_t)frame->origin, (uintptr_t)function);
	}
	return function;
}

void binary_seek_like(struct binary *binary, const struct function_identity *other)
{
	g_autoptr(GArray) origins = g_array_new(FALSE, FALSE, sizeof(struct function_origin));

	if (other->file && debug_parts_info(&binary->parts))
		debug_info_origins(binary->parts.debug_info, other->name,
				   strrchr(other->file, '/') + 1, origins);
	array_for_each(const struct function_origin, origin, origins)
		function_table_get(&binary->functions, other->name, *origin);
}

u32 binary_name_changes(const struct binary *binary)
{
	return binary->functions.change_count;
}

struct source_facts binary_source_facts(const struct binary *binary, const char *path)
{
	struct source_facts facts = {};

	if (binary->parts.debug_info)
		debug_info_source_facts(binary->parts.debug_info, path, &facts);
	return facts;
}
