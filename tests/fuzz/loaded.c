// SPDX-License-Identifier: GPL-2.0-only
/* Fuzzes the readers of a binary in a container, in a process's memory and without sections. */
#include "base/file.h"
#include "capture/types/elf_dynamic.h"
#include "capture/types/elf_member.h"
#include "fuzz.h"
#include "linux/loaded/members.h"
#include "linux/loaded/memory_image.h"
#include "linux/loaded/text_match.h"
#include "resolve/elf/elf_file.h"

#define MEMBER_OFFSET (4 * KIB)

static void container_probe(int fd, struct cursor bytes)
{
	struct members *members = members_new();

	for (u64 offset = 0; offset < cursor_left(&bytes) + MEMBER_OFFSET;
	     offset += MEMBER_OFFSET) {
		struct record_mapping mapping = { .file_offset = offset, .path = "/container" };
		g_autofree char *path = member_find(members, fd, &mapping);
		struct file_id id;

		if (!path)
			continue;
		/* The reader must find what the collector has identified. */
		id = file_id_of_bytes(member_bytes(bytes, member_offset(path)));
		g_assert(member_offset(path) + mapping.file_offset == offset &&
			 file_id_equal(&id, &mapping.id));
	}
	members_free(members);
}

static void memory_probe(int memory_fd, u64 size)
{
	g_auto(MemoryImage) image = {};
	struct ranges runs = {};
	auto_close int fd = -1;

	if (!memory_image_init(&image, (struct elf_input){ memory_fd, .start = MEMBER_OFFSET }) ||
	    !memory_image_is_loaded(&image) || elf_loaded_size(&image.headers) > MIB)
		return;
	fd = memory_image_copy(&image);
	g_free(elf_soname((struct elf_input){ fd }, &image.headers));
	elf_file_free(elf_file_new(file_map_fd(fd), "image"));
	text_match(memory_fd, fd, (struct text_span){ MEMBER_OFFSET + 1, size, 1 },
		   &(struct patience){ UINT32_MAX }, &runs);
	ranges_deinit(&runs);
}

/* What comes before the first ELF magic is the member's header in its container. */
void fuzz_loaded(struct cursor input)
{
	size_t size = cursor_left(&input);
	const u8 *binary =
		size ? memmem(input.at, MIN(size, MEMBER_OFFSET), ELFMAG, SELFMAG) : NULL;
	size_t padding = MEMBER_OFFSET - (binary ? (size_t)(binary - input.at) : 0);
	g_autofree u8 *bytes = g_malloc0(padding + size);
	auto_close int fd = -1;

	if (!binary)
		return;
	memcpy(bytes + padding, input.at, size);
	fd = file_holding(cursor_over(bytes, padding + size));
	container_probe(fd, cursor_over(bytes, padding + size));
	memory_probe(fd, padding + size);
	elf_file_free(elf_file_new(g_bytes_new(binary, size - (size_t)(binary - input.at)), ""));
}
