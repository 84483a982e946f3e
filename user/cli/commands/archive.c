// SPDX-License-Identifier: GPL-2.0-only
/* `blip archive`: resolves a capture to learn which files it needs, and packs them with it. */
#include <unistd.h>

#include "base/error.h"
#include "cli/commands/commands.h"
#include "cli/destination.h"
#include "cli/message.h"
#include "cli/options.h"
#include "cli/reading.h"
#include "resolve/locate/archive.h"
#include "resolve/resolver.h"

#define PROGRESS_RECORDS 65536

struct settings {
	const char *output;
	const char *sysroot;
	GPtrArray *debug_dirs;
};

#define FIELD(member) offsetof(struct settings, member)

static const struct option_spec specs[] = {
	{ "output", 'o', "FILE", "The archive to write; - for standard output", option_string,
	  FIELD(output) },
	{ "sysroot", 0, "DIR", "Look for the recorded binaries below DIR", option_string,
	  FIELD(sysroot) },
	{ "debug-dir", 0, "DIR", "Look for debug files in DIR too; may be repeated", option_strings,
	  FIELD(debug_dirs) },
	{},
};

static const struct usage usage = {
	.synopsis = "blip archive [CAPTURE] -o FILE [OPTIONS]",
	.description =
		"Packs a capture with the binaries and debug files that its samples need, so that\n"
		"it resolves on another machine. Give the archive to any command in place of the\n"
		"capture. The default capture is " CAPTURE_DEFAULT_PATH ".",
	.examples = "blip archive -o run.tar\n"
		    "blip report run.tar",
};

static void samples_resolve(struct resolver *resolver, struct capture_reader *reader)
{
	const struct capture_state *state = capture_state(reader);
	const struct record *record;
	struct sample_context context;

	resolver_begin(resolver, reader);
	for (u64 count = 1; (record = capture_next(reader, &context)); count++) {
		if (record->type == RECORD_SAMPLE)
			resolver_stack(resolver, &record->sample, &context);
		if (count % PROGRESS_RECORDS == 0)
			status_show("Reading %" PRIu64 "%%",
				    100 * state->bytes_read / MAX(state->bytes_to_read, 1));
	}
	status_hide();
}

/* Naming every location in full opens exactly the files that any report can need. */
static void locations_name(struct resolver *resolver)
{
	g_autoptr(GHashTable) missing = g_hash_table_new(NULL, NULL);

	for (u32 id = 0; id < resolver_location_count(resolver); id++) {
		const struct location *location = resolver_location(resolver, id, DETAIL_SOURCE);

		if (location->unnamed != UNNAMED_NO_BINARY ||
		    !g_hash_table_add(missing, (void *)location->path))
			continue;
		if (location->file_id->kind == FILE_ID_NONE)
			message("the archive lacks %s, which the recording could not identify",
				location->path);
		else
			message("the archive lacks %s: the recorded build was not found; say where it is with --sysroot or --debug-dir",
				location->path);
	}
}

static bool settings_check(const struct settings *settings, char **operands, GError **error)
{
	if (g_strv_length(operands) > 1)
		return fail_usage(error, "an archive holds one capture; make one for each");
	if (!settings->output)
		return fail_usage(error, "name the archive with -o FILE");
	if (!strcmp(settings->output, "-") && isatty(STDOUT_FILENO))
		return fail_usage(error,
				  "an archive is no text; redirect it, or name a file with -o");
	return true;
}

static bool archive_make(struct settings *settings, const char *const *paths, GError **error)
{
	g_auto(Imports) imports = { .sysroot = settings->sysroot };
	struct resolver_options options = { .sysroot = settings->sysroot,
					    .notices = &message_notices };
	g_autoptr(Resolver) resolver = NULL;
	g_autoptr(CaptureReader) reader = NULL;
	g_auto(Destination) destination = {};

	if (!reading_import(&imports, paths, error))
		return false;
	g_ptr_array_add(settings->debug_dirs, NULL);
	options.debug_dirs = (const char *const *)settings->debug_dirs->pdata;
	options.imported_captures = imports.imported_captures;
	resolver = resolver_new(&options, error);
	reader = resolver ? resolver_open(resolver, paths[0], error) : NULL;
	if (!reader || !destination_open(&destination, settings->output, paths, true, error))
		return false;
	samples_resolve(resolver, reader);
	locations_name(resolver);
	if (!archive_write(fileno(destination.out), paths[0], imports_find(&imports, paths[0]),
			   resolver_files(resolver), error) ||
	    !destination_commit(&destination, error))
		return false;
	message("packed %s and %u other files into %s", paths[0],
		g_hash_table_size(resolver_files(resolver)), destination.name);
	return true;
}

bool archive_command(char **argv, int *status, GError **error)
{
	g_autoptr(GPtrArray) debug_dirs = g_ptr_array_new();
	struct settings settings = { .debug_dirs = debug_dirs };
	const struct option_group groups[] = { { "Options", specs, &settings }, {} };
	char **operands = options_parse(argv, &usage, groups, error);

	return operands && settings_check(&settings, operands, error) &&
	       archive_make(&settings, reading_paths(operands), error);
}
