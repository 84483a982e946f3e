/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include <capstone.h>

#include "resolve/disasm/disassembly.h"

/* What the disassembler needs to know of an instruction set besides its struct isa. */
struct disasm_arch {
	u16 elf_machine;
	cs_arch arch;
	cs_mode mode;
	/* Sets the traits and the slot. May set a better text. */
	void (*describe)(const cs_insn *decoded, struct opcode *opcode);
	/* The same for what Capstone does not know. Returns its size, from 1 to @left. */
	u8 (*skip)(struct opcode *opcode, size_t left);
};

/* NULL if there is none. */
const struct disasm_arch *disasm_arch_of_machine(u32 elf_machine);
