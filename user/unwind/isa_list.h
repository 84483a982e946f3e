/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds the instruction set of a sample or a binary among those that blip can unwind. */
#pragma once

#include "unwind/isa.h"

/* NULL if it is none of them. */
const struct isa *isa_of_registers(enum register_set set);
const struct isa *isa_of_machine(u32 elf_machine);
