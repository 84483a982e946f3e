/* SPDX-License-Identifier: GPL-2.0-only */
/* What the fuzz targets have in common with the two programs that run them. */
#pragma once

#include "base/cursor.h"

/* Feeds any bytes to one parser. A fault ends the process. */
typedef void fuzz_target(struct cursor input);

fuzz_target fuzz_analysis, fuzz_archive, fuzz_capture, fuzz_capture_1, fuzz_capture_file,
	fuzz_cpython, fuzz_elf, fuzz_events, fuzz_exports, fuzz_formula, fuzz_go_table,
	fuzz_heap_walk, fuzz_hotspot, fuzz_jit_dump, fuzz_jit_map, fuzz_loaded, fuzz_name,
	fuzz_openmp, fuzz_perf_data, fuzz_quantity, fuzz_rules, fuzz_unwind;

/* Ends the process if there is none of that name. */
fuzz_target *fuzz_target_find(const char *name);

/* A descriptor of a file in memory, at its start. */
int file_holding(struct cursor bytes);
/* Up to the first NUL. */
char *text_holding(struct cursor bytes);
/* Lets the sanitizer see each byte of @text, which may be NULL. */
void text_touch(const char *text);

/* Prints the capture in @path as fuzz_capture() takes it, after its first byte. */
void capture_print_bare(const char *path);
