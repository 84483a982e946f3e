// SPDX-License-Identifier: GPL-2.0-only
#include "resolve/debug_parts.h"

#include "resolve/elf/packed_elf.h"

#define FRAME_SECTION ".debug_frame"

void debug_parts_deinit(struct debug_parts *parts)
{
	dwarf_file_close(&parts->frame_rules);
	g_clear_pointer(&parts->debug_info, debug_info_free);
	elf_file_free(parts->symbol_file);
	elf_file_free(parts->debug_file);
	elf_file_free(parts->owner.file);
	g_free(parts->owner.path);
}

/* The separate debug file, or NULL. */
static const struct elf_file *debug_file_get(struct debug_parts *parts)
{
	if (!parts->sought_debug_file && parts->owner.finder &&
	    !elf_file_has_dwarf(parts->owner.file))
		parts->debug_file = debug_file_find(&parts->owner);
	parts->sought_debug_file = true;
	return parts->debug_file;
}

Dwarf_CFI *debug_parts_frame_rules(struct debug_parts *parts)
{
	static const char *const sections[] = { FRAME_SECTION, NULL };
	const struct elf_file *file = parts->owner.file;
	g_autoptr(GError) error = NULL;

	if (parts->sought_frame_rules)
		return dwarf_getcfi(parts->frame_rules.dwarf);
	parts->sought_frame_rules = true;
	if (!dwarf_section_exists(file, FRAME_SECTION))
		file = debug_file_get(parts);
	if (file && dwarf_section_exists(file, FRAME_SECTION) &&
	    !dwarf_file_open(&parts->frame_rules, file, sections, &error) && parts->owner.finder)
		notice(parts->owner.finder->notices,
		       "stacks may end in %s, because its debug information cannot be read: %s",
		       parts->owner.path, error->message);
	return dwarf_getcfi(parts->frame_rules.dwarf);
}

bool debug_parts_may_have_frame_rules(const struct debug_parts *parts)
{
	return !elf_file_has_dwarf(parts->owner.file) ||
	       dwarf_section_exists(parts->owner.file, FRAME_SECTION);
}

const struct elf_file *debug_parts_symbols(struct debug_parts *parts)
{
	g_autoptr(GError) error = NULL;

	if (debug_file_get(parts))
		return parts->debug_file;
	if (elf_file_has_section(parts->owner.file, ".gnu_debugdata"))
		parts->symbol_file = minidebug_open(parts->owner.file, &error);
	else if (!elf_file_is_outline(
			 parts->owner.file)) /* a build that was not stripped is larger */
		parts->symbol_file =
			outline_find(&parts->owner, g_bytes_get_size(parts->owner.file->bytes) + 1);
	if (error)
		notice(parts->owner.finder->notices, "static functions of %s have no names: %s",
		       parts->owner.path, error->message);
	return parts->symbol_file;
}

struct debug_info *debug_parts_info(struct debug_parts *parts)
{
	const struct elf_file *file;

	if (parts->sought_debug_info)
		return parts->debug_info;
	parts->sought_debug_info = true;
	file = debug_file_get(parts) ?: parts->owner.file;
	if (elf_file_has_dwarf(file))
		parts->debug_info = debug_info_new(&parts->owner, file);
	else if (parts->owner.file->has_lost_dwarf)
		notice(parts->owner.finder->notices,
		       "the recorded build of %s is gone but for its names and unwind rules, so it has no lines or inlined calls; name the directory of that build with --debug-dir",
		       parts->owner.path);
	return parts->debug_info;
}
