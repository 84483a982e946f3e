/* SPDX-License-Identifier: GPL-2.0-only */
/* Tells whether an address is one that only a stack's first frame returns to. */
#pragma once

#include "base/types.h"

enum root_code {
	ROOT_NONE,
	ROOT_CLONE,   /* ends a thread, or the child of posix_spawn() */
	ROOT_CONTEXT, /* ends a makecontext() fiber */
};

/* Zero it to start. */
struct root_codes {
	bool may_read;	 /* the memory of the samples' processes, which are this machine's */
	u8 reads_left;	 /* for the sample at hand */
	u32 pid;	 /* of that sample */
	u32 elf_machine; /* likewise */
};

void root_codes_begin(struct root_codes *codes, u32 pid, u32 elf_machine);
/*
 * Reads the code at @addr. Where that cannot be done, and @is_likely, it is enough that the C
 * library of this machine has such code at the same place in a page.
 */
enum root_code root_code_at(struct root_codes *codes, u64 addr, bool is_likely);
