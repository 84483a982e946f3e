// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "preset/builtin_presets.h"

#define EMBED(name)                                      \
	extern const char name##_ini[];                  \
	__asm__(".pushsection .rodata\n" #name "_ini:\n" \
		".incbin \"user/preset/" #name ".ini\"\n.byte 0\n.popsection")

EMBED(hotspots);
EMBED(exploration);
EMBED(concurrency);
EMBED(waits);

const struct builtin_preset builtin_presets[] = {
	{ "hotspots", hotspots_ini },
	{ "exploration", exploration_ini },
	{ "concurrency", concurrency_ini },
	{ "waits", waits_ini },
	{},
};

GStrv builtin_preset_names(void)
{
	GStrv names = g_new(char *, G_N_ELEMENTS(builtin_presets));

	for (size_t i = 0; i < G_N_ELEMENTS(builtin_presets); i++)
		names[i] = g_strdup(builtin_presets[i].name);
	return names;
}

/* @path may be a pipe, of unknown size. One byte past the limit is enough to refuse it. */
static GBytes *file_read(const char *path, GError **error)
{
	g_autofree char *bytes = g_malloc(PRESET_MAX_SIZE + 1);
	FILE *file = file_open_stream(path);
	size_t size = file ? fread(bytes, 1, PRESET_MAX_SIZE + 1, file) : 0;
	int errnum = !file || ferror(file) ? errno : 0;

	g_clear_pointer(&file, fclose);
	if (!errnum)
		return g_bytes_new(bytes, size);
	fail_errno(error, errnum, "cannot read the analysis '%s'", path);
	return NULL;
}

struct preset *preset_load(const char *typed, GBytes **text, GError **error)
{
	g_auto(GStrv) names = builtin_preset_names();
	g_autoptr(GBytes) bytes = NULL;
	bool is_file = strpbrk(typed, "/.") || g_file_test(typed, G_FILE_TEST_EXISTS);
	int index =
		text_choose(typed, (const char *const *)names, "analysis", is_file ? NULL : error);

	if (index >= 0)
		bytes = g_bytes_new_static(builtin_presets[index].text,
					   strlen(builtin_presets[index].text));
	else if (is_file)
		bytes = file_read(typed, error);
	if (!bytes)
		return NULL;
	if (text)
		*text = g_bytes_ref(bytes);
	return preset_parse(index >= 0 ? names[index] : typed, g_bytes_get_data(bytes, NULL),
			    g_bytes_get_size(bytes), error);
}
