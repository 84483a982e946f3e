// SPDX-License-Identifier: GPL-2.0-only
#include "runtime/cpython/perf_option.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/file.h"

#define MAX_SIZE (64 * KIB)

/* The files of a process that hold strings, each with its NUL. */
static bool has_word(u32 pid, const char *file, const char *pattern)
{
	g_autofree char *path = g_strdup_printf("/proc/%u/%s", pid, file);
	g_autofree char *words = g_malloc(MAX_SIZE);
	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t size = fd < 0 ? 0 : read(fd, words, MAX_SIZE);
	const char *last = "";

	for (struct cursor in = cursor_over(words, MAX(size, 0)); cursor_left(&in);) {
		const char *word = cursor_string(&in);
		g_autofree char *whole =
			g_strconcat(g_str_equal(last, "-X") ? last : "", word, NULL);

		if (g_pattern_match_simple(pattern, whole))
			return true;
		last = word;
	}
	return false;
}

bool cpython_has_perf_option(u32 pid)
{
	return has_word(pid, "cmdline", "-Xperf*") ||
	       has_word(pid, "environ", "PYTHONPERFSUPPORT=1");
}
