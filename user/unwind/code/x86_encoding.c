// SPDX-License-Identifier: GPL-2.0-only
#include "unwind/code/x86_encoding.h"

#include <string.h>

#define MAX_LEGACY_PREFIXES 4

/* All up to the ModR/M byte. */
struct opcode {
	u8 size;
	u8 map;
	u8 operation;
	bool has_f3;
	bool has_high_reg;
	bool has_high_rm;
};

static bool is_among(u8 byte, const char *set)
{
	return byte && strchr(set, byte);
}

static struct opcode vector_opcode(const u8 *bytes)
{
	bool is_short = bytes[0] == 0xc5;
	u8 size = bytes[0] == X86_EVEX_PREFIX ? 4 : is_short ? 2 : 3;

	return (struct opcode){
		.size = size + 1,
		.map = is_short ? 1 : bytes[1] & 7,
		.operation = bytes[size],
		.has_f3 = (bytes[is_short ? 1 : 2] & 3) == 2,
		.has_high_reg = !(bytes[1] & 0x80),
		.has_high_rm = !is_short && !(bytes[1] & 0x20),
	};
}

static struct opcode legacy_opcode(const u8 *bytes)
{
	u8 at = 0;

	while (at < MAX_LEGACY_PREFIXES && is_among(bytes[at], "\x66\xf2\xf3"))
		at++;
	at += (bytes[at] & 0xf0) == 0x40;
	if (bytes[at++] != 0x0f)
		return (struct opcode){};
	if (bytes[at] == 0x38 || bytes[at] == 0x3a)
		return (struct opcode){ at + 2, bytes[at] == 0x38 ? 2 : 3 };
	return (struct opcode){ is_among(bytes[at], "\x01\x1e\xae\xc7") ? at + 1 : 0, 1 };
}

/* Moves, extractions, masks and conversions. Maps 1 and 5 have the same ones. */
static void written_find(struct opcode opcode, u8 modrm, struct x86_encoding *encoding)
{
	bool is_basic = opcode.map == 1 || opcode.map == 5;

	if (is_basic && is_among(opcode.operation, "\x2c\x2d\x50\x93\xc5\xd7")) {
		encoding->writes_general = true;
		encoding->written = (u8)((modrm >> 3 & 7) | opcode.has_high_reg << 3);
	} else if ((is_basic && opcode.operation == 0x7e && !opcode.has_f3) ||
		   (opcode.map == 3 && is_among(opcode.operation, "\x14\x15\x16\x17"))) {
		encoding->writes_general = !encoding->uses_memory;
		encoding->written = (u8)((modrm & 7) | opcode.has_high_rm << 3);
	}
}

struct x86_encoding x86_encoding_of(const u8 *given, size_t left)
{
	struct x86_encoding encoding = {};
	u8 bytes[16] = {}, size, modrm, mode, base;
	struct opcode opcode;

	memcpy(bytes, given, MIN(left, sizeof(bytes)));
	opcode = is_among(bytes[0], "\x62\xc4\xc5") ? vector_opcode(bytes) : legacy_opcode(bytes);
	size = opcode.size;
	modrm = bytes[size++];
	mode = modrm >> 6;
	base = modrm & 7;
	if (mode != 3) {
		encoding.uses_memory = true;
		base = base == 4 ? bytes[size++] & 7 : base;
		size += mode == 2 || (!mode && base == 5) ? 4 : mode;
	}
	size += opcode.map == 3 ||
		(opcode.map == 1 && is_among(opcode.operation, "\x70\x71\x72\x73\xc2\xc4\xc5\xc6"));
	if (!opcode.size || size > left)
		return (struct x86_encoding){};
	encoding.size = size;
	written_find(opcode, modrm, &encoding);
	return encoding;
}
