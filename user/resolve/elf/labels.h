/* SPDX-License-Identifier: GPL-2.0-only */
/* Tells an assembler's labels from the starts of functions, among the symbols without a size. */
#pragma once

#include "resolve/elf/elf_file.h"

struct unsized_symbol {
	const char *name;
	u64 addr;
	u64 limit_addr; /* of the next function with a size or call-frame information, at most */
	bool is_typed;
	bool is_local;
	bool is_label; /* the result */
};

/* @symbols ascend by address. */
void labels_mark(const struct elf_file *file, struct unsized_symbol *symbols, size_t count);
