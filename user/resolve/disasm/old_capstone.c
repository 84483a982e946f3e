// SPDX-License-Identifier: GPL-2.0-only
#include "resolve/disasm/old_capstone.h"

#include "unwind/code/x86_encoding.h"

u8 old_capstone_skip_x86(struct disasm_insn *insn, size_t left)
{
	struct x86_encoding encoding = x86_encoding_of(insn->bytes, left);

	if (encoding.uses_memory)
		insn->traits |= INSN_USES_MEMORY;
	return encoding.size ?: 1;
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
