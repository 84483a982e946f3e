/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include <libelf.h>

#include "base/types.h"

#define FILE_ID_MAX_SIZE 64

/* Stored in captures. */
enum file_id_kind {
	FILE_ID_NONE,	/* not a file, or it could not be read: nothing may stand in for it */
	FILE_ID_BUILD,	/* the GNU build ID */
	FILE_ID_DIGEST, /* XXH3-128 of the contents of a file that has no build ID */
};

/* What tells one binary from another, whatever its path. Bytes past @size are zero. */
struct file_id {
	u8 kind;
	u8 size;
	u8 bytes[FILE_ID_MAX_SIZE];
	/* The stranger who could have forged it, or 0. Such a file stands in for nobody else's. */
	u32 claimant;
};

/* Of kind FILE_ID_NONE if @size is 0 or too large. */
struct file_id file_id_make(enum file_id_kind kind, const void *bytes, size_t size);
struct file_id file_id_of_elf(Elf *elf);
/* With its claimant. Of kind FILE_ID_NONE unless @fd is an ELF file within the limits. */
struct file_id file_id_of_fd(int fd);
/* The first ignores the claimants. */
bool file_id_equal(const struct file_id *a, const struct file_id *b);
bool file_id_is_same(const struct file_id *a, const struct file_id *b);
char *file_id_hex(const struct file_id *id);
/* HEX, or HEX-CLAIMANT: what to keep the file under. */
char *file_id_key(const struct file_id *id);
