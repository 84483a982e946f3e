// SPDX-License-Identifier: GPL-2.0-only
#include "linux/loaded/memory_image.h"

#include <sys/mman.h>

#include "base/file.h"
#include "base/shortage.h"

#define IMAGE_MAX_SIZE (256 * MIB)
#define MAX_SEGMENTS 32
#define DYNAMIC_MAX_SIZE (64 * KIB)
#define PROBE_SIZE (4 * KIB)
#define STEP_SIZE MIB

static void *bytes_read(const struct memory_image *image, u64 elf_addr, u64 size)
{
	struct elf_input memory = image->memory;

	memory.start = 0;
	return elf_contents_read(memory, image->bias + elf_addr, size, size);
}

bool memory_image_init(struct memory_image *image, struct elf_input memory)
{
	const GElf_Ehdr *header = &image->headers.header;
	const GElf_Phdr *first;
	u64 size = 0;

	image->memory = memory;
	if (!elf_segments_init(&image->headers, memory) || !elf_is_wide(header) ||
	    (header->e_type != ET_EXEC && header->e_type != ET_DYN) ||
	    header->e_phnum > MAX_SEGMENTS)
		return false;
	array_for_each(const GElf_Phdr, segment, image->headers.segments)
		size += segment->p_type == PT_LOAD ? MIN(segment->p_filesz, IMAGE_MAX_SIZE) : 0;
	first = elf_segment_find(&image->headers, PT_LOAD);
	image->bias = first ? memory.start - first->p_vaddr : 0;
	return first && !first->p_offset && size < IMAGE_MAX_SIZE &&
	       elf_loaded_size(&image->headers) < IMAGE_MAX_SIZE;
}

void memory_image_deinit(struct memory_image *image)
{
	elf_headers_deinit(&image->headers);
}

/* The address as the file has it, or 0. glibc's loader adds the bias, and others do not. */
static u64 address_restore(const struct memory_image *image, u64 addr)
{
	u64 offset;

	if (elf_offset_of(&image->headers, addr - image->bias, &offset))
		return addr - image->bias;
	return elf_offset_of(&image->headers, addr, &offset) ? addr : 0;
}

/* The entries that lead to the symbols. The section is writable, so nothing else is taken. */
static GArray *dynamic_read(const struct memory_image *image, const GElf_Phdr *segment)
{
	u64 count = MIN(segment->p_filesz, DYNAMIC_MAX_SIZE) / sizeof(Elf64_Dyn);
	g_autofree Elf64_Dyn *all = bytes_read(image, segment->p_vaddr, count * sizeof(*all));
	GArray *kept = g_array_new(FALSE, FALSE, sizeof(*all));

	for (Elf64_Dyn *entry = all; all && entry < all + count && entry->d_tag; entry++) {
		s64 tag = entry->d_tag;

		if (tag == DT_SYMTAB || tag == DT_STRTAB || tag == DT_HASH || tag == DT_GNU_HASH ||
		    tag == DT_VERSYM)
			entry->d_un.d_ptr = address_restore(image, entry->d_un.d_ptr);
		else if (tag != DT_STRSZ && tag != DT_SONAME && tag != DT_NEEDED)
			continue;
		if (entry->d_un.d_val && entry->d_un.d_val < UINT32_MAX)
			g_array_append_vals(kept, entry, 1);
	}
	return kept;
}

static bool has_bytes(const struct memory_image *image, const GElf_Phdr *segment)
{
	u64 size = MIN(segment->p_filesz, PROBE_SIZE);
	g_autofree u8 *bytes = bytes_read(image, segment->p_vaddr, size);

	return bytes && (bytes[0] || memcmp(bytes, bytes + 1, size) != 0);
}

bool memory_image_is_loaded(const struct memory_image *image)
{
	const GElf_Phdr *dynamic = elf_segment_find(&image->headers, PT_DYNAMIC);
	g_autoptr(GArray) entries = dynamic ? dynamic_read(image, dynamic) : NULL;

	array_for_each(const GElf_Phdr, segment, image->headers.segments)
		if (segment->p_type == PT_LOAD && segment->p_filesz >= PROBE_SIZE &&
		    !has_bytes(image, segment))
			return false;
	if (!entries)
		return true;
	array_for_each(const Elf64_Dyn, entry, entries)
		if (entry->d_tag == DT_SYMTAB)
			return true;
	return false;
}

static bool bytes_write(int fd, const void *bytes, u64 size, u64 offset)
{
	return bytes && pwrite(fd, bytes, size, (off_t)offset) == (ssize_t)size;
}

static bool segment_copy(const struct memory_image *image, const GElf_Phdr *segment, int fd)
{
	for (u64 done = 0; done < segment->p_filesz; done += STEP_SIZE) {
		u64 size = MIN(segment->p_filesz - done, STEP_SIZE);
		g_autofree u8 *bytes = bytes_read(image, segment->p_vaddr + done, size);

		if (!bytes_write(fd, bytes, size, segment->p_offset + done))
			return false;
	}
	return true;
}

static bool dynamic_copy(const struct memory_image *image, int fd)
{
	const GElf_Phdr *segment = elf_segment_find(&image->headers, PT_DYNAMIC);
	g_autoptr(GArray) entries = NULL;
	u64 size;

	if (!segment || segment->p_offset >= IMAGE_MAX_SIZE)
		return true;
	entries = dynamic_read(image, segment);
	size = entries->len * sizeof(Elf64_Dyn);
	return !size || bytes_write(fd, entries->data, size, segment->p_offset);
}

int memory_image_copy(const struct memory_image *image)
{
	auto_close int fd = fd_checked(memfd_create("blip-image", MFD_CLOEXEC));
	GElf_Ehdr header = image->headers.header;

	if (fd < 0 || ftruncate(fd, (off_t)elf_loaded_size(&image->headers)))
		return -1;
	array_for_each(const GElf_Phdr, segment, image->headers.segments)
		if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W) &&
		    !segment_copy(image, segment, fd))
			return -1;
	header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
	return dynamic_copy(image, fd) && bytes_write(fd, &header, sizeof(header), 0) ?
		       g_steal_fd(&fd) :
		       -1;
}
