/* SPDX-License-Identifier: GPL-2.0-only */
/* Remembers a process in each container or chroot, to reach the files of one that has ended. */
#pragma once

#include "base/types.h"

#define MAX_KNOWN_ROOTS 64

struct known_root {
	u64 mount;
	u64 inode;
	u32 pid; /* the first that was seen there and still lived at the last look */
};

/* Zero it to start. */
struct known_roots {
	struct known_root all[MAX_KNOWN_ROOTS]; /* the one that was noted last comes first */
	u32 count;
};

void known_roots_note(struct known_roots *roots, u32 pid);
