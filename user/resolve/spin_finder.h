/* SPDX-License-Identifier: GPL-2.0-only */
/* Asks the runtimes whose threads spin what they know of an address in a binary. */
#pragma once

#include "base/table.h"
#include "resolve/binary.h"
#include "runtime/spin.h"

/* Zero it to start. It reads a binary's code only if that has such a runtime. */
struct spin_finder {
	struct table binaries; /* by the binary's pointer: what is known of it */
};

void spin_finder_deinit(struct spin_finder *finder);

/* @symbol is the one at @elf_addr, or NULL. */
struct spin_mark spin_find(struct spin_finder *finder, struct binary *binary,
			   const struct elf_symbol *symbol, u64 elf_addr);

bool symbol_is_of_runtime(const struct elf_symbol *symbol);

/* What spinning code is shown as: "[spinning ...]", and then the name of @symbol if it has one. */
char *spin_name(struct spin_mark mark, const struct elf_symbol *symbol);
