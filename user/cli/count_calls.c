// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <string.h>

#include "base/error.h"
#include "analyze/names/name_match.h"
#include "cli/count_calls.h"
#include "record/program_files.h"
#include "resolve/entry_points.h"

struct search {
	struct call_sites *found;
	struct binary_set *binaries;
	GHashTable *entry_points; /* by struct program_file */
	u32 counters;
};

/* A function as typed: [MODULE:]NAME, and perhaps a tag. */
struct function_pattern {
	char *module;
	char *name;
	const char *tag; /* the file that tells it from others of its name; or NULL */
	const struct program_file *file; /* set if the module is a path */
};

/* Splits @list into @words at the commas that are outside a C++ name's brackets. */
static void list_split(const char *list, GPtrArray *words)
{
	const char *start = list;
	int nesting = 0;

	for (const char *at = list;; at++) {
		nesting += (*at == '(' || *at == '<') - (*at == ')' || *at == '>');
		if (*at && (*at != ',' || nesting > 0))
			continue;
		if (start + strspn(start, " \t") < at)
			g_ptr_array_add(words, g_strstrip(g_utf8_make_valid(start, at - start)));
		if (!*at)
			return;
		start = at + 1;
	}
}

/* Splits @word in place into its module and its name. */
static struct function_pattern pattern_parse(char *word)
{
	char *colon = word + strcspn(word, ":([<");

	if (colon[0] != ':' || colon[1] == ':')
		return (struct function_pattern){ .name = word };
	*colon = '\0';
	return (struct function_pattern){ g_strchomp(word), g_strchug(colon + 1) };
}

/* libc.so.6 is also "libc" and "libc.so". */
static bool file_matches(const struct program_file *file, const struct function_pattern *pattern)
{
	g_autofree char *base = g_path_get_basename(file->path);
	g_autofree char *name = g_utf8_make_valid(base, -1);

	if (pattern->file || !pattern->module)
		return !pattern->file || file == pattern->file;
	return g_pattern_match_simple(pattern->module, name) ||
	       (g_str_has_prefix(name, pattern->module) && name[strlen(pattern->module)] == '.');
}

static bool module_find(struct search *search, struct function_pattern *pattern, GError **error)
{
	if (!pattern->module)
		return true;
	pointers_for_each(const struct program_file, file, search->found->files)
		if (file_matches(file, pattern))
			return true;
	pattern->file = program_files_add(search->found->files, pattern->module);
	if (!pattern->file && strchr(pattern->module, '/'))
		return fail_errno(error, errno, "cannot read '%s'", pattern->module);
	return pattern->file || fail(error,
				     "the target starts with no module '%s'; give its path, as in "
				     "./lib/libfoo.so:NAME",
				     pattern->module);
}

static const GArray *entry_points_get(struct search *search, const struct program_file *file)
{
	GArray *points = g_hash_table_lookup(search->entry_points, file);

	if (!points) {
		points = entry_points_list(search->binaries, file->fd, file->path);
		g_hash_table_insert(search->entry_points, (void *)file, points);
	}
	return points;
}

/* Adds a site, once for each address. The copies of one function share a counter. */
static bool site_add(struct search *search, const struct program_file *file,
		     const struct entry_point *point, GError **error)
{
	struct call_sites *found = search->found;
	struct call_site site = {
		.function = g_string_chunk_insert_const(found->names, entry_point_name(point)),
		.path = file->path,
		.fd = file->fd,
		.file_offset = point->file_offset,
		.counter = search->counters,
		.is_in_library = file->is_library,
	};

	array_for_each(const struct call_site, known, found->sites) {
		if (known->fd == site.fd && known->file_offset == site.file_offset)
			return true;
		if (known->fd == site.fd && known->function == site.function)
			site.counter = known->counter;
	}
	if (found->sites->len == CAPTURE_MAX_COUNTED)
		return fail_usage(error, "more than %d functions match; name fewer",
				  CAPTURE_MAX_COUNTED);
	search->counters += site.counter == search->counters;
	return g_array_append_val(found->sites, site);
}

/* Adds the sites that match @pattern. Returns how many matched, or -1 with an error. */
static int sites_add(struct search *search, const struct function_pattern *pattern,
		     enum name_match strictness, bool in_libraries, GError **error)
{
	int matches = 0;

