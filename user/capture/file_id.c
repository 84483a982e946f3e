// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include <elfutils/libdwelf.h>
#include <xxhash.h>

#include "capture/file_id.h"

struct file_id file_id_make(enum file_id_kind kind, const void *bytes, size_t size)
{
	struct file_id id = {};

	if (kind == FILE_ID_NONE || !size || size > FILE_ID_MAX_SIZE)
		return id;
	id.kind = kind;
	id.size = (u8)size;
	memcpy(id.bytes, bytes, size);
	return id;
}

struct file_id file_id_of_elf(Elf *elf)
{
	XXH128_canonical_t digest;
	const void *bytes;
	ssize_t id_size;
	size_t size;

	if (elf_kind(elf) != ELF_K_ELF)
		return (struct file_id){};
	id_size = dwelf_elf_gnu_build_id(elf, &bytes);
	if (id_size > 0 && id_size <= FILE_ID_MAX_SIZE)
		return file_id_make(FILE_ID_BUILD, bytes, (size_t)id_size);
	bytes = elf_rawfile(elf, &size);
	if (!bytes)
		return (struct file_id){};
	XXH128_canonicalFromHash(&digest, XXH3_128bits(bytes, size));
	return file_id_make(FILE_ID_DIGEST, &digest, sizeof(digest));
}

struct file_id file_id_of_fd(int fd)
{
	struct file_id id;
	Elf *elf;

	elf_version(EV_CURRENT);
	/* Not mapped: a linker that truncates the file meanwhile would raise SIGBUS. */
	elf = elf_begin(fd, ELF_C_READ, NULL);
	id = file_id_of_elf(elf);
	elf_end(elf);
	return id;
}

bool file_id_equal(const struct file_id *a, const struct file_id *b)
{
	return !memcmp(a, b, sizeof(*a));
}

char *file_id_hex(const struct file_id *id)
{
	GString *hex = g_string_new(NULL);

	for (size_t i = 0; i < id->size; i++)
		g_string_append_printf(hex, "%02x", id->bytes[i]);
	return g_string_free(hex, FALSE);
}
