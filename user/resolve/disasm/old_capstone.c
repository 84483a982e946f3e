// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "resolve/disasm/old_capstone.h"

/* The VEX and EVEX encodings are regular enough to measure. */
u8 old_capstone_skip_x86(struct disasm_insn *insn, size_t left)
{
	u8 bytes[16] = {}, map, operation, mode, base;
	u8 size;

	memcpy(bytes, insn->bytes, MIN(left, sizeof(bytes)));
	if (bytes[0] != 0x62 && bytes[0] != 0xc4 && bytes[0] != 0xc5)
		return 1;
	size = bytes[0] == 0x62 ? 4 : bytes[0] == 0xc4 ? 3 : 2;
	map = bytes[0] == 0xc5 ? 1 : bytes[1] & 7;
	operation = bytes[size++];
	mode = bytes[size] >> 6;
	base = bytes[size++] & 7;
	if (mode != 3) {
		insn->traits |= INSN_USES_MEMORY;
		base = base == 4 ? bytes[size++] & 7 : base;
		size += mode == 2 || (!mode && base == 5) ? 4 : mode;
	}
	size += map == 3 ||
		(map == 1 && operation && strchr("\x70\x71\x72\x73\xc2\xc4\xc5\xc6", operation));
	return size <= left ? size : 1;
}

static const struct {
	u32 word;
	u16 traits;
	const char *text;
} arm64_guards[] = {
	{ 0xd503233f, INSN_GUARDS_ENTRY, "paciasp" },
	{ 0xd503237f, INSN_GUARDS_ENTRY, "pacibsp" },
	{ 0xd503245f, INSN_GUARDS_ENTRY, "bti     c" },
	{ 0xd503249f, 0, "bti     j" },
	{ 0xd50324df, INSN_GUARDS_ENTRY, "bti     jc" },
	{ 0xd50323bf, INSN_GUARDS_EXIT, "autiasp" },
	{ 0xd50323ff, INSN_GUARDS_EXIT, "autibsp" },
	{ 0xd65f0bff, 0, "retaa" },
	{ 0xd65f0fff, 0, "retab" },
};

void old_capstone_name_arm64(struct disasm_insn *insn, u32 word)
{
	for (size_t i = 0; i < G_N_ELEMENTS(arm64_guards); i++) {
		if (arm64_guards[i].word == word) {
			insn->traits = arm64_guards[i].traits;
			insn->text = arm64_guards[i].text;
		}
	}
}
