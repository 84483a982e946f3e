// SPDX-License-Identifier: GPL-2.0-only
/* The table of fuzz targets, and what they share. */
#include <sys/mman.h>
#include <unistd.h>

#include "fuzz.h"

static const struct {
	const char *name;
	fuzz_target *run;
} targets[] = {
	{ "analysis", fuzz_analysis },
	{ "archive", fuzz_archive },
	{ "capture", fuzz_capture },
	{ "capture_1", fuzz_capture_1 },
	{ "capture_file", fuzz_capture_file },
	{ "cpython", fuzz_cpython },
	{ "elf", fuzz_elf },
	{ "events", fuzz_events },
	{ "exports", fuzz_exports },
	{ "formula", fuzz_formula },
	{ "go_table", fuzz_go_table },
	{ "heap_walk", fuzz_heap_walk },
	{ "hotspot", fuzz_hotspot },
	{ "jit_dump", fuzz_jit_dump },
	{ "jit_map", fuzz_jit_map },
	{ "loaded", fuzz_loaded },
	{ "name", fuzz_name },
	{ "openmp", fuzz_openmp },
	{ "perf_data", fuzz_perf_data },
	{ "quantity", fuzz_quantity },
	{ "rules", fuzz_rules },
	{ "unwind", fuzz_unwind },
};

fuzz_target *fuzz_target_find(const char *name)
{
	g_unsetenv("DEBUGINFOD_URLS");
	g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
	for (size_t i = 0; i < G_N_ELEMENTS(targets); i++)
		if (!g_strcmp0(targets[i].name, name))
			return targets[i].run;
	g_error("name one of the targets in " __FILE__);
}

int file_holding(struct cursor bytes)
{
	int fd = memfd_create("input", MFD_CLOEXEC);
	ssize_t written = pwrite(fd, bytes.at, cursor_left(&bytes), 0);

	g_assert(written == (ssize_t)cursor_left(&bytes));
	return fd;
}

char *text_holding(struct cursor bytes)
{
	return g_strndup(bytes.at ? (const char *)bytes.at : "", cursor_left(&bytes));
}

void text_touch(const char *text)
{
	volatile size_t length = strlen(text ?: "");

	(void)length;
}
