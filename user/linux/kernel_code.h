/* SPDX-License-Identifier: GPL-2.0-only */
/* Lists where the kernel has loaded modules and BPF programs. */
#pragma once

#include "base/types.h"

/* A module, or one function of a BPF program. */
struct kernel_region {
	u64 addr;
	u64 size; /* of a module: with its data, which may lie elsewhere */
	u32 tag;  /* tells it from another at the same address */
	u32 is_bpf;
};

/* The code that has been loaded into the kernel, as far as this user may see it. */
GArray *kernel_regions_list(void);
