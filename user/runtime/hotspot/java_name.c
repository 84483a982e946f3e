// SPDX-License-Identifier: GPL-2.0-only
#include "runtime/hotspot/java_name.h"

#include <string.h>

#define LAMBDA_MARK "$$Lambda"

static const char *const primitive_names[] = {
	['B'] = "byte", ['C'] = "char", ['D'] = "double", ['F'] = "float",
	['I'] = "int",	['J'] = "long", ['S'] = "short",  ['Z'] = "boolean",
};

static void dotted_append(GString *text, const char *name, size_t length)
{
	for (size_t i = 0; i < length; i++)
		g_string_append_c(text, name[i] == '/' ? '.' : name[i]);
}

/* A hidden class ends in its address, and a lambda's in a count, which differ from run to run. */
static size_t lasting_length(const char *class_name)
{
	const char *address = g_strrstr(class_name, "+0x");
	const char *lambda = strstr(class_name, LAMBDA_MARK);

	if (!address)
		return strlen(class_name);
	return (size_t)((lambda ? lambda + strlen(LAMBDA_MARK) : address) - class_name);
}

/* Returns where the next type begins. */
static const char *type_append(GString *text, const char *type, bool is_qualified)
{
	size_t rank = strspn(type, "[");
	u8 letter = (u8)type[rank];

	type += rank + !!letter;
	if (letter == 'L') {
		const char *end = strchrnul(type, ';');
		const char *slash = is_qualified ? NULL : memrchr(type, '/', (size_t)(end - type));

		type = slash ? slash + 1 : type;
		dotted_append(text, type, (size_t)(end - type));
		type = end + !!*end;
	} else if (letter < G_N_ELEMENTS(primitive_names) && primitive_names[letter]) {
		g_string_append(text, primitive_names[letter]);
	}
	while (rank--)
		g_string_append(text, "[]");
	return type;
}

static char *parameters_spell(const char *descriptor, bool is_qualified)
{
	GString *text = g_string_new("(");

	for (const char *type = descriptor + !!*descriptor; *type && *type != ')';) {
		if (text->len > 1)
			g_string_append(text, ", ");
		type = type_append(text, type, is_qualified);
	}
	return g_string_free(g_string_append_c(text, ')'), FALSE);
}

/* A bridge method that differs only in its result is no overload to a programmer. */
static void parameters_append(GString *text, const char *descriptor, const GPtrArray *overloads)
{
	g_autofree char *brief = parameters_spell(descriptor, false);
	g_autofree char *full = parameters_spell(descriptor, true);
	const char *needed = "";

	for (u32 i = 0; i < overloads->len && needed != full; i++) {
		g_autofree char *other_brief = parameters_spell(overloads->pdata[i], false);
		g_autofree char *other_full = parameters_spell(overloads->pdata[i], true);

		if (!g_str_equal(full, other_full))
			needed = g_str_equal(brief, other_brief) ? full : brief;
	}
	g_string_append(text, needed);
}

char *java_method_name(const char *class_name, const char *name, const char *descriptor,
		       const GPtrArray *overloads)
{
	GString *text = g_string_new(NULL);

	dotted_append(text, class_name, lasting_length(class_name));
	g_string_append_printf(text, ".%s", name);
	if (overloads->len)
		parameters_append(text, descriptor, overloads);
	return g_string_free(text, FALSE);
}

char *java_source_path(const char *class_name, const char *file)
{
	const char *slash = strrchr(class_name, '/');

	return g_strdup_printf("%.*s%s", slash ? (int)(slash + 1 - class_name) : 0, class_name,
			       file);
}
