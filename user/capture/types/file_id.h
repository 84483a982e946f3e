/* SPDX-License-Identifier: GPL-2.0-only */
/* Identifies a binary whatever its path: by its build ID, or else by a hash of its bytes. */
#pragma once

#include <sys/stat.h>

#include "base/cursor.h"

#define FILE_ID_MAX_SIZE 64

/* Stored in captures. */
enum file_id_kind {
	FILE_ID_NONE,	/* not a file, or it could not be read: no file matches it */
	FILE_ID_BUILD,	/* the GNU build ID */
	FILE_ID_DIGEST, /* XXH3-128 of the contents of a file that has no build ID */
};

struct file_id {
	u8 kind;
	u8 size;
	u8 bytes[FILE_ID_MAX_SIZE]; /* zero past @size */
	/*
	 * The UID of another user who could have forged it, or 0. It then matches only that user's
	 * files.
	 */
	u32 claimant;
};

/* Of kind FILE_ID_NONE if @size is 0 or too large. */
struct file_id file_id_make(enum file_id_kind kind, const void *bytes, size_t size);
/* The build ID among ELF notes whose section or segment has that @alignment. */
struct file_id file_id_in_notes(struct cursor notes, u64 alignment);
/* Of an ELF file in memory: its build ID, its digest, and the first of those that it has. */
struct file_id file_id_of_build(struct cursor file);
struct file_id file_id_of_contents(struct cursor file);
struct file_id file_id_of_bytes(struct cursor file);
/* With its claimant. Of kind FILE_ID_NONE unless @fd is an ELF file within the limits. */
struct file_id file_id_of_fd(int fd);
/* The same for the @size bytes at @offset of a file that has @status. */
struct file_id file_id_of_part(int fd, const struct stat *status, u64 offset, u64 size);
/* The digest of @fd, whatever it holds. */
struct file_id file_id_of_digest(int fd);
/* file_id_is_same() also compares the claimants; file_id_equal() does not. */
bool file_id_equal(const struct file_id *a, const struct file_id *b);
bool file_id_is_same(const struct file_id *a, const struct file_id *b);
/* For a GHashTable whose keys are identities with their claimants. */
guint file_id_hash(const void *id);
gboolean file_id_keys_equal(const void *a, const void *b);
char *file_id_hex(const struct file_id *id);
/* HEX, or HEX-CLAIMANT: the key for caches and the store. */
char *file_id_key(const struct file_id *id);
