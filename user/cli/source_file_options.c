// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "base/error.h"
#include "capture/inode_hash.h"
#include "cli/message.h"
#include "cli/source_file_options.h"

#define MOST_OMISSIONS_TOLD 10

static void map_clear(void *data)
{
	struct source_map *map = data;

	g_free(map->from);
	g_free(map->to);
}

/* Expands a leading ~, which a shell leaves alone after an equals sign. */
static char *home_expand(const char *typed)
{
	if (typed[0] == '~' && (!typed[1] || typed[1] == '/'))
		return g_build_filename(g_get_home_dir(), typed + 1, NULL);
	return g_strdup(typed);
}

/* Normalizes the OLD of --source-map to the spelling that the paths of line tables have. */
static char *prefix_tidy(const char *typed)
{
	g_autofree char *path = home_expand(typed);
	const char *start = path;
	size_t length;

	if (g_path_is_absolute(path))
		return g_canonicalize_filename(path, NULL);
	while (g_str_has_prefix(start, "./"))
		start += 2;
	for (length = strlen(start); length && start[length - 1] == '/';)
		length--;
	return g_strndup(start, length == 1 && *start == '.' ? 0 : length);
}

static bool option_map(const struct option_spec *spec, void *field, const char *value,
		       GError **error)
{
	g_auto(GStrv) halves = g_strsplit(value, "=", 2);
	GArray **maps = field;
	struct source_map map;

	if (g_strv_length(halves) != 2 || !*g_strstrip(halves[1]))
		return fail_usage(error, "'%s' is not OLD=NEW, such as /build/app=$HOME/app",
				  value);
	if (!*maps) {
		*maps = g_array_new(FALSE, FALSE, sizeof(struct source_map));
		g_array_set_clear_func(*maps, map_clear);
	}
	map = (struct source_map){ prefix_tidy(g_strstrip(halves[0])), home_expand(halves[1]) };
	g_array_append_val(*maps, map);
	return g_file_test(map.to, G_FILE_TEST_EXISTS) ||
	       fail_usage(error, "there is no %s; NEW in OLD=NEW is where the sources are now",
			  map.to);
}

const struct option_spec source_specs[] = {
	{ "source-map", 0, "OLD=NEW",
	  "Sources that were compiled in the directory OLD\nare now in NEW; may be repeated",
	  option_map },
	{},
};

/* When the recording ended, which no binary of it is newer than. UINT64_MAX for a perf.data. */
static u64 end_unix_ns(const struct capture_summary *capture)
{
	const struct record_setup *setup = &capture->setup;

	if (!setup->start_unix_ns)
		return UINT64_MAX;
	return setup->start_unix_ns +
	       (MAX(capture->end.time_ns, setup->start_ns) - setup->start_ns);
}

struct sources *sources_open(GArray *maps, const struct dataset *data)
{
	struct sources_options options = {
		.maps = maps,
		.sysroot = data->options.resolver.sysroot,
	};

	pointers_for_each(struct capture_summary, capture, data->summary.captures) {
		options.recorded_unix_ns = MAX(options.recorded_unix_ns, end_unix_ns(capture));
		if (!options.foreign_capture && !inode_hash_matches(&capture->setup, capture->path))
			options.foreign_capture = capture->path;
	}
	return sources_new(data->resolver, &options);
}

/* A quoted --source-map that admits the directory of @path. OLD is cut at an equals sign. */
static char *map_advise(const char *path)
{
	g_autofree char *dir = g_path_get_dirname(path);
	g_autofree char *map = g_strdup_printf("%.*s=%s", (int)strcspn(dir, "="), dir, dir);

	return g_shell_quote(map);
}

void source_omissions_tell(const struct sources *sources)
{
	g_autoptr(GPtrArray) paths = sources_outside(sources);

	if (!paths->len)
		return;
	message("%s may have been made elsewhere, and could name any file of yours as a source; so a file needs the binary's checksum, or to be part of the project in the current directory",
		sources_foreign_capture(sources));
	for (u32 i = 0; i < MIN(paths->len, MOST_OMISSIONS_TOLD); i++) {
		g_autofree char *map = map_advise(paths->pdata[i]);

		message("left out %s; if it may be shown, add --source-map %s",
			(const char *)paths->pdata[i], map);
	}
	if (paths->len > MOST_OMISSIONS_TOLD)
		message("left out %u more; a --source-map also lets in what is in its subdirectories",
			paths->len - MOST_OMISSIONS_TOLD);
}
