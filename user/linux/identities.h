/* SPDX-License-Identifier: GPL-2.0-only */
/* Remembers the identities of files, so that each version of a file is read once. */
#pragma once

#include <sys/stat.h>

#include "capture/types/file_id.h"

struct identities;

/* These two load and save the digests of large files, which are kept for this boot. */
struct identities *identities_new(void);
void identities_free(struct identities *identities);

/* The identity of @fd, which has @status. */
struct file_id identity_read(struct identities *identities, int fd, const struct stat *status);
/* Whether its own code may be at @file_offset, and not that of a binary that it contains. */
bool identity_has_code(struct identities *identities, int fd, const struct stat *status,
		       u64 file_offset);

/* False if it was asked the same lately: a JIT maps one memfd again and again. */
bool identity_first_sought(struct identities *identities, u32 pid, u64 inode);

/* A package's file stays where it is until an upgrade, and can be installed again. */
bool file_is_installed(const char *path, const struct stat *status);
/*
 * If the file @fd with @status is installed as @path, then
 * identity_of_installed() will know it for as long as it is unchanged. @device and @inode are as
 * the kernel's records of mappings have them.
 */
void identity_note(struct identities *identities, const char *path, int fd,
		   const struct stat *status, u64 device, u64 inode);
struct file_id identity_of_installed(const struct identities *identities, const char *path,
				     u64 device, u64 inode, u64 file_offset);
