// SPDX-License-Identifier: GPL-2.0-only
/* Decodes the names of GNAT: orchard__harvest__2. libiberty can write past its buffer for these. */
#include "resolve/mangling/scheme.h"

#define MAX_UNIT_DEPTH 8

static const char *const operators[][2] = {
	{ "Oabs", "abs" },    { "Oand", "and" },  { "Omod", "mod" },	{ "Onot", "not" },
	{ "Oor", "or" },      { "Orem", "rem" },  { "Oxor", "xor" },	{ "Oeq", "=" },
	{ "One", "/=" },      { "Olt", "<" },	  { "Ole", "<=" },	{ "Ogt", ">" },
	{ "Oge", ">=" },      { "Oadd", "+" },	  { "Osubtract", "-" }, { "Oconcat", "&" },
	{ "Omultiply", "*" }, { "Odivide", "/" }, { "Oexpon", "**" },
};

/* Whether the name lies in an Ada unit, by the other symbols that GNAT and its binder give that. */
static bool unit_is_known(const char *name, const struct name_clues *clues)
{
	static const char *const roots[] = { "ada__", "system__", "gnat__", "interfaces__",
					     "ada_main__" };
	static const char *const suffixes[] = { "_E", "___elabb", "___elabs", "S",
						"B",  ".adb",	  ".ads" };
	const char *end = name;

	for (size_t i = 0; i < G_N_ELEMENTS(roots); i++)
		if (g_str_has_prefix(name, roots[i]))
			return true;
	for (int depth = 0; depth < MAX_UNIT_DEPTH && (end = strstr(end + 1, "__")); depth++) {
		if (clues_have(clues, "_ada_", name, (size_t)(end - name), ""))
			return true;
		for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++)
			if (clues_have(clues, "", name, (size_t)(end - name), suffixes[i]))
				return true;
	}
	return false;
}

/* Cuts off what marks the body of a task, of an entry or of a protected subprogram. */
static void marks_cut(char *part)
{
	static const char *const marks[] = { "TKB", "TK", "TB", "PT", "N", "P", NULL };
	char *mark = part + strspn(part, LOWER DIGITS "_");

	if (mark == part)
		return;
	if (*mark == 'E' && mark[-1] == '_' && g_ascii_isdigit(mark[1]))
		mark[-1] = '\0';
	else if (g_strv_contains(marks, mark) ||
		 (*mark == 'X' && !mark[1 + strspn(mark + 1, "bn")]))
		*mark = '\0';
}

static void part_put(char *part, GString *out)
{
	/* The number of an overloaded subprogram, or a block without a name. */
	if (g_ascii_isdigit(*part) || !*part ||
	    (g_str_has_prefix(part, "B_") && g_ascii_isdigit(part[2])))
		return;
	if (g_str_equal(part, "_elabb") || g_str_equal(part, "_elabs")) {
		g_string_append(out, g_str_has_suffix(part, "b") ? "'Elab_Body" : "'Elab_Spec");
		return;
	}
	g_string_append(out, out->len ? "." : "");
	for (size_t i = 0; i < G_N_ELEMENTS(operators); i++) {
		if (g_str_equal(part, operators[i][0])) {
			g_string_append_printf(out, "\"%s\"", operators[i][1]);
			return;
		}
	}
	marks_cut(part);
	g_string_append(out, part);
}

bool ada_decode(const char *name, const struct name_clues *clues, GString *out)
{
	bool is_library_level = text_take(&name, "_ada_");
	g_autofree char *whole = NULL;
	g_auto(GStrv) parts = NULL;

	if (!clues_show(clues, LANGUAGE_ADA) || !g_ascii_islower(*name) ||
	    !(is_library_level || (strstr(name, "__") && unit_is_known(name, clues))))
		return false;
	/* A nested subprogram ends with a number. */
	whole = g_strndup(name, strcspn(name, ".$"));
	parts = g_strsplit(whole, "__", 0);
	for (char **part = parts; *part; part++)
		part_put(*part, out);
	return true;
}
