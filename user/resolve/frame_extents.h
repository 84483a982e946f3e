/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "resolve/elf_file.h"

/* What the search table of .eh_frame says about where functions begin and end. */
struct frame_extent {
	u64 end_addr;  /* of the function that starts at the address; 0 if none does */
	u64 next_addr; /* where the next one starts; UINT64_MAX if none is known */
};

struct frame_extent frame_extent_at(const struct elf_file *file, u64 elf_addr);
/* Where the last function starts that does so at or below @elf_addr; 0 if none is known. */
u64 frame_start_before(const struct elf_file *file, u64 elf_addr);
