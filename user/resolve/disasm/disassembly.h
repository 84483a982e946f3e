/* SPDX-License-Identifier: GPL-2.0-only */
/* Disassembles a range of code with Capstone, for people to read. */
#pragma once

#include "base/cursor.h"
#include "resolve/disasm/disasm_insn.h"

struct disassembly_request {
	u16 elf_machine;
	struct cursor bytes; /* from @addr on */
	u64 addr;
	u64 end_addr;
	const GArray *starts; /* of u64, ascending: where instructions are known to begin */
	bool in_intel_syntax;
	GStringChunk *texts;
};

/* The instructions that cover the range; NULL unless its bytes are all there, and for x86
 * or arm64. */
GArray *disassemble(const struct disassembly_request *request);
