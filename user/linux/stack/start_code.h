/* SPDX-License-Identifier: GPL-2.0-only */
/* Recognises glibc's code that starts a thread or a fiber, to which only a first frame returns. */
#pragma once

#include "base/types.h"

enum start_code {
	START_NONE,
	START_CLONE,   /* of a thread, or the child of posix_spawn() */
	START_CONTEXT, /* of a makecontext() fiber */
};

/* Reads the code of one sample's process. */
struct code_reader {
	u32 pid;
	u32 elf_machine;
	bool is_live; /* the process runs on this machine, so its memory may be read */
	u8 read_count;
};

/*
 * Tells which start code is at @addr, if any. If the process cannot be read and @is_likely is set,
 * it is enough that this machine's C library has such code at the same offset in a page.
 */
enum start_code start_code_at(struct code_reader *reader, u64 addr, bool is_likely);
