// SPDX-License-Identifier: GPL-2.0-only
#include "resolve/disasm/disassembly.h"

#include <elf.h>

#include "resolve/disasm/old_capstone.h"
#include "resolve/disasm/prologue.h"
#include "unwind/decoder.h"
#include "unwind/isa_list.h"

#define MNEMONIC_WIDTH 7

/* What the disassembler needs to know of an instruction set besides its struct isa. */
struct disasm_arch {
	u16 elf_machine;
	cs_arch arch;
	cs_mode mode;
	/* Sets @traits and @slot_addr. May set a better text. */
	void (*describe)(const cs_insn *decoded, struct disasm_insn *insn);
	/* Describes an instruction that Capstone does not know. Returns its size, 1 to @left. */
	u8 (*skip)(struct disasm_insn *insn, size_t left);
};

struct disassembler {
	const struct disassembly_request *request;
	const struct disasm_arch *arch;
	struct code_span code;
	struct decoder printer; /* apart from the decoder of @code, which needs Intel's syntax */
	GString *text;
};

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
	{ "nop*", INSN_IS_PADDING },	 { "int3", INSN_IS_PADDING },
	{ "endbr*", INSN_GUARDS_ENTRY }, { "rep*s*", INSN_REPEATS | INSN_IS_SLOW },
	{ "lock *", INSN_IS_SLOW },	 { "*div*", INSN_IS_SLOW },
	{ "*sqrt*", INSN_IS_SLOW },	 { "*gather*", INSN_IS_SLOW },
	{ "?fence", INSN_IS_SLOW },	 { "syscall", INSN_IS_SLOW },
	{ "rdtsc*", INSN_IS_SLOW },	 { "cpuid", INSN_IS_SLOW },
	{ "pause", INSN_IS_SLOW },	 { "cmp*", INSN_COMPARES },
	{ "test*", INSN_COMPARES },	 {},
};

static void x86_describe(const cs_insn *decoded, struct disasm_insn *insn)
{
	const cs_x86 *x86 = &decoded->detail->x86;
	bool is_transfer = insn->does.flow != FLOW_NEXT;

	insn->traits = mnemonic_traits(x86_traits, decoded->mnemonic);
	if (decoded->id == X86_INS_LEA || decoded->id == X86_INS_NOP)
		return;
	for (const cs_x86_op *at = x86->operands; at < x86->operands + x86->op_count; at++) {
		x86_reg base = at->mem.base;

		if (at->type != X86_OP_MEM)
			continue;
		insn->traits |= INSN_USES_MEMORY;
		if (base == X86_REG_RSP || base == X86_REG_RBP || base == X86_REG_ESP ||
		    base == X86_REG_EBP)
			insn->traits |= INSN_USES_FRAME;
		if (base == X86_REG_RIP && is_transfer)
			insn->slot_addr = decoded->address + decoded->size + (u64)at->mem.disp;
	}
}

static const struct mnemonic_trait arm64_traits[] = {
	{ "nop", INSN_IS_PADDING }, { "?div", INSN_IS_SLOW },
	{ "fsqrt", INSN_IS_SLOW },  { "svc", INSN_IS_SLOW },
	{ "d?b", INSN_IS_SLOW },    { "isb", INSN_IS_SLOW },
	{ "mrs", INSN_IS_SLOW },    {},
};

static u8 arm64_describe_word(struct disasm_insn *insn, size_t left)
{
	u32 word, base;

	if (left < sizeof(word))
		return (u8)left;
	memcpy(&word, insn->bytes, sizeof(word));
	base = word >> 5 & 31;
	if ((word >> 25 & 5) == 4) /* a load or a store */
		insn->traits |= INSN_USES_MEMORY | (base == 29 || base == 31 ? INSN_USES_FRAME : 0);
	old_capstone_name_arm64(insn, word);
	return sizeof(word);
}

static void arm64_describe(const cs_insn *decoded, struct disasm_insn *insn)
{
	insn->traits = mnemonic_traits(arm64_traits, decoded->mnemonic);
	arm64_describe_word(insn, decoded->size);
}

