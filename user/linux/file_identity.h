/* SPDX-License-Identifier: GPL-2.0-only */
/* Opens the very file that a process has mapped, and finds its build ID or hash. */
#pragma once

#include <sys/stat.h>

#include "capture/types/record.h"
#include "linux/identities.h"
#include "linux/known_roots.h"

/* How the kernel has named a mapped file. */
struct file_claim {
	u64 device;
	u64 inode;
	u64 generation; /* of the inode; 0 if unknown */
};

/* The paths by which a mapped file can be opened, the surest first. */
enum route {
	ROUTE_MAP_FILES, /* also to a deleted file; needs CAP_SYS_ADMIN */
	ROUTE_EXE,	 /* also to a deleted file */
	ROUTE_ROOT,	 /* into a container */
	ROUTE_PATH,	 /* after the process is gone */
	ROUTE_COUNT,
};

/* For a member, the path of its container. */
char *route_path(enum route route, const struct record_mapping *mapping);

/* Whether @fd, which has @status, is the claimed inode. */
bool file_claim_holds(const struct file_claim *claim, int fd, const struct stat *status);

/*
 * Sets @mapping->id, and returns a descriptor of the very file that was mapped, or -1. Without
 * @roots it does without /proc, and looks only under the mapping's path. An installed file that has
 * been met before is not opened again. Clears @is_own_code if the file has no code at that offset.
 */
int identity_find(struct identities *identities, struct known_roots *roots,
		  struct record_mapping *mapping, const struct file_claim *claim,
		  bool *is_own_code);
/* Only opens the file, through a process that is still running. */
int mapped_file_open(const struct record_mapping *mapping, const struct file_claim *claim,
		     struct stat *status);

/* The vDSO of this kernel's 64-bit processes; empty if there is none. */
struct record_image vdso_find(void);
