/* SPDX-License-Identifier: GPL-2.0-only */
/* Marks the instructions of one function that build its stack frame and those that drop it. */
#pragma once

#include "resolve/disasm/disasm_insn.h"

/*
 * Compilers mix prologues and epilogues with other code and move them past early exits, so each
 * instruction is judged by what it does and not by where it is.
 */
void prologue_and_epilogues_mark(const struct isa *isa, struct disasm_insn *insns, u32 count);
