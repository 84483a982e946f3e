// SPDX-License-Identifier: GPL-2.0-only
#include "capture/types/elf_member.h"

#include "base/file.h"

#define OFFSET_MARK "@0x"
#define NAME_MARK "!/"

char *member_path_make(const char *container, u64 offset, const char *name)
{
	return g_strdup_printf("%s" OFFSET_MARK "%" PRIx64 NAME_MARK "%s", container, offset, name);
}

u64 member_path_parse(const char *path, size_t *container_length)
{
	for (const char *mark = path; (mark = strstr(mark, OFFSET_MARK)); mark++) {
		char *end;
		u64 offset = g_ascii_strtoull(mark + 1, &end, 16);

		*container_length = (size_t)(mark - path);
		if (offset && g_str_has_prefix(end, NAME_MARK))
			return offset;
	}
	*container_length = strlen(path);
	return 0;
}

char *member_container(const char *path)
{
	size_t length;

	member_path_parse(path, &length);
	return g_strndup(path, length);
}

static void size_extend(u64 *size, u64 offset, u64 length, u64 room)
{
	if (offset <= room && length <= room - offset)
		*size = MAX(*size, offset + length);
}

u64 member_size(struct elf_input input, u64 container_size)
{
	u64 room = container_size - MIN(input.start, container_size), size;
	g_auto(ElfHeaders) headers = {};
	const GElf_Ehdr *header = &headers.header;

	if (!input.start)
		return container_size;
	if (!elf_headers_init(&headers, input))
		return 0;
	size = elf_loaded_size(&headers);
	size_extend(&size, 0, sizeof(Elf64_Ehdr), room);
	size_extend(&size, header->e_phoff,
		    header->e_phnum *
			    (elf_is_wide(header) ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr)),
		    room);
	size_extend(&size, header->e_shoff,
		    header->e_shnum *
			    (elf_is_wide(header) ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr)),
		    room);
	array_for_each(const GElf_Phdr, segment, headers.segments)
		size_extend(&size, segment->p_offset, segment->p_filesz, room);
	array_for_each(const GElf_Shdr, section, headers.sections)
		if (section->sh_type != SHT_NOBITS)
			size_extend(&size, section->sh_offset, section->sh_size, room);
	return size <= room ? size : 0;
}

struct cursor member_bytes(struct cursor container, u64 offset)
{
	u64 size =
		member_size((struct elf_input){ -1, container, offset }, cursor_left(&container));

	cursor_take(&container, offset);
	return cursor_split(&container, size);
}

struct file_id file_id_of_member(int fd, u64 offset)
{
	struct elf_input input = { fd, .start = offset };
	struct stat status;
	u64 size = fstat(fd, &status) ? 0 : member_size(input, (u64)status.st_size);

	return size ? file_id_of_part(fd, &status, offset, size) : (struct file_id){};
}
