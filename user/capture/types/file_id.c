// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include <elfutils/libdwelf.h>
#include <gelf.h>
#include <xxhash.h>

#include "base/file.h"
#include "capture/types/file_id.h"

/* Limits on the work, since any user can map a huge sparse file while a recording runs. */
#define DIGESTED_MAX_SIZE (2 * GIB)
#define NOTES_MAX_SIZE (16 * MIB)
#define DIGEST_STEP (128 * KIB)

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

static struct file_id build_id_read(Elf *elf)
{
	const void *bytes = NULL;
	ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);

	return file_id_make(FILE_ID_BUILD, bytes, (size_t)MAX(size, 0));
}

static struct file_id digest_id(XXH128_hash_t hash)
{
	XXH128_canonical_t digest;

	XXH128_canonicalFromHash(&digest, hash);
	return file_id_make(FILE_ID_DIGEST, &digest, sizeof(digest));
}

struct file_id file_id_of_elf(Elf *elf)
{
	struct file_id id;
	const void *bytes;
	size_t size;

	if (elf_kind(elf) != ELF_K_ELF)
		return (struct file_id){};
	id = build_id_read(elf);
	bytes = id.kind ? NULL : elf_rawfile(elf, &size);
	return bytes && size <= DIGESTED_MAX_SIZE ? digest_id(XXH3_128bits(bytes, size)) : id;
}

static struct file_id contents_digest(int fd, u64 size)
{
	g_autofree u8 *bytes = g_malloc(DIGEST_STEP);
	XXH3_state_t *state = XXH3_createState();
	struct file_id id = {};
	u64 done = 0;

	g_assert(state);
	XXH3_128bits_reset(state);
	for (; done < size && file_read_at(fd, bytes, MIN(size - done, DIGEST_STEP), done);
	     done += DIGEST_STEP)
		XXH3_128bits_update(state, bytes, MIN(size - done, DIGEST_STEP));
	if (done >= size)
		id = digest_id(XXH3_128bits_digest(state));
	XXH3_freeState(state);
	return id;
}

/* libelf allocates for all sections at once, and a count kept in section 0 has no bound. */
static bool counts_are_in_header(int fd)
{
	union {
		Elf32_Ehdr narrow;
		Elf64_Ehdr wide;
	} header;

	if (!file_read_at(fd, &header, sizeof(header), 0))
		return false;
	if (header.wide.e_ident[EI_CLASS] == ELFCLASS32)
		return header.narrow.e_shnum || !header.narrow.e_shoff;
	return header.wide.e_shnum || !header.wide.e_shoff;
}

/* libdw reads notes whole: those of the sections or, without any, those of the segments. */
static bool notes_are_small(Elf *elf)
{
	GElf_Shdr section;
	GElf_Phdr segment;
	u64 size = 0;

	for (Elf_Scn *each = NULL; (each = elf_nextscn(elf, each)) && gelf_getshdr(each, &section);)
		size += section.sh_type == SHT_NOTE ? MIN(section.sh_size, NOTES_MAX_SIZE) : 0;
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
		size += segment.p_type == PT_NOTE ? MIN(segment.p_filesz, NOTES_MAX_SIZE) : 0;
	return size < NOTES_MAX_SIZE;
}

struct file_id file_id_of_fd(int fd)
{
	struct file_id id = {};
	struct stat status;
	Elf *elf;

	if (fstat(fd, &status) || !counts_are_in_header(fd))
		return id;
	elf_version(EV_CURRENT);
	/* Not mapped: a linker that truncates the file meanwhile would raise SIGBUS. */
	elf = elf_begin(fd, ELF_C_READ, NULL);
	if (elf_kind(elf) == ELF_K_ELF && notes_are_small(elf)) {
		id = build_id_read(elf);
		if (!id.kind && (u64)status.st_size <= DIGESTED_MAX_SIZE)
			id = contents_digest(fd, (u64)status.st_size);
	}
	elf_end(elf);
	id.claimant = id.kind ? file_claimant(&status) : 0;
	return id;
}

bool file_id_equal(const struct file_id *a, const struct file_id *b)
{
	return a->kind == b->kind && a->size == b->size && !memcmp(a->bytes, b->bytes, a->size);
}

bool file_id_is_same(const struct file_id *a, const struct file_id *b)
{
	return file_id_equal(a, b) && a->claimant == b->claimant;
}

guint file_id_hash(const void *id)
{
	const struct file_id *key = id;

	return (guint)XXH3_64bits(key->bytes, key->size);
}

gboolean file_id_keys_equal(const void *a, const void *b)
{
	return file_id_is_same(a, b);
}

char *file_id_hex(const struct file_id *id)
{
	GString *hex = g_string_new(NULL);

	for (size_t i = 0; i < id->size; i++)
		g_string_append_printf(hex, "%02x", id->bytes[i]);
	return g_string_free(hex, FALSE);
}

char *file_id_key(const struct file_id *id)
{
	g_autofree char *hex = file_id_hex(id);

	return id->claimant ? g_strdup_printf("%s-%u", hex, id->claimant) : g_steal_pointer(&hex);
}
