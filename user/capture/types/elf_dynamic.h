/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads the dynamic section of an ELF file that is anyone's, by its program header. */
#pragma once

#include "capture/types/elf_headers.h"

/* Values by tag; 0 for a tag that is absent. */
struct elf_dynamic {
	u64 tags[DT_NUM];
	u64 gnu_hash_addr;
	u64 versions_addr;
};

struct elf_dynamic elf_dynamic_read(struct elf_input input, const struct elf_headers *headers);
/* The name that a library gives itself, or NULL. */
char *elf_soname(struct elf_input input, const struct elf_headers *headers);