	pointers_for_each(const struct program_file, file, search->found->files) {
		const GArray *points;

		if (!file_matches(file, pattern) ||
		    (!pattern->module && file->is_library != in_libraries))
			continue;
		points = entry_points_get(search, file);
		array_for_each(const struct entry_point, point, points) {
			if ((!function_name_matches(strictness, pattern->name, point->name) &&
			     !g_str_equal(pattern->name, point->linker_name)) ||
			    (point->is_indirect && strictness == MATCH_GLOB) ||
			    (pattern->tag && !entry_point_fits_tag(point, pattern->tag)))
				continue;
			if (point->is_indirect)
				fail(error,
				     "%s only picks one of its variants when %s is loaded; "
				     "count that one, as 'blip report' names it",
				     point->name, file->path);
			if (point->is_indirect || !site_add(search, file, point, error))
				return -1;
			matches++;
		}
	}
	return matches;
}

static bool fail_unknown(struct search *search, const struct function_pattern *pattern,
			 GError **error)
{
	struct nearest_names nearest = { pattern->name };
	g_autofree char *list = NULL;

	pointers_for_each(const struct program_file, file, search->found->files) {
		const GArray *points;

		if (!file_matches(file, pattern) || (file->is_library && !pattern->module))
			continue;
		points = entry_points_get(search, file);
		array_for_each(const struct entry_point, point, points)
			nearest_names_offer(&nearest, point->name);
	}
	list = nearest_names_list(&nearest);
	if (pattern->tag && list && !nearest.best[0].distance)
		return fail(error,
			    "there is no function '%s' in '%s'; name it as 'blip report' does",
			    pattern->name, pattern->tag);
	if (nearest_names_are_near(&nearest))
		return fail(error, "there is no function '%s'; did you mean %s", pattern->name,
			    list);
	return fail(
		error,
		"there is no function '%s' in %s; it may be inlined everywhere or stripped. For "
		"a binary that is run or loaded later, write PATH:%s",
		pattern->name, pattern->module ?: "the program or its libraries", pattern->name);
}

/* The strictest match wins; without a module, programs come before libraries. */
static bool pattern_resolve(struct search *search, char *word, GError **error)
{
	struct function_pattern pattern = pattern_parse(word);
	int matches = 0;

	if (!*pattern.name || (pattern.module && !*pattern.module))
		return fail_usage(error, "write FUNCTION or MODULE:FUNCTION, with * as a wildcard");
	pattern.tag = display_name_cut_tag(pattern.name);
	if (!module_find(search, &pattern, error))
		return false;
	for (enum name_match strictness = MATCH_STEM; !matches && strictness < MATCH_COUNT;
	     strictness++)
		matches = sites_add(search, &pattern, strictness, false, error) ?:
				  sites_add(search, &pattern, strictness, true, error);
	return matches ? matches > 0 : fail_unknown(search, &pattern, error);
}

bool call_sites_init(struct call_sites *found, const GPtrArray *lists,
		     const struct record_settings *settings, GError **error)
{
	g_autoptr(BinarySet) binaries = binary_set_new(&(struct binary_search){}, NULL, error);
	g_autoptr(GHashTable) entry_points =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
	g_autoptr(GPtrArray) words = g_ptr_array_new_with_free_func(g_free);
	struct search search = { found, binaries, entry_points };

	found->sites = g_array_new(FALSE, FALSE, sizeof(struct call_site));
	found->names = g_string_chunk_new(KIB);
	found->files = binaries ? program_files_find(settings, error) : NULL;
	if (!found->files)
		return false;
	pointers_for_each(const char, list, lists)
		list_split(list, words);
	pointers_for_each(char, word, words) {
		if (!pattern_resolve(&search, word, error)) {
			g_prefix_error(error, "--count-calls: ");
			return false;
		}
	}
	return words->len || fail_usage(error, "--count-calls: no function is named");
}

void call_sites_deinit(struct call_sites *found)
{
	g_clear_pointer(&found->sites, g_array_unref);
	g_clear_pointer(&found->files, g_ptr_array_unref);
	g_clear_pointer(&found->names, g_string_chunk_free);
}
