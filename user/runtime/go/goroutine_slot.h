/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds, in a Go binary's code, which thread-local variable points at the running goroutine. */
#pragma once

#include "runtime/go/module_data.h"

/* Its offset from the thread pointer. In a library only the loader knows, and puts it in a word. */
struct goroutine_slot {
	s64 offset;
	u64 offset_addr; /* the ELF address of that word, or 0 */
};

/* The file is anyone's. */
bool goroutine_slot_find(struct goroutine_slot *slot, struct elf_input file, u16 machine,
			 const struct go_module *module);
