// SPDX-License-Identifier: GPL-2.0-only
/* Fuzzes an ELF file, followed after a second magic by its debug file, split unit or package. */
#include "base/file.h"
#include "fuzz.h"
#include "record/plugins/store/outline_writer.h"
#include "resolve/binary.h"
#include "resolve/disasm/disassembly.h"
#include "unwind/isa_list.h"
#include "unwind/unwind_info.h"
#include "unwind/walk.h"

#define CODE_SIZE 512
#define CODE_STRIDE 13
#define STACK_ADDR 0x7000000
#define STACK_WORDS 16

struct probe {
	struct unwind_info *info;
	struct frame_rule rules[PC_KIND_COUNT];
	u64 addr;
};

static struct pc_info pc_find(void *context, u64 pc, enum pc_kind kind)
{
	struct probe *probe = context;

	unwind_info_find(probe->info, pc, kind, &probe->rules[kind]);
	return (struct pc_info){ &probe->rules[kind] };
}

static enum call_kind call_before(void *context, u64 addr)
{
	return unwind_info_call_before(((struct probe *)context)->info, addr);
}

static void frame_unwind(struct probe *probe, const struct isa *isa)
{
	const struct pc_lookup lookup = { pc_find, call_before, probe };
	u64 registers[ISA_MAX_REGISTERS], words[STACK_WORDS];
	struct stack_extent extent = { STACK_ADDR, (const u8 *)words, sizeof(words) };
	struct sample_stack stack = { registers, .extents = &extent, .extent_count = 1,
				      .register_count = isa->register_count };
	struct backtrace backtrace = {};

	for (size_t i = 0; i < G_N_ELEMENTS(registers); i++)
		registers[i] = STACK_ADDR + (i == isa->sp ? 0 : 16);
	for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
		words[i] = i == 1 ? probe->addr + 4 : STACK_ADDR + 32;
	registers[isa->pc] = probe->addr;
	walk_snapshot(&stack, isa, pc_find(probe, probe->addr, PC_INTERRUPTED), &lookup,
		      &backtrace);
	backtrace_deinit(&backtrace);
}

static void address_name(struct binary *binary, u64 addr)
{
	const struct elf_symbol *symbol = binary_symbol(binary, addr);
	size_t count;
	const struct source_frame *frames = binary_source(binary, addr, &count);

	if (symbol)
		text_touch(binary_function(binary, symbol)->display_name);
	binary_function_addr(binary, addr);
	for (size_t i = 0; i < count; i++) {
		text_touch(frames[i].function);
		if (i + 1 < count)
			text_touch(binary_inlined_function(binary, &frames[i])->display_name);
		if (frames[i].file)
			binary_source_facts(binary, frames[i].file);
	}
}

static void code_show(const struct elf_file *file, u64 addr, u64 size)
{
	g_autoptr(GStringChunk) texts = g_string_chunk_new(KIB);
	g_autoptr(GArray) starts = g_array_new(FALSE, FALSE, sizeof(u64));
	struct disassembly_request request = {
		file->header.e_machine, elf_file_bytes_at(file, addr), addr, addr + size, starts,
		.texts = texts
	};
	G_GNUC_UNUSED g_autoptr(GArray) opcodes = disassemble(&request);
}

static void binary_probe(struct binary *binary)
{
	const struct elf_file *file = binary_file(binary);
	const struct isa *isa = isa_of_machine(file->header.e_machine);
	struct probe probe = { binary_unwind_info(binary) };
	u64 left = CODE_SIZE;

	sections_for_each(section, file) {
		u64 size = MIN(section.header.sh_size, left);

		if (!(section.header.sh_flags & SHF_EXECINSTR))
			continue;
		left -= size;
		for (u64 at = 0; at < size; at += isa == &isa_arm64 ? 12 : CODE_STRIDE) {
			probe.addr = section.header.sh_addr + at;
			address_name(binary, probe.addr);
			if (probe.info)
				frame_unwind(&probe, isa);
		}
		if (size)
			code_show(file, section.header.sh_addr, MIN(size, 64));
	}
}

/* Opens the binary from what @finder was offered, and is done with both. */
static void offers_probe(struct finder *finder, const struct file_id *id)
{
	struct binary *binary = binary_new(finder, "/nonexistent/input", id);

	if (binary_state(binary) == BINARY_FOUND)
		binary_probe(binary);
	binary_free(binary);
	finder_deinit(finder);
}

/* The recorder makes one of any file that has an identity. */
static void outline_probe(struct cursor bytes)
{
	auto_close int from = file_holding(bytes), to = file_holding((struct cursor){});
	struct file_id id = file_id_of_fd(from);
	g_autoptr(GBytes) outline = NULL;
	g_auto(OutlinePlan) plan = {};
	struct finder finder;

	if (!id.kind || !outline_plan_init(&plan, from) || !outline_write(&plan, from, to, NULL))
		return;
	outline = file_map_fd(to);
	finder_init(&finder, &(struct binary_search){}, NULL);
	finder_offer(&finder, &id, ROLE_OUTLINE, outline);
	offers_probe(&finder, &id);
}

void fuzz_elf(struct cursor input)
{
	size_t size = cursor_left(&input);
	const u8 *second = size ? memmem(input.at + 1, size - 1, ELFMAG, SELFMAG) : NULL;
	size_t own_size = second ? (size_t)(second - input.at) : size;
	g_autoptr(ElfFile) file = elf_file_new(g_bytes_new(input.at, own_size), "input");
	g_autoptr(GBytes) companion = g_bytes_new(second, size - own_size);
	struct finder finder;
	struct file_id id;

	outline_probe(cursor_over(input.at, own_size));
	if (!file)
		return;
	id = file_id_of_bytes(elf_file_original(file));
	finder_init(&finder, &(struct binary_search){}, NULL);
	finder_offer(&finder, &id, ROLE_EXECUTABLE, file->original ?: file->bytes);
	finder_offer(&finder, &id, ROLE_DEBUG, companion);
	finder_offer(&finder, &id, ROLE_SPLIT_PACKAGE, companion);
	offers_probe(&finder, &id);
}
