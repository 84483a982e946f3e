// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "resolve/disasm/disasm_arch.h"

struct mnemonic_trait {
	const char *pattern;
	u16 traits;
};

static u16 mnemonic_traits(const struct mnemonic_trait *table, const char *mnemonic)
{
	while (table->pattern && !g_pattern_match_simple(table->pattern, mnemonic))
		table++;
	return table->traits;
}

static const struct mnemonic_trait x86_traits[] = {
	{ "nop*", OPCODE_IS_PADDING },	   { "int3", OPCODE_IS_PADDING },
	{ "endbr*", OPCODE_GUARDS_ENTRY }, { "rep*s*", OPCODE_REPEATS | OPCODE_IS_SLOW },
	{ "lock *", OPCODE_IS_SLOW },	   { "*div*", OPCODE_IS_SLOW },
	{ "*sqrt*", OPCODE_IS_SLOW },	   { "*gather*", OPCODE_IS_SLOW },
	{ "?fence", OPCODE_IS_SLOW },	   { "syscall", OPCODE_IS_SLOW },
	{ "rdtsc*", OPCODE_IS_SLOW },	   { "cpuid", OPCODE_IS_SLOW },
	{ "pause", OPCODE_IS_SLOW },	   { "cmp*", OPCODE_COMPARES },
	{ "test*", OPCODE_COMPARES },	   {},
};

static void x86_describe(const cs_insn *decoded, struct opcode *opcode)
{
	const cs_x86 *x86 = &decoded->detail->x86;
	bool is_transfer = opcode->does.flow != FLOW_NEXT;

	opcode->traits = mnemonic_traits(x86_traits, decoded->mnemonic);
	if (decoded->id == X86_INS_LEA || decoded->id == X86_INS_NOP)
		return;
	for (const cs_x86_op *at = x86->operands; at < x86->operands + x86->op_count; at++) {
		x86_reg base = at->mem.base;

		if (at->type != X86_OP_MEM)
			continue;
		opcode->traits |= OPCODE_USES_MEMORY;
		if (base == X86_REG_RSP || base == X86_REG_RBP || base == X86_REG_ESP ||
		    base == X86_REG_EBP)
			opcode->traits |= OPCODE_USES_FRAME;
		if (base == X86_REG_RIP && is_transfer)
			opcode->slot_addr = decoded->address + decoded->size + (u64)at->mem.disp;
	}
}

/* Capstone 4 lacks much of AVX-512. Its VEX and EVEX encodings are regular enough to measure. */
static u8 x86_skip(struct opcode *opcode, size_t left)
{
	u8 bytes[16] = {}, map, operation, mode, base;
	u8 size;

	memcpy(bytes, opcode->bytes, MIN(left, sizeof(bytes)));
	if (bytes[0] != 0x62 && bytes[0] != 0xc4 && bytes[0] != 0xc5)
		return 1;
	size = bytes[0] == 0x62 ? 4 : bytes[0] == 0xc4 ? 3 : 2;
	map = bytes[0] == 0xc5 ? 1 : bytes[1] & 7;
	operation = bytes[size++];
	mode = bytes[size] >> 6;
	base = bytes[size++] & 7;
	if (mode != 3) {
		opcode->traits |= OPCODE_USES_MEMORY;
		base = base == 4 ? bytes[size++] & 7 : base;
		size += mode == 2 || (!mode && base == 5) ? 4 : mode;
	}
	size += map == 3 ||
		(map == 1 && operation && strchr("\x70\x71\x72\x73\xc2\xc4\xc5\xc6", operation));
	return size <= left ? size : 1;
}

static const struct mnemonic_trait arm64_traits[] = {
	{ "nop", OPCODE_IS_PADDING }, { "?div", OPCODE_IS_SLOW },
	{ "fsqrt", OPCODE_IS_SLOW },  { "svc", OPCODE_IS_SLOW },
	{ "d?b", OPCODE_IS_SLOW },    { "isb", OPCODE_IS_SLOW },
	{ "mrs", OPCODE_IS_SLOW },    {},
};

/* Capstone 4 calls these "hint", or nothing. */
static const struct {
	u32 word;
	u16 traits;
	const char *text;
} arm64_guards[] = {
	{ 0xd503233f, OPCODE_GUARDS_ENTRY, "paciasp" },
	{ 0xd503237f, OPCODE_GUARDS_ENTRY, "pacibsp" },
	{ 0xd503245f, OPCODE_GUARDS_ENTRY, "bti     c" },
	{ 0xd503249f, 0, "bti     j" },
	{ 0xd50324df, OPCODE_GUARDS_ENTRY, "bti     jc" },
	{ 0xd50323bf, OPCODE_GUARDS_EXIT, "autiasp" },
	{ 0xd50323ff, OPCODE_GUARDS_EXIT, "autibsp" },
	{ 0xd65f0bff, 0, "retaa" },
	{ 0xd65f0fff, 0, "retab" },
};

static void arm64_word_describe(struct opcode *opcode)
{
	u32 word, base;

	memcpy(&word, opcode->bytes, sizeof(word));
	base = word >> 5 & 31;
	if ((word >> 25 & 5) == 4)
		opcode->traits |=
			OPCODE_USES_MEMORY | (base == 29 || base == 31 ? OPCODE_USES_FRAME : 0);
	for (size_t i = 0; i < G_N_ELEMENTS(arm64_guards); i++) {
		if (arm64_guards[i].word == word) {
			opcode->traits = arm64_guards[i].traits;
			opcode->text = arm64_guards[i].text;
		}
	}
}

static void arm64_describe(const cs_insn *decoded, struct opcode *opcode)
{
	opcode->traits = mnemonic_traits(arm64_traits, decoded->mnemonic);
	arm64_word_describe(opcode);
}

static u8 arm64_skip(struct opcode *opcode, size_t left)
{
	if (left < sizeof(u32))
		return (u8)left;
	arm64_word_describe(opcode);
	return sizeof(u32);
}

const struct disasm_arch *disasm_arch_of_machine(u32 elf_machine)
{
	static const struct disasm_arch arches[] = {
		{ EM_X86_64, CS_ARCH_X86, CS_MODE_64, x86_describe, x86_skip },
		{ EM_386, CS_ARCH_X86, CS_MODE_32, x86_describe, x86_skip },
		{ EM_AARCH64, CS_ARCH_ARM64, CS_MODE_ARM, arm64_describe, arm64_skip },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(arches); i++)
		if (arches[i].elf_machine == elf_machine)
			return &arches[i];
	return NULL;
}
