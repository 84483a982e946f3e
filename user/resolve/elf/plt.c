// SPDX-License-Identifier: GPL-2.0-only
#include "base/table.h"
#include "resolve/elf/demangle.h"
#include "resolve/elf/plt.h"

#define X86_ENDBR 0xfa1e0ff3 /* its 32-bit form differs in bit 24 */
#define X86_MOV_R11D 0xbb41
#define X86_BND 0xf2
#define X86_JMP_SLOT 0x25ff
#define X86_JMP_EBX_SLOT 0xa3ff
#define X86_PUSH 0x68

#define ARM64_BTI_C 0xd503245f
#define ARM64_BR_X17 0xd61f0220
#define ARM64_ADRP_X16 0x90000010
#define ARM64_ADRP_MASK 0x9f00001f
#define ARM64_LDR_X17_X16 0xf9400211
#define ARM64_LDR_MASK 0xffc003ff

struct stub {
	u64 size;      /* how far to move on, also when there is no stub */
	u64 slot_addr; /* 0 if there is none */
};

struct plt {
	const struct elf_file *file;
	struct ranges stubs;	    /* their values are slot addresses */
	struct table targets;	    /* slot address to name, or to UNNAMED */
	struct elf_symbol *symbols; /* one for each stub */
	GStringChunk *names;
};

#define UNNAMED 1

bool plt_is_section(const struct elf_section *section)
{
	static const char *const names[] = { ".plt",	 ".plt.sec", ".plt.got",
					     ".plt.bnd", ".iplt",    NULL };

	return (section->header.sh_flags & SHF_EXECINSTR) && g_strv_contains(names, section->name);
}

static u64 next_uint(struct cursor code, size_t size)
{
	return cursor_uint(&code, size);
}

static bool relocation_read(const struct elf_section *table, int index, GElf_Rela *relocation)
{
	Elf_Data *data = elf_getdata(table->handle, NULL);
	GElf_Rel plain;

	if (table->header.sh_type == SHT_RELA)
		return gelf_getrela(data, index, relocation);
	if (!gelf_getrel(data, index, &plain))
		return false;
	*relocation = (GElf_Rela){ .r_offset = plain.r_offset, .r_info = plain.r_info };
	return true;
}

/* With IBT, a stub's lazy half only pushes a relocation's number; that gives the slot. */
static u64 x86_pushed_slot(const struct elf_file *file, u32 operand)
{
	bool is_i386 = file->header.e_machine == EM_386;
	struct elf_section table;
	GElf_Rela relocation;

	if (!elf_file_find_section(file, is_i386 ? ".rel.plt" : ".rela.plt", &table) ||
	    !relocation_read(&table, (int)(is_i386 ? operand / sizeof(Elf32_Rel) : operand),
			     &relocation))
		return 0;
	return relocation.r_offset;
}

static u64 i386_got_addr(const struct elf_file *file)
{
	struct elf_section got;

	if (elf_file_find_section(file, ".got.plt", &got) ||
	    elf_file_find_section(file, ".got", &got))
		return got.header.sh_addr;
	return 0;
}

static struct stub x86_decode(const struct elf_file *file, struct cursor code, u64 addr)
{
	bool has_endbr = (next_uint(code, 4) & ~(u64)0x1000000) == X86_ENDBR;
	const u8 *start = code.at;
	u64 opcode, slot_addr;

	cursor_take(&code, has_endbr ? 4 : 0);
	if (has_endbr && next_uint(code, 1) == X86_PUSH)
		return (struct stub){ 16, x86_pushed_slot(file, (u32)(next_uint(code, 5) >> 8)) };
	cursor_take(&code, next_uint(code, 2) == X86_MOV_R11D ? 6 : 0);
	cursor_take(&code, next_uint(code, 1) == X86_BND ? 1 : 0);
	opcode = cursor_u16(&code);
	slot_addr = (u64)(s64)(s32)cursor_u32(&code);
	if (code.failed || (opcode != X86_JMP_SLOT && opcode != X86_JMP_EBX_SLOT))
		return (struct stub){ 8 };
	if (file->header.e_machine == EM_386)
		slot_addr =
			(u32)(slot_addr + (opcode == X86_JMP_EBX_SLOT ? i386_got_addr(file) : 0));
	else
		slot_addr += addr + (u64)(code.at - start);
	return (struct stub){ code.at - start > 8 || next_uint(code, 1) == X86_PUSH ? 16 : 8,
			      slot_addr };
}

/* [bti c]; adrp x16, page; ldr x17, [x16, offset]; add x16, x16, offset; [autia1716]; br x17 */
static struct stub arm64_decode(struct cursor code, u64 addr)
{
	const u8 *start = code.at;
	u64 pages, page_addr;
	u32 adrp, ldr;

	cursor_take(&code, next_uint(code, 4) == ARM64_BTI_C ? 4 : 0);
	page_addr = (addr + (u64)(code.at - start)) & ~(u64)0xfff;
	adrp = cursor_u32(&code);
	ldr = cursor_u32(&code);
	cursor_take(&code, 4);
	cursor_take(&code, next_uint(code, 4) == ARM64_BR_X17 ? 0 : 4);
	if ((adrp & ARM64_ADRP_MASK) != ARM64_ADRP_X16 ||
	    (ldr & ARM64_LDR_MASK) != ARM64_LDR_X17_X16 || cursor_u32(&code) != ARM64_BR_X17)
		return (struct stub){ 4 };
	pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);
	pages = (pages ^ 0x100000) - 0x100000; /* signed, in 21 bits */
	return (struct stub){ (u64)(code.at - start),
			      page_addr + (pages << 12) + (u64)(ldr >> 10 & 0xfff) * 8 };
}

