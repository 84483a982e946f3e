// SPDX-License-Identifier: GPL-2.0-only
#include <dwarf.h>

#include "resolve/dwarf/die.h"
#include "resolve/dwarf/old_elfutils.h"
#include "resolve/elf/demangle.h"

/* Damaged DWARF can refer in circles. */
#define REFERENCE_LIMIT 16
#define NESTING_LIMIT 64

const char *die_string(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr(die, name, &attribute));
}

bool die_number(Dwarf_Die *die, unsigned int name, Dwarf_Word *number)
{
	Dwarf_Attribute attribute;

	return !dwarf_formudata(dwarf_attr(die, name, &attribute), number);
}

/* Moves @die to the entry that it is an instance or the definition of. */
static bool origin_follow(Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	Dwarf_Die origin;

	if ((!dwarf_attr(die, DW_AT_abstract_origin, &attribute) &&
	     !dwarf_attr(die, DW_AT_specification, &attribute)) ||
	    !old_elfutils_follow(&attribute, &origin))
		return false;
	*die = origin;
	return true;
}

/* The attribute @name of @start, or of the entries that @start refers to; or NULL. */
static Dwarf_Attribute *attribute_find(const Dwarf_Die *start, unsigned int name,
				       Dwarf_Attribute *attribute)
{
	Dwarf_Die die = *start;

	for (int i = 0; !dwarf_attr(&die, name, attribute); i++) {
		if (i == REFERENCE_LIMIT || !origin_follow(&die))
			return NULL;
	}
	return attribute;
}

static const char *inherited_string(const Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(attribute_find(die, name, &attribute));
}

/* The entry that stands where the function was declared, among its namespaces and classes. */
static Dwarf_Die declaration_of(Dwarf_Die die)
{
	for (int i = 0; i < REFERENCE_LIMIT && origin_follow(&die); i++)
		;
	return die;
}

/* Moves @scope to its child that is or holds @target. Entries are stored in the order of a walk. */
static bool scope_enter(Dwarf_Die *scope, const Dwarf_Die *target)
{
	Dwarf_Die next;

	if (dwarf_child(scope, scope))
		return false;
	while (!dwarf_siblingof(scope, &next) && next.addr <= target->addr)
		*scope = next;
	return true;
}

static const char *scope_name(Dwarf_Die *scope)
{
	switch (dwarf_tag(scope)) {
	case DW_TAG_namespace:
		return inherited_string(scope, DW_AT_name) ?: "(anonymous namespace)";
	case DW_TAG_class_type:
	case DW_TAG_structure_type:
	case DW_TAG_union_type:
		return inherited_string(scope, DW_AT_name) ?: "{unnamed type}";
	case DW_TAG_module:
	case DW_TAG_subprogram:
		return inherited_string(scope, DW_AT_name);
	default:
		return NULL;
	}
}

static bool unit_is_c(Dwarf_Die *unit)
{
	Dwarf_Word language;

	return die_number(unit, DW_AT_language, &language) &&
	       (language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
		language == DW_LANG_C11);
}

/* Prefixes @name with its scopes, since GCC gives no mangled name to internal functions. */
static char *qualified_name(Dwarf_Die *die, const char *name)
{
	Dwarf_Die target = declaration_of(*die), scope;
	GString *text;

	if (!dwarf_diecu(&target, &scope, NULL, NULL) || unit_is_c(&scope))
		return g_strdup(name);
	text = g_string_new(NULL);
	for (int i = 0;
	     i < NESTING_LIMIT && scope_enter(&scope, &target) && scope.addr != target.addr; i++) {
		const char *outer = scope_name(&scope);

		if (outer)
			g_string_append_printf(text, "%s::", outer);
	}
	return g_string_free(g_string_append(text, name), FALSE);
}

/* GNAT, gccgo and Nim give their functions no other name than the linker's. */
static u32 unit_languages(Dwarf_Die *die)
{
	Dwarf_Word language = 0;
	Dwarf_Die unit;

	if (!dwarf_diecu(die, &unit, NULL, NULL) || !die_number(&unit, DW_AT_language, &language))
		return 0;
	if (language == DW_LANG_Ada83 || language == DW_LANG_Ada95)
		return 1U << LANGUAGE_ADA;
	if (language == DW_LANG_Go)
		return g_str_has_prefix(die_string(&unit, DW_AT_producer) ?: "", "GNU") ?
			       1U << LANGUAGE_GO :
			       0;
	return g_str_has_suffix(die_string(&unit, DW_AT_name) ?: "", ".nim.c") ?
		       1U << LANGUAGE_NIM :
		       0;
}

char *die_function_name(Dwarf_Die *die)
{
	const char *name = inherited_string(die, DW_AT_name);
	const char *mangled = inherited_string(die, DW_AT_linkage_name) ?:
				      inherited_string(die, DW_AT_MIPS_linkage_name);
	struct name_clues clues = { unit_languages(die) };
	const char *linker_name = mangled ?: clues.languages ? name : NULL;
	char *demangled = linker_name ? name_demangle(linker_name, &clues) : NULL;

	return demangled ?: name ? qualified_name(die, name) : NULL;
}

Dwarf_Die die_callee(Dwarf_Die die)
{
	if (dwarf_tag(&die) == DW_TAG_inlined_subroutine)
		origin_follow(&die);
	return die;
}

bool die_origin(const Dwarf_Die *die, struct function_origin *origin, Dwarf_Die *unit,
		Dwarf_Word *file_index)
{
	Dwarf_Attribute attribute;
	Dwarf_Word line;
	bool is_set;

	if (dwarf_formudata(attribute_find(die, DW_AT_decl_file, &attribute), file_index) ||
	    !dwarf_cu_die(attribute.cu, unit, NULL, NULL, NULL, NULL, NULL, NULL))
		return false;
	if (!dwarf_formudata(attribute_find(die, DW_AT_decl_line, &attribute), &line))
		origin->line = (u32)line;
	if (!dwarf_formflag(attribute_find(die, DW_AT_external, &attribute), &is_set))
		origin->is_external = is_set;
	return true;
}
