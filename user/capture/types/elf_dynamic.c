// SPDX-License-Identifier: GPL-2.0-only
#include "capture/types/elf_dynamic.h"

#include <limits.h>

#define DYNAMIC_MAX_SIZE (64 * KIB)

struct elf_dynamic elf_dynamic_read(struct elf_input input, const struct elf_headers *headers)
{
	const GElf_Phdr *segment = elf_segment_find(headers, PT_DYNAMIC);
	u64 size = segment ? MIN(segment->p_filesz, DYNAMIC_MAX_SIZE) : 0;
	g_autofree u8 *bytes =
		size ? elf_contents_read(input, segment->p_offset, size, size) : NULL;
	struct cursor entries = cursor_over(bytes, bytes ? size : 0);
	struct elf_dynamic dynamic = {};

	for (u64 tag; (tag = cursor_uint(&entries, elf_word_size(&headers->header)));) {
		u64 value = cursor_uint(&entries, elf_word_size(&headers->header));

		if (tag < DT_NUM)
			dynamic.tags[tag] = value;
		else if (tag == DT_GNU_HASH)
			dynamic.gnu_hash_addr = value;
		else if (tag == DT_VERSYM)
			dynamic.versions_addr = value;
	}
	return dynamic;
}

char *elf_soname(struct elf_input input, const struct elf_headers *headers)
{
	struct elf_dynamic dynamic = elf_dynamic_read(input, headers);
	u64 offset = 0;
	u64 size =
		elf_offset_of(headers, dynamic.tags[DT_STRTAB] + dynamic.tags[DT_SONAME], &offset);
	g_autofree char *name = NULL;

	if (dynamic.tags[DT_SONAME])
		name = elf_contents_read(input, offset, MIN(size, NAME_MAX), NAME_MAX);
	return name && *name ? g_steal_pointer(&name) : NULL;
}
