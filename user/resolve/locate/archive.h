/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads and writes archives: tar files that hold a capture and the binaries that resolve it. */
#pragma once

#include "capture/reader.h"

/*
 * The members after the capture are named IDENTITY/ROLE, and a table @files maps such names to
 * GBytes. An archive is not compressed, so that it can be read without unpacking it.
 */

bool is_archive(const char *path);

/* Like capture_open(), but @path may also be an archive. What every reading command calls. */
struct capture_reader *archive_open_capture(const char *path, GError **error);

/* Adds the members of @path to @files, if it is an archive. False if that was cut short. */
bool archive_read_files(const char *path, GHashTable *files);

/* The capture is @imported if that is given, or else the one at or in @capture_path. */
bool archive_write(int fd, const char *capture_path, const struct imported_capture *imported,
		   GHashTable *files, GError **error);
