/* SPDX-License-Identifier: GPL-2.0-only */
/* Stand-ins for what Capstone 4 lacks, each with the version that makes it needless. */
#pragma once

#include "resolve/disasm/disasm_insn.h"

/*
 * Names arm64's landing pads and pointer authentication, which Capstone 4 calls "hint" or nothing.
 * Needless from 5.0 on: their traits can then be found by mnemonic, like all others.
 */
void old_capstone_name_arm64(struct disasm_insn *insn, u32 word);

/*
 * Returns the size, from 1 to @left, of an x86 instruction that Capstone does not know. 5.0 knows
 * most of the AVX-512 that 4 lacks; half precision is still missing in 6.0.0-Alpha1.
 */
u8 old_capstone_skip_x86(struct disasm_insn *insn, size_t left);
