/* SPDX-License-Identifier: GPL-2.0-only */
/* All that stands in for what Capstone 4 lacks, each piece with the version that retires it. */
#pragma once

#include "resolve/disasm/opcode.h"

/*
 * Retired by Capstone 5.0, which names arm64's landing pads and pointer authentication. 4 calls
 * them "hint", or nothing. Their traits can then be found by mnemonic, like those of the others.
 */
void old_capstone_name_arm64(struct opcode *opcode, u32 word);

/*
 * Returns the size, from 1 to @left, of an x86 instruction that Capstone does not know. 5.0 retires
 * it for most of the AVX-512 that 4 lacks; half precision is still missing in 6.0.0-Alpha1.
 */
u8 old_capstone_skip_x86(struct opcode *opcode, size_t left);
