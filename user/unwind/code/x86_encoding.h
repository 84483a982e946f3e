/* SPDX-License-Identifier: GPL-2.0-only */
/* Measures x86 instructions of the regular encodings, which hold all that Capstone may lack. */
#pragma once

#include "base/types.h"

#define X86_EVEX_PREFIX 0x62

struct x86_encoding {
	u8 size; /* 0 if it is of no such encoding, or does not end within the bytes */
	bool uses_memory;
	bool writes_general; /* to the general register @written, by its number in the encoding */
	u8 written;
};

/* Knows VEX, EVEX, the opcodes after 0f 38 and 0f 3a, and the groups that extensions add to. */
struct x86_encoding x86_encoding_of(const u8 *bytes, size_t left);
