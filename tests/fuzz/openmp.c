// SPDX-License-Identifier: GPL-2.0-only
/* Fuzzes the search for spin loops, and the reading of a call's operands, in an ELF file. */
#include "fuzz.h"
#include "resolve/disasm/call_operands.h"
#include "resolve/spin_finder.h"

#define CODE_SIZE 1024
#define CALL_STRIDE 97

static void code_probe(struct binary *binary, const GElf_Shdr *code, u64 size)
{
	struct spin_finder finder = {};

	for (u64 addr = code->sh_addr; addr - code->sh_addr < size; addr++) {
		const struct elf_symbol *symbol = binary_symbol(binary, addr);
		struct spin_mark mark = spin_find(&finder, binary, symbol, addr);
		g_autofree char *name = mark.kind ? spin_name(mark, symbol) : NULL;

		g_assert(mark.kind < SPIN_KIND_COUNT && (mark.runtime || !mark.roles));
		text_touch(name);
		if (addr % CALL_STRIDE == 0)
			call_operands_read(binary, addr);
	}
	spin_finder_deinit(&finder);
}

void fuzz_openmp(struct cursor input)
{
	struct elf_file *file = elf_file_new(g_bytes_new(input.at, cursor_left(&input)), "input");
	struct file_id id = file_id_of_bytes(input);
	struct binary *binary = binary_new_alone(file, &id);
	struct elf_section text;

	if (!binary)
		return;
	if (elf_file_find_section(binary_file(binary), ".text", &text))
		code_probe(binary, &text.header, MIN(text.header.sh_size, CODE_SIZE));
	binary_free(binary);
}
