/* SPDX-License-Identifier: GPL-2.0-only */
/* Disassembles a range of a binary with Capstone, for people to read. */
#pragma once

#include "resolve/disasm/disasm_insn.h"
#include "resolve/elf/elf_file.h"

struct disassembly_request {
	const struct elf_file *file;
	u64 addr;
	u64 end_addr;
	const GArray *starts; /* of u64, ascending: where instructions are known to begin */
	bool in_intel_syntax;
	GStringChunk *texts;
};

/* The instructions that cover the range; NULL unless the file has that code, for x86 or arm64. */
GArray *disassemble(const struct disassembly_request *request);