static const struct disasm_arch arches[] = {
	{ EM_X86_64, CS_ARCH_X86, CS_MODE_64, x86_describe, old_capstone_skip_x86 },
	{ EM_386, CS_ARCH_X86, CS_MODE_32, x86_describe, old_capstone_skip_x86 },
	{ EM_AARCH64, CS_ARCH_ARM64, CS_MODE_ARM, arm64_describe, arm64_describe_word },
};

static void bytes_print(GString *text, const struct disasm_insn *insn)
{
	g_string_printf(text, "%-*s ", MNEMONIC_WIDTH, ".byte");
	for (u8 i = 0; i < insn->does.size; i++)
		g_string_append_printf(text, "%s0x%02x", i ? "," : "", insn->bytes[i]);
}

/* Reads at most @left bytes, since the next instruction is known to start there. */
static struct disasm_insn insn_read(struct disassembler *reader, u64 addr, size_t left)
{
	struct disasm_insn insn = { .addr = addr, .bytes = code_at(&reader->code, addr, left) };
	const cs_insn *decoded = reader->printer.decoded;
	const u8 *bytes = insn.bytes;

	if (!reader->code.isa->decode(&reader->code, addr, &insn.does) || insn.does.size > left)
		insn.does = (struct instruction){};
	if (cs_disasm_iter(reader->printer.handle, &bytes, &left, &addr, reader->printer.decoded)) {
		insn.does.size = (u8)decoded->size;
		reader->arch->describe(decoded, &insn);
		g_string_printf(reader->text, "%-*s %s", MNEMONIC_WIDTH, decoded->mnemonic,
				decoded->op_str);
	} else {
		insn.traits = INSN_IS_UNKNOWN;
		insn.does.size = reader->arch->skip(&insn, left);
		bytes_print(reader->text, &insn);
	}
	if (!insn.text)
		insn.text = g_string_chunk_insert_const(reader->request->texts,
							g_strchomp(reader->text->str));
	return insn;
}

static GArray *insns_read(struct disassembler *reader)
{
	const struct disassembly_request *request = reader->request;
	GArray *insns = g_array_new(FALSE, FALSE, sizeof(struct disasm_insn));
	const u64 *starts = (const void *)request->starts->data;
	u32 next = 0;

	for (u64 addr = request->addr; addr < request->end_addr;) {
		u64 end_addr = request->end_addr;
		struct disasm_insn insn;

		while (next < request->starts->len && starts[next] <= addr)
			next++;
		if (next < request->starts->len)
			end_addr = MIN(end_addr, starts[next]);
		insn = insn_read(reader, addr, end_addr - addr);
		g_array_append_val(insns, insn);
		addr += insn.does.size;
	}
	return insns;
}

GArray *disassemble(const struct disassembly_request *request)
{
	struct cursor bytes = request->bytes;
	g_autoptr(GString) text = g_string_new(NULL);
	u16 machine = request->elf_machine;
	struct decoder decoder = {};
	struct disassembler reader = {
		.request = request,
		.code = { isa_of_machine(machine), &decoder, bytes.at, request->addr,
			  request->end_addr - request->addr },
		.text = text,
	};
	GArray *insns;

	for (size_t i = 0; i < G_N_ELEMENTS(arches); i++)
		if (arches[i].elf_machine == machine)
			reader.arch = &arches[i];
	if (!reader.arch || !reader.code.size || cursor_left(&bytes) < reader.code.size ||
	    !decoder_open(&reader.printer, reader.arch->arch, reader.arch->mode))
		return NULL;
	if (reader.arch->arch == CS_ARCH_X86 && !request->in_intel_syntax)
		cs_option(reader.printer.handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
	insns = insns_read(&reader);
	prologue_and_epilogues_mark(reader.code.isa, (struct disasm_insn *)(void *)insns->data,
				    insns->len);
	decoder_close(&reader.printer);
	decoder_close(&decoder);
	return insns;
}
