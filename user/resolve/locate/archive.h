/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "capture/reader.h"

/*
 * An archive is an uncompressed tar file: the capture, then the files that resolve it, each named
 * IDENTITY/ROLE. It is read in place and never unpacked. Files are tables of name to GBytes.
 */

bool is_archive(const char *path);

/* Like capture_open(), but @path may also be an archive. What every reading command calls. */
struct capture_reader *archive_open_capture(const char *path, GError **error);

/* Adds the members of @path to @files, if it is an archive. False if it is one that was cut short.
 */
bool archive_read_files(const char *path, GHashTable *files);

/* Writes @files to @fd, after @stand_in or else the capture or archive in @capture_path. */
bool archive_write(int fd, const char *capture_path, const struct stand_in *stand_in,
		   GHashTable *files, GError **error);
