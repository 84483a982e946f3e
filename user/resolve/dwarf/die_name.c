// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include <dwarf.h>

#include "resolve/dwarf/die_name.h"
#include "resolve/elf/demangle.h"

/* Damaged DWARF can refer in circles. */
#define REFERENCE_LIMIT 16
#define NESTING_LIMIT 64

/* Moves @die to the entry that it is an instance or the definition of. */
static bool origin_follow(Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	Dwarf_Die origin;
	bool is_found;
	u32 offset;

	if (!dwarf_attr(die, DW_AT_abstract_origin, &attribute) &&
	    !dwarf_attr(die, DW_AT_specification, &attribute))
		return false;
	if (attribute.form == DW_FORM_ref_sup4) {
		/* libdw 0.188 looks these up in the wrong file. */
		memcpy(&offset, attribute.valp, sizeof(offset));
		is_found = dwarf_offdie(dwarf_getalt(dwarf_cu_getdwarf(die->cu)), offset, &origin);
	} else {
		is_found = dwarf_formref_die(&attribute, &origin);
	}
	if (is_found)
		*die = origin;
	return is_found;
}

/* Of @start or of what that refers to, in @attribute; or NULL. */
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

static const char *string_of(const Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(attribute_find(die, name, &attribute));
}

static char *demangled_name(Dwarf_Die *die)
{
	const char *name =
		string_of(die, DW_AT_linkage_name) ?: string_of(die, DW_AT_MIPS_linkage_name);

	return name ? name_demangle(name) : NULL;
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
		return string_of(scope, DW_AT_name) ?: "(anonymous namespace)";
	case DW_TAG_class_type:
	case DW_TAG_structure_type:
	case DW_TAG_union_type:
		return string_of(scope, DW_AT_name) ?: "{unnamed type}";
	case DW_TAG_module:
	case DW_TAG_subprogram:
		return string_of(scope, DW_AT_name);
	default:
		return NULL;
	}
}

static bool unit_is_c(Dwarf_Die *unit)
{
	Dwarf_Attribute attribute;
	Dwarf_Word language;

	return !dwarf_formudata(dwarf_attr(unit, DW_AT_language, &attribute), &language) &&
	       (language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
		language == DW_LANG_C11);
}

/* For functions with internal linkage, to which GCC gives no mangled name. */
static char *qualified_name(Dwarf_Die *die, const char *name)
{
	Dwarf_Die target = declaration_of(*die), scope;
	GString *text;

	if (!dwarf_diecu(&target, &scope, NULL, NULL) || unit_is_c(&scope))
		return g_strdup(name);
	text = g_string_new(NULL);
	for (int i = 0;
	     i < NESTING_LIMIT && scope_enter(&scope, &target) && scope.addr != target.addr; i++) {
		const char *part = scope_name(&scope);

		if (part)
			g_string_append_printf(text, "%s::", part);
	}
	return g_string_free(g_string_append(text, name), FALSE);
}

char *die_function_name(Dwarf_Die *die)
{
	const char *name = string_of(die, DW_AT_name);

	return demangled_name(die) ?: name ? qualified_name(die, name) : NULL;
}

Dwarf_Die die_callee(Dwarf_Die die)
{
	if (dwarf_tag(&die) == DW_TAG_inlined_subroutine)
		origin_follow(&die);
	return die;
}

bool die_is_external(const Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	bool is_set;

	return !dwarf_formflag(attribute_find(die, DW_AT_external, &attribute), &is_set) && is_set;
}

u32 die_line(const Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	Dwarf_Word line;

	return dwarf_formudata(attribute_find(die, DW_AT_decl_line, &attribute), &line) ? 0 :
											  (u32)line;
}

bool die_file_find(const Dwarf_Die *die, Dwarf_Die *unit, Dwarf_Word *file_index)
{
	Dwarf_Attribute attribute;

	return !dwarf_formudata(attribute_find(die, DW_AT_decl_file, &attribute), file_index) &&
	       dwarf_cu_die(attribute.cu, unit, NULL, NULL, NULL, NULL, NULL, NULL);
}
