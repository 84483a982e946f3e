// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <grp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/shortage.h"
#include "capture/types/elf_headers.h"
#include "linux/proc.h"
#include "linux/task_tracker.h"
#include "record/command.h"
#include "record/program_files.h"
#include "record/target.h"

#define MAX_SHEBANG 256

static void file_free(void *element)
{
	struct program_file *file = element;

	close(file->fd);
	g_free(file->path);
	g_free(file);
}

static struct program_file *file_add(GPtrArray *files, const char *opened, const char *shown)
{
	struct stat status, known;
	auto_close int fd = file_open_regular(opened, &status);
	g_autofree char *name = g_path_get_basename(shown);
	struct program_file *added;

	if (fd < 0)
		return NULL;
	pointers_for_each(struct program_file, file, files)
		if (!fstat(file->fd, &known) && file_is_same(&known, &status))
			return file;
	added = g_new(struct program_file, 1);
	*added = (struct program_file){ g_strdup(shown), g_steal_fd(&fd), strstr(name, ".so") };
	g_ptr_array_add(files, added);
	return added;
}

struct program_file *program_files_add(GPtrArray *files, const char *path)
{
	g_autofree char *real = realpath(path, NULL);

	return real ? file_add(files, real, real) : NULL;
}

struct process_files {
	GPtrArray *files;
	u32 pid;
};

static void mapping_add(void *context, const struct proc_mapping *mapping)
{
	const struct process_files *process = context;
	struct record_mapping mapped = { .pid = process->pid,
					 .addr = mapping->addr,
					 .size = mapping->end_addr - mapping->addr };
	g_autofree char *link = route_path(ROUTE_MAP_FILES, &mapped);
	g_autofree char *path = mapped_path_clean(mapping->path);

	if (*path == '/' && !file_add(process->files, link, path))
		file_add(process->files, path, path);
}

static bool processes_add(GPtrArray *files, const struct record_settings *settings, GError **error)
{
	struct target target;
	bool is_found = target_init(&target, settings, error);

	array_for_each(const u32, pid, target.pids)
		proc_read_mappings(*pid, *pid, mapping_add, &(struct process_files){ files, *pid });
	target_deinit(&target);
	return is_found;
}

static char *program_locate(const char *name, const char *working_dir)
{
	if (!strchr(name, '/'))
		return g_find_program_in_path(name);
	return *name == '/' || !working_dir ? g_strdup(name) :
					      g_build_filename(working_dir, name, NULL);
}

/* The interpreter of a script, also behind env; or NULL. */
static char *interpreter_find(const char *path)
{
	auto_close int fd = file_open_regular(path, NULL);
	char head[MAX_SHEBANG + 1] = "", first[MAX_SHEBANG], second[MAX_SHEBANG];
	int words = 0;

	if (read(fd, head, MAX_SHEBANG) > 0) {
		head[strcspn(head, "\n")] = '\0';
		words = sscanf(head, "#!%255s %255s", first, second);
	}
	if (words < 1)
		return NULL;
	return program_locate(words == 2 && g_str_has_suffix(first, "/env") ? second : first, NULL);
}

static char *loader_find(int fd)
{
	struct elf_input input = { fd };
	g_auto(ElfHeaders) headers = {};

	elf_headers_init(&headers, input);
	array_for_each(const GElf_Phdr, segment, headers.segments)
		if (segment->p_type == PT_INTERP && segment->p_filesz > 1)
			return elf_contents_read(input, segment->p_offset, segment->p_filesz,
						 PATH_MAX);
	return NULL;
}

/* The program chooses its loader, so the loader runs with no more rights than the program will. */
static void user_become(void *context)
{
	const struct account *user = context;

	if (user->uid != geteuid() &&
	    (setgroups(0, NULL) || setgid(user->gid) || setuid(user->uid)))
		_exit(EXIT_FAILURE);
}

/* Adds the libraries that the loader lists, as "libc.so.6 => /lib/libc.so.6 (0x7f...)". */
static void libraries_add(GPtrArray *files, const struct program_file *program,
			  const char *working_dir, struct account *user)
{
	g_autofree char *loader = loader_find(program->fd);
	char *arguments[] = { loader, "--list", program->path, NULL };
	g_autofree char *listing = NULL;
	g_autoptr(GError) error = NULL;
	g_auto(GStrv) lines = NULL;

	if (!loader || !g_spawn_sync(working_dir, arguments, NULL, G_SPAWN_STDERR_TO_DEV_NULL,
				     user_become, user, &listing, NULL, NULL, &error)) {
		if (g_error_matches(error, G_SPAWN_ERROR, G_SPAWN_ERROR_FORK))
			shortage_note_threads();
		else if (error && error->domain != G_SPAWN_ERROR)
			shortage_note(EMFILE); /* for its pipes */
		return;
	}
	lines = g_strsplit(listing, "\n", 0);
	for (char **line = lines; *line; line++) {
		const char *arrow = strstr(*line, " => "), *end = g_strrstr(*line, " (0x");
		const char *start = arrow ? arrow + strlen(" => ") : *line;
		g_autofree char *name = NULL;
		g_autofree char *path = NULL;

		if (!end || end < start)
			continue;
		name = g_strchug(g_strndup(start, (size_t)(end - start)));
		path = *name == '/' ? g_strdup(name) :
				      g_build_filename(working_dir ?: ".", name, NULL);
		program_files_add(files, path);
	}
}

char *program_path_find(const struct record_settings *settings)
{
	g_autofree char *path = program_locate(settings->command[0], settings->working_dir);

	return (path ? interpreter_find(path) : NULL) ?: g_steal_pointer(&path);
}

static bool command_add(GPtrArray *files, const struct record_settings *settings, GError **error)
{
	g_autofree char *path = program_path_find(settings);
	struct program_file *program = path ? program_files_add(files, path) : NULL;
	struct account user;

	if (!program)
		return fail_command_not_found(error, settings->command[0]);
	if (!command_user_find(&user, settings, error))
		return false;
	libraries_add(files, program, settings->working_dir, &user);
	account_deinit(&user);
	return true;
}

GPtrArray *program_files_find(const struct record_settings *settings, GError **error)
{
	g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(file_free);

	if ((settings->pids && !processes_add(files, settings, error)) ||
	    (settings->command && !command_add(files, settings, error)))
		return NULL;
	return g_steal_pointer(&files);
}
