/* SPDX-License-Identifier: GPL-2.0-only */
/* The binaries of one or more captures, each opened once. */
#pragma once

#include "capture/facts.h"
#include "resolve/binary.h"

struct binary_set;

/*
 * Fails if a directory in @search does not exist. @notices, which may be NULL, gets one line for
 * each file that is refused or unreadable.
 */
struct binary_set *binary_set_new(const struct binary_search *search, const struct notices *notices,
				  GError **error);
/* An empty set for another thread, which finds what @model would and gives no notices. */
struct binary_set *binary_set_new_like(const struct binary_set *model);
void binary_set_free(struct binary_set *set);

typedef struct binary_set BinarySet;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BinarySet, binary_set_free)

/*
 * Offers the files that a capture brings along: its images (the vDSO) and, if @path is an archive,
 * its members. Call it before resolving the capture, which may be closed before the set is freed.
 */
void binary_set_add_capture(struct binary_set *set, const char *path,
			    const struct capture_facts *facts);

/* The file of a mapping; never NULL, so see binary_state(). Too slow for once per sample. */
struct binary *binary_set_get(struct binary_set *set, const char *path, const struct file_id *id);

/* The files that have been read so far, as archive_write() takes them. */
GHashTable *binary_set_files(const struct binary_set *set);
