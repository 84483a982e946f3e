// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>
#include <string.h>

#include "base/linker_name.h"
#include "resolve/elf/demangle.h"
#include "resolve/elf/demangle_bounded.h"

static const struct {
	const char *spelled_out;
	const char *as_written;
} abbreviations[] = {
	{ "std::__cxx11::", "std::" },
	{ "std::__1::", "std::" },
	{ "[abi:cxx11]", "" },
	{ "std::basic_string<char, std::char_traits<char>, std::allocator<char> >", "std::string" },
	{ "std::basic_string_view<char, std::char_traits<char> >", "std::string_view" },
};

static char *cxx_demangle(const char *linker_name)
{
	g_autofree char *full = cxx_demangle_bounded(linker_name);
	GString *name;

	if (!full)
		return NULL;
	name = g_string_new(full);
	for (size_t i = 0; i < G_N_ELEMENTS(abbreviations); i++)
		g_string_replace(name, abbreviations[i].spelled_out, abbreviations[i].as_written,
				 0);
	return g_string_free(name, FALSE);
}

/* Fortran compilers lower the case of names, so the upper-case markers are unmistakable. */
static char *fortran_demangle(const char *linker_name, const char *prefix, const char *separator)
{
	const char *module, *end;

	if (!g_str_has_prefix(linker_name, prefix))
		return NULL;
	module = linker_name + strlen(prefix);
	end = module + strspn(module, "abcdefghijklmnopqrstuvwxyz0123456789_.");
	if (separator[0] == '_' && end > module)
		end--;
	if (end == module || !g_str_has_prefix(end, separator) || !end[strlen(separator)])
		return NULL;
	return g_strdup_printf("%.*s::%s", (int)(end - module), module, end + strlen(separator));
}

char *name_demangle(const char *linker_name)
{
	if (linker_name[0] != '_')
		return NULL;
	/* Rust's legacy names are valid C++ names too, so Rust is asked first. */
	if (linker_name[1] == 'Z' || linker_name[1] == 'R')
		return rust_demangle_bounded(linker_name) ?: cxx_demangle(linker_name);
	return fortran_demangle(linker_name, "__", "_MOD_") ?:	  /* gfortran */
		       fortran_demangle(linker_name, "_QM", "P"); /* flang */
}

char *name_readable(const char *linker_name)
{
	size_t length = linker_name_parse(linker_name).stem_length;
	g_autofree char *name = g_strndup(linker_name, MIN(length, NAME_MAX_LENGTH));

	return name_demangle(name) ?: g_steal_pointer(&name);
}