static void stubs_read(struct plt *plt, const GElf_Shdr *header)
{
	u16 machine = plt->file->header.e_machine;
	struct cursor code = elf_file_section_bytes(plt->file, header);

	if (machine != EM_X86_64 && machine != EM_386 && machine != EM_AARCH64)
		return;
	for (u64 addr = header->sh_addr; cursor_left(&code);) {
		struct stub stub = machine == EM_AARCH64 ? arm64_decode(code, addr) :
							   x86_decode(plt->file, code, addr);

		if (stub.slot_addr) {
			ranges_add(&plt->stubs, addr, addr + stub.size, stub.slot_addr);
			table_put(&plt->targets, stub.slot_addr, UNNAMED);
		}
		cursor_take(&code, stub.size);
		addr += stub.size;
	}
}

static const char *imported_name(Elf *elf, const struct elf_section *table,
				 const GElf_Rela *relocation)
{
	Elf_Scn *symbols = elf_getscn(elf, table->header.sh_link);
	GElf_Shdr header;
	GElf_Sym symbol;

	if (!gelf_getshdr(symbols, &header) ||
	    !gelf_getsym(elf_getdata(symbols, NULL), (int)GELF_R_SYM(relocation->r_info), &symbol))
		return NULL;
	return elf_strptr(elf, header.sh_link, symbol.st_name);
}

static char *indirect_name(const struct plt *plt, struct symtab *symtab,
			   const GElf_Rela *relocation)
{
	/* A relocation without an addend keeps it in the slot. */
	u64 resolver_addr =
		(u64)relocation->r_addend ?:
			next_uint(elf_file_bytes_at(plt->file, relocation->r_offset), 4);

	return g_strdup(symtab_ifunc_name(symtab, resolver_addr)) ?:
		       g_strdup_printf("ifunc+0x%" PRIx64, resolver_addr);
}

static void targets_name(struct plt *plt, struct symtab *symtab, const struct elf_section *table)
{
	GElf_Rela relocation;

	for (int i = 0; relocation_read(table, i, &relocation); i++) {
		g_autofree char *target = NULL, *name = NULL;
		const char *import;

		if (table_get(&plt->targets, relocation.r_offset) != UNNAMED)
			continue;
		if (!GELF_R_SYM(relocation.r_info))
			target = indirect_name(plt, symtab, &relocation);
		else if ((import = imported_name(plt->file->elf, table, &relocation)))
			target = symtab_readable_name(symtab, import);
		if (!target)
			continue;
		name = g_strconcat(target, "@plt", NULL);
		table_put(&plt->targets, relocation.r_offset,
			  (uintptr_t)g_string_chunk_insert(plt->names, name));
	}
}

static void symbols_make(struct plt *plt)
{
	ranges_sort(&plt->stubs);
	plt->symbols = g_new0(struct elf_symbol, plt->stubs.count);
	for (size_t i = 0; i < plt->stubs.count; i++) {
		const struct addr_range *stub = &plt->stubs.items[i];
		u64 target = table_get(&plt->targets, stub->value);
		const char *name = target == UNNAMED ? NULL : (const char *)(uintptr_t)target;

		plt->symbols[i] =
			(struct elf_symbol){ stub->addr, stub->end_addr, name, name, true };
	}
}

struct plt *plt_new(const struct elf_file *file, struct symtab *symtab)
{
	struct plt *plt = g_new0(struct plt, 1);

	plt->file = file;
	plt->names = g_string_chunk_new(KIB);
	sections_for_each(section, file)
		if (plt_is_section(&section))
			stubs_read(plt, &section.header);
	sections_for_each(section, file) {
		if ((section.header.sh_type == SHT_RELA || section.header.sh_type == SHT_REL) &&
		    (section.header.sh_flags & SHF_ALLOC))
			targets_name(plt, symtab, &section);
	}
	symbols_make(plt);
	return plt;
}

void plt_free(struct plt *plt)
{
	ranges_deinit(&plt->stubs);
	table_deinit(&plt->targets);
	g_free(plt->symbols);
	g_string_chunk_free(plt->names);
	g_free(plt);
}

const struct elf_symbol *plt_find(const struct plt *plt, u64 elf_addr)
{
	const struct addr_range *stub = ranges_find(&plt->stubs, elf_addr);
	const struct elf_symbol *symbol = stub ? &plt->symbols[stub - plt->stubs.items] : NULL;

	return symbol && symbol->name ? symbol : NULL;
}

char *plt_slot_target(const struct elf_file *file, u64 slot_addr, u64 *elf_addr)
{
	const char *import = NULL;
	GElf_Rela relocation;

	*elf_addr = 0;
	sections_for_each(table, file) {
		if (table.header.sh_type != SHT_RELA || !(table.header.sh_flags & SHF_ALLOC))
			continue;
		for (int i = 0; relocation_read(&table, i, &relocation); i++) {
			if (relocation.r_offset != slot_addr)
				continue;
			if (GELF_R_SYM(relocation.r_info))
				import = imported_name(file->elf, &table, &relocation);
			else
				*elf_addr = (u64)relocation.r_addend;
			return import ? name_readable(import) : NULL;
		}
	}
	return NULL;
}
