/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads from a binary's code what one call leads to, and which fixed addresses it passes. */
#pragma once

#include "resolve/binary.h"

#define CALL_ARGUMENTS 3

/* Each is an ELF address, or 0 if it is not a known one. */
struct call_operands {
	u64 callee_addr;
	u64 arguments[CALL_ARGUMENTS];
};

/* @elf_addr is within the call. */
struct call_operands call_operands_read(struct binary *binary, u64 elf_addr);
