/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "resolve/disasm/disassembly.h"

/*
 * Marks the instructions of one function that build and drop its frame. Compilers mix them with
 * others and move them past early exits, so each is judged by what it does and not by its place.
 */
void frame_parts_mark(const struct isa *isa, struct opcode *opcodes, u32 count);
