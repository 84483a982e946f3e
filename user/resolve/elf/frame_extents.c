// SPDX-License-Identifier: GPL-2.0-only
#include <dwarf.h>

#include "resolve/elf/frame_extents.h"

struct frame_extents frame_extents_read(const struct elf_file *file)
{
	static const u8 usual_header[] = { 1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
					   DW_EH_PE_datarel | DW_EH_PE_sdata4 };
	struct frame_extents table = { file };
	struct elf_section section;
	struct cursor cursor;
	const u8 *header;

	if (!elf_file_find_section(file, ".eh_frame_hdr", &section))
		return table;
	cursor = elf_file_section_bytes(file, &section.header);
	header = cursor_take(&cursor, sizeof(usual_header) + sizeof(u32));
	table.base_addr = section.header.sh_addr;
	table.count = cursor_u32(&cursor);
	table.entries = cursor_take(&cursor, (u64)table.count * 2 * sizeof(s32));
	if (cursor.failed || memcmp(header, usual_header, sizeof(usual_header)) != 0)
		table.count = 0;
	return table;
}

static u64 search_table_word(const struct frame_extents *table, size_t index)
{
	s32 offset;

	memcpy(&offset, table->entries + index * sizeof(offset), sizeof(offset));
	return table->base_addr + (u64)(s64)offset;
}

u64 frame_extents_start(const struct frame_extents *table, size_t index)
{
	return search_table_word(table, 2 * index);
}

/* 0 unless the FDE has the usual 32-bit relative encoding, which its start then confirms. */
static u64 fde_end_addr(const struct elf_file *file, u64 fde_addr, u64 elf_addr)
{
	u64 field_addr = fde_addr + 2 * sizeof(u32);
	struct cursor cursor = elf_file_bytes_at(file, field_addr);
	u64 start_addr = field_addr + (u64)(s64)(s32)cursor_u32(&cursor);
	u32 size = cursor_u32(&cursor);

	return !cursor.failed && start_addr == elf_addr ? elf_addr + size : 0;
}

struct frame_extent frame_extents_find(const struct frame_extents *table, u64 elf_addr)
{
	struct frame_extent extent = { .next_addr = UINT64_MAX };
	size_t low = 0, count = table->count;

	for (; count > 1; count -= count / 2)
		low = frame_extents_start(table, low + count / 2) <= elf_addr ? low + count / 2 :
										low;
	low += count && frame_extents_start(table, low) <= elf_addr;
	if (low < table->count)
		extent.next_addr = search_table_word(table, 2 * low);
	if (!low)
		return extent;
	extent.addr = search_table_word(table, 2 * low - 2);
	extent.end_addr =
		fde_end_addr(table->file, search_table_word(table, 2 * low - 1), extent.addr);
	return extent;
}
