// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "resolve/elf/twins.h"
#include "resolve/functions.h"

static void functions_free(void *first)
{
	for (struct function_identity *function = first, *next; function; function = next) {
		next = function->next_twin;
		g_free(function);
	}
}

void function_table_init(struct function_table *table)
{
	*table = (struct function_table){
		.first_twins = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, functions_free),
		.files = g_hash_table_new(g_str_hash, g_str_equal),
		.strings = g_string_chunk_new(KIB),
	};
}

void function_table_deinit(struct function_table *table)
{
	g_hash_table_unref(table->first_twins);
	g_hash_table_unref(table->files);
	g_string_chunk_free(table->strings);
}

/* Brackets, because tools that read exports take parentheses for parameters, and drop them. */
char *display_name_make(const char *name, const char *tag)
{
	return tag ? g_strdup_printf("%s [%s]", name, tag) : g_strdup(name);
}

const char *display_name_cut_tag(char *display_name)
{
	char *start = g_str_has_suffix(display_name, "]") ? g_strrstr(display_name, " [") : NULL;

	if (!start)
		return NULL;
	display_name[strlen(display_name) - 1] = '\0';
	*start = '\0';
	return start + strlen(" [");
}

/* Lengthens the end of @function's file that serves as its tag, until it differs from @other. */
static void tag_lengthen(struct function_identity *function, const char *other)
{
	const char *file = function->file;
	size_t size = strlen(file), other_size = other ? strlen(other) : 0, start = size,
	       shared = 0;

	while (start > 1 && size - start < other_size &&
	       file[start - 1] == other[other_size - (size - start) - 1])
		start--;
	if (other && strchr(file + start, '/')) {
		for (size_t i = 0; file[i] && file[i] == other[i]; i++)
			shared = file[i] == '/' ? i + 1 : shared;
		function->shared_size = MIN(function->shared_size ?: shared, shared);
	}
	while (file[start - 1] != '/')
		start--;
	function->unique_size = MAX(function->unique_size, size - start);
}

/* Renews the display name. Its tag lacks the twins' common directory, so other builds agree. */
static bool display_name_renew(struct function_table *table, struct function_identity *function)
{
	size_t start = strlen(function->file) - function->unique_size;
	const char *tag = function->file + MAX(start, function->shared_size);
	g_autofree char *display_name = NULL;

	if (tag == function->tag)
		return false;
	display_name = display_name_make(function->name, tag);
	function->tag = tag;
	function->display_name = g_string_chunk_insert(table->strings, display_name);
	return true;
}

static void twin_add(struct function_table *table, struct function_identity *first,
		     struct function_identity *added)
{
	for (struct function_identity *twin = first; twin; twin = twin->next_twin) {
		if (added->file)
			tag_lengthen(added, twin->file);
		if (!twin->file)
			continue;
		tag_lengthen(twin, added->file);
		table->change_count += display_name_renew(table, twin);
	}
	if (added->file)
		display_name_renew(table, added);
	added->next_twin = first->next_twin;
	first->next_twin = added;
}

/* The last directory and the base name, of a path that starts with a slash. */
static const char *path_tail(const char *path)
{
	const char *base = strrchr(path, '/');

	return memrchr(path, '/', (size_t)(base - path)) ?: path;
}

static bool is_header(const char *path)
{
	static const char *const endings[] = { ".h",   ".hh",  ".hpp", ".hxx",
					       ".inl", ".ipp", ".tcc", NULL };
	const char *dot = strrchr(strrchr(path, '/'), '.');

	return !dot || g_strv_contains(endings, dot);
}

/* Also matches a header in another tree, as in units from a static library or a compiler cache. */
static bool is_defined_at(const struct function_identity *function, struct function_origin origin)
{
	return function->file && origin.file &&
	       (function->file == origin.file ||
		((function->line == origin.line || !function->line || !origin.line) &&
		 is_header(origin.file) &&
		 g_str_equal(path_tail(function->file), path_tail(origin.file))));
}

static bool is_unknown(struct function_origin origin)
{
	return !origin.file && !origin.is_external;
}

static struct function_identity *twin_find(struct function_identity *first,
					   struct function_origin origin)
{
	struct function_identity *external = NULL;
	u32 count = 0;

	if (!first->next_twin &&
	    (is_unknown(origin) ||
	     is_unknown((struct function_origin){ first->file, 0, first->is_external })))
		return first;
	for (struct function_identity *twin = first; twin; twin = twin->next_twin, count++) {
		if (is_defined_at(twin, origin))
			return twin;
		if ((twin->is_external || !twin->file) && (origin.is_external || !origin.file))
			external = twin;
	}
	return external ?: count < TWINS_MAX ? NULL : first;
}

/* Canonicalizes and interns @file, so that equal files are equal pointers. */
static const char *file_tidy(struct function_table *table, const char *file)
{
	const char *known = g_hash_table_lookup(table->files, file);
	g_autofree char *tidy = NULL;

	if (known)
		return known;
	tidy = g_canonicalize_filename(file, "/");
	known = g_string_chunk_insert_const(table->strings, tidy);
	g_hash_table_insert(table->files, g_string_chunk_insert_const(table->strings, file),
			    (void *)known);
	return known;
}

const struct function_identity *function_table_get(struct function_table *table, const char *name,
						   struct function_origin origin)
{
	struct function_identity *first = g_hash_table_lookup(table->first_twins, name), *function;

	origin.file = origin.file ? file_tidy(table, origin.file) : NULL;
	function = first ? twin_find(first, origin) : NULL;
	if (function) {
		if (!function->file && !first->next_twin) {
			function->file = origin.file;
			function->line = origin.line;
		}
		function->is_external |= origin.is_external;
		return function;
	}
	name = first ? first->name : g_string_chunk_insert(table->strings, name);
	function = g_new(struct function_identity, 1);
	*function = (struct function_identity){ name, origin.file, origin.line, origin.is_external,
						name };
	if (first)
		twin_add(table, first, function);
	else
		g_hash_table_insert(table->first_twins, (void *)name, function);
	return function;
}

static bool path_ends_with(const char *path, const char *end)
{
	const char *at = g_str_has_suffix(path, end) ? path + strlen(path) - strlen(end) : NULL;

	return at && (at == path || at[-1] == '/');
}

bool function_fits_tag(const struct function_identity *function, const char *tag)
{
	if (!function || !function->file || !path_ends_with(function->file, tag))
		return false;
	/* A tag that lacks the common directory must match exactly: more may be another's tag. */
	if (function->tag && strlen(function->tag) < function->unique_size)
		return g_str_equal(tag, function->tag);
	return !function->tag || path_ends_with(tag, function->tag);
}
