// SPDX-License-Identifier: GPL-2.0-only
#include "linux/loaded/text_match.h"

#include <string.h>

#include "base/file.h"

#define UNIT_SIZE (4 * KIB)
#define STEP_SIZE (64 * UNIT_SIZE)
#define TEXT_MAX_SIZE GIB
#define MAX_RUNS 256
#define PAUSE_US 1000
#define MAX_PAUSES 30

enum likeness {
	PAGE_SAME,
	PAGE_UNFINISHED,
	PAGE_OTHER
};

bool patience_pause(struct patience *patience)
{
	if (patience->pauses >= MAX_PAUSES)
		return false;
	patience->pauses++;
	g_usleep(PAUSE_US);
	return true;
}

static enum likeness page_compare(const u8 *memory, const u8 *file, size_t size)
{
	if (!memcmp(memory, file, size))
		return PAGE_SAME;
	for (size_t i = 0; i < size; i++)
		if (memory[i] && memory[i] != file[i])
			return PAGE_OTHER;
	return PAGE_UNFINISHED;
}

static void run_extend(struct ranges *runs, u64 addr, u64 end_addr, u64 file_offset)
{
	struct addr_range *last = runs->count ? &runs->items[runs->count - 1] : NULL;

	if (last && last->end_addr == addr)
		last->end_addr = end_addr;
	else if (runs->count < MAX_RUNS)
		ranges_add(runs, addr, end_addr, file_offset);
}

bool text_match(int memory_fd, int file_fd, struct text_span span, struct patience *patience,
		struct ranges *runs)
{
	g_autofree u8 *memory = g_malloc(STEP_SIZE), *file = g_malloc(STEP_SIZE);
	u64 end_addr = span.addr + MIN(span.end_addr - span.addr, TEXT_MAX_SIZE);
	bool has_seen[PAGE_OTHER + 1] = {};

	for (u64 addr = span.addr; addr < end_addr;) {
		u64 step_addr = addr, size = MIN(end_addr - addr, STEP_SIZE - addr % UNIT_SIZE);
		u64 offset = span.file_offset + (addr - span.addr);

		patience->compared_size += size;
		if (patience->compared_size > 2 * TEXT_MAX_SIZE ||
		    !file_read_at(memory_fd, memory, size, addr) ||
		    !file_read_at(file_fd, file, size, offset))
			return false;
		while (addr < step_addr + size) {
			u64 at = addr - step_addr,
			    length = MIN(size - at, UNIT_SIZE - addr % UNIT_SIZE);
			enum likeness likeness = page_compare(memory + at, file + at, length);

			if (likeness == PAGE_UNFINISHED && !has_seen[PAGE_OTHER] &&
			    patience_pause(patience))
				break;
			if (likeness == PAGE_SAME)
				run_extend(runs, addr, addr + length, offset + at);
			has_seen[likeness] = true;
			addr += length;
		}
	}
	return has_seen[PAGE_UNFINISHED] && !has_seen[PAGE_OTHER];
}
