// SPDX-License-Identifier: GPL-2.0-only
#include "resolve/disasm/disasm_arch.h"
#include "resolve/disasm/prologue.h"

#define MNEMONIC_WIDTH 7

struct disassembler {
	const struct disassembly_request *request;
	const struct disasm_arch *arch;
	struct code code;
	csh handle;
	cs_insn *decoded;
	GString *text;
};

static void bytes_spell(GString *text, const struct opcode *opcode)
{
	g_string_printf(text, "%-*s ", MNEMONIC_WIDTH, ".byte");
	for (u8 i = 0; i < opcode->does.size; i++)
		g_string_append_printf(text, "%s0x%02x", i ? "," : "", opcode->bytes[i]);
}

/* No instruction reaches past @left, where the next is known to start. */
static struct opcode opcode_read(struct disassembler *reader, u64 addr, size_t left)
{
	struct opcode opcode = { .addr = addr, .bytes = code_at(&reader->code, addr, left) };
	const cs_insn *decoded = reader->decoded;
	const u8 *bytes = opcode.bytes;

	if (!reader->code.isa->decode(&reader->code, addr, &opcode.does) || opcode.does.size > left)
		opcode.does = (struct instruction){};
	if (cs_disasm_iter(reader->handle, &bytes, &left, &addr, reader->decoded)) {
		opcode.does.size = (u8)decoded->size;
		reader->arch->describe(decoded, &opcode);
		g_string_printf(reader->text, "%-*s %s", MNEMONIC_WIDTH, decoded->mnemonic,
				decoded->op_str);
	} else {
		opcode.traits = OPCODE_IS_UNKNOWN;
		opcode.does.size = reader->arch->skip(&opcode, left);
		bytes_spell(reader->text, &opcode);
	}
	if (!opcode.text)
		opcode.text = g_string_chunk_insert_const(reader->request->texts,
							  g_strchomp(reader->text->str));
	return opcode;
}

static GArray *opcodes_read(struct disassembler *reader)
{
	const struct disassembly_request *request = reader->request;
	GArray *opcodes = g_array_new(FALSE, FALSE, sizeof(struct opcode));
	const u64 *starts = (const void *)request->starts->data;
	u32 next = 0;

	for (u64 addr = request->addr; addr < request->end_addr;) {
		u64 end_addr = request->end_addr;
		struct opcode opcode;

		while (next < request->starts->len && starts[next] <= addr)
			next++;
		if (next < request->starts->len)
			end_addr = MIN(end_addr, starts[next]);
		opcode = opcode_read(reader, addr, end_addr - addr);
		g_array_append_val(opcodes, opcode);
		addr += opcode.does.size;
	}
	return opcodes;
}

GArray *disassemble(const struct disassembly_request *request)
{
	struct cursor bytes = elf_file_bytes_at(request->file, request->addr);
	g_autoptr(GString) text = g_string_new(NULL);
	u16 machine = request->file->header.e_machine;
	struct decoder decoder = {};
	struct disassembler reader = {
		.request = request,
		.arch = disasm_arch_of_machine(machine),
		.code = { isa_of_machine(machine), &decoder, bytes.at, request->addr,
			  request->end_addr - request->addr },
		.text = text,
	};
	GArray *opcodes;

	if (!reader.arch || !reader.code.size || cursor_left(&bytes) < reader.code.size ||
	    cs_open(reader.arch->arch, reader.arch->mode, &reader.handle))
		return NULL;
	cs_option(reader.handle, CS_OPT_DETAIL, CS_OPT_ON);
	if (reader.arch->arch == CS_ARCH_X86 && !request->in_intel_syntax)
		cs_option(reader.handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
	reader.decoded = cs_malloc(reader.handle);
	opcodes = opcodes_read(&reader);
	frame_parts_mark(reader.code.isa, (struct opcode *)(void *)opcodes->data, opcodes->len);
	cs_free(reader.decoded, 1);
	cs_close(&reader.handle);
	decoder_deinit(&decoder);
	return opcodes;
}
