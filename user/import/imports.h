/* SPDX-License-Identifier: GPL-2.0-only */
/* Makes a temporary capture to stand in for an input that cannot be read directly. */
#pragma once

#include "capture/reader.h"

/*
 * The stand-ins of all inputs, which share one unlinked file. An input needs one if it is a
 * perf.data, comes through a pipe, or is a capture that a running recording overwrites. Zero the
 * struct to start.
 */
struct imports {
	GHashTable
		*imported_captures; /* struct imported_capture by path; NULL while there is none */
	int fd;
	u64 size;
	int errnum;
	const char *sysroot; /* or NULL */
	/* Optional. Is told now and then how much of an input has been read. */
	void (*progress)(u64 size);
};

void imports_deinit(struct imports *imports);

typedef struct imports Imports;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Imports, imports_deinit)

/* NULL if @path has no stand-in. */
const struct imported_capture *imports_find(const struct imports *imports, const char *path);
/* "-" is standard input. Does nothing for a path that needs no stand-in, or cannot be opened. */
bool imports_add(struct imports *imports, const char *path, GError **error);
