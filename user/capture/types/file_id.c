// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include <xxhash.h>

#include "base/file.h"
#include "capture/types/elf_headers.h"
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

static struct file_id digest_id(XXH128_hash_t hash)
{
	XXH128_canonical_t digest;

	XXH128_canonicalFromHash(&digest, hash);
	return file_id_make(FILE_ID_DIGEST, &digest, sizeof(digest));
}

static struct file_id contents_digest(int fd, u64 offset, u64 size)
{
	g_autofree u8 *bytes = g_malloc(DIGEST_STEP);
	XXH3_state_t *state = XXH3_createState();
	struct file_id id = {};
	u64 done = 0;

	g_assert(state);
	XXH3_128bits_reset(state);
	for (; done < size && file_read_at(fd, bytes, MIN(size - done, DIGEST_STEP), offset + done);
	     done += DIGEST_STEP)
		XXH3_128bits_update(state, bytes, MIN(size - done, DIGEST_STEP));
	if (done >= size)
		id = digest_id(XXH3_128bits_digest(state));
	XXH3_freeState(state);
	return id;
}

static void padding_skip(struct cursor *notes, const u8 *start, u64 alignment)
{
	cursor_take(notes, (u64)(start - notes->at) % alignment);
}

struct file_id file_id_in_notes(struct cursor notes, u64 alignment)
{
	const u8 *start = notes.at;

	alignment = alignment == sizeof(u64) ? sizeof(u64) : sizeof(u32);
	while (cursor_left(&notes)) {
		u32 name_size = cursor_u32(&notes), id_size = cursor_u32(&notes);
		u32 type = cursor_u32(&notes);
		const u8 *name = cursor_take(&notes, name_size), *id;

		padding_skip(&notes, start, alignment);
		id = cursor_take(&notes, id_size);
		if (notes.failed)
			break;
		/* GNU ld leaves a build ID of an odd length unpadded. */
		if (type == NT_GNU_BUILD_ID && name_size == sizeof(ELF_NOTE_GNU) &&
		    !memcmp(name, ELF_NOTE_GNU, name_size))
			return file_id_make(FILE_ID_BUILD, id, id_size);
		padding_skip(&notes, start, alignment);
	}
	return (struct file_id){};
}

struct note_search {
	struct elf_input input;
	u64 room; /* for the notes that are yet to be read */
	struct file_id id;
};

static void notes_search(struct note_search *search, u64 offset, u64 size, u64 alignment)
{
	g_autofree u8 *bytes = NULL;

	if (search->id.kind)
		return;
	bytes = elf_contents_read(search->input, offset, size, search->room);
	search->room -= MIN(size, search->room);
	search->id = file_id_in_notes(cursor_over(bytes, bytes ? size : 0), alignment);
}

/* In the sections or, without any, in the segments. */
static struct file_id build_id_search(struct elf_input input, const struct elf_headers *headers)
{
	struct note_search search = { input, NOTES_MAX_SIZE };

	array_for_each(const GElf_Shdr, section, headers->sections)
		if (section->sh_type == SHT_NOTE)
			notes_search(&search, section->sh_offset, section->sh_size,
				     section->sh_addralign);
	array_for_each(const GElf_Phdr, segment, headers->segments)
		if (segment->p_type == PT_NOTE && headers->sections->len <= 1)
			notes_search(&search, segment->p_offset, segment->p_filesz,
				     segment->p_align);
	return search.id;
}

struct file_id file_id_of_build(struct cursor file)
{
	struct elf_input input = { -1, file };
	g_auto(ElfHeaders) headers = {};

	elf_headers_init(&headers, input);
	return build_id_search(input, &headers);
}

struct file_id file_id_of_contents(struct cursor file)
{
	return cursor_left(&file) <= DIGESTED_MAX_SIZE ?
		       digest_id(XXH3_128bits(file.at, cursor_left(&file))) :
		       (struct file_id){};
}

struct file_id file_id_of_bytes(struct cursor file)
{
	struct file_id id = file_id_of_build(file);

	return id.kind ? id : file_id_of_contents(file);
}

struct file_id file_id_of_part(int fd, const struct stat *status, u64 offset, u64 size)
{
	struct elf_input input = { fd, .start = offset };
	g_auto(ElfHeaders) headers = {};
	struct file_id id;

	if (!elf_headers_init(&headers, input))
		return (struct file_id){};
	id = build_id_search(input, &headers);
	if (!id.kind && size <= DIGESTED_MAX_SIZE)
		id = contents_digest(fd, offset, size);
	id.claimant = id.kind ? file_claimant(status) : 0;
	return id;
}

struct file_id file_id_of_fd(int fd)
{
	struct stat status;

	return fstat(fd, &status) ? (struct file_id){} :
				    file_id_of_part(fd, &status, 0, (u64)status.st_size);
}

struct file_id file_id_of_digest(int fd)
{
	struct stat status;

	return fstat(fd, &status) ? (struct file_id){} :
				    contents_digest(fd, 0, (u64)status.st_size);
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
