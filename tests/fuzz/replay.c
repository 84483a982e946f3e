// SPDX-License-Identifier: GPL-2.0-only
/*
 * replay TARGET FILE...: runs a target once on each file.
 * replay --bare CAPTURE: prints the blocks of a capture without checksums and compression.
 */
#include <stdio.h>

#include "fuzz.h"

static void file_replay(fuzz_target *target, const char *path)
{
	g_autofree char *contents = NULL;
	g_autofree void *exact = NULL;
	gsize size;

	if (!g_file_get_contents(path, &contents, &size, NULL))
		g_error("cannot read %s", path);
	exact = g_memdup2(contents, size);
	fprintf(stderr, "replaying %s\n", path);
	target(cursor_over(exact, size));
}

int main(int argc, char **argv)
{
	if (argc == 3 && g_str_equal(argv[1], "--bare")) {
		capture_print_bare(argv[2]);
		return 0;
	}
	for (int i = 2; i < argc; i++)
		file_replay(fuzz_target_find(argv[1]), argv[i]);
	return argc < 3;
}
