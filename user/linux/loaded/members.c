// SPDX-License-Identifier: GPL-2.0-only
#include "linux/loaded/members.h"

#include <limits.h>

#include "base/file.h"
#include "capture/types/elf_dynamic.h"
#include "capture/types/elf_member.h"
#include "linux/loaded/time_budget.h"

/* A member must start on a page to be mapped. */
#define MEMBER_ALIGNMENT (4 * KIB)
/* How far into a member its code may start. */
#define MAX_CODE_OFFSET (256 * MIB)
#define MAX_PASSED_BINARIES 16
#define MAX_CONTAINERS 1024
#define MAX_MEMBERS 256

#define ZIP_MAGIC "PK\3\4"
#define ZIP_SIZES_OFFSET 26
#define ZIP_MAX_HEADER_SIZE (30 + 2 * (u64)UINT16_MAX)
#define TAR_HEADER_SIZE 512
#define TAR_MAGIC_OFFSET 257
#define TAR_NAME_SIZE 100

struct member {
	u64 offset;
	u64 code_end_offset; /* in the container */
	struct file_id id;
	char *name;
};

struct container {
	GArray *members;
	/* No binary starts in this part, so a JIT that maps more and more of one file
	 * costs little. */
	u64 empty_offset;
	u64 empty_end_offset;
};

struct members {
	GHashTable *containers; /* by the bytes of container_key() */
	struct time_budget budget;
};

static void member_clear(void *member)
{
	g_free(((struct member *)member)->name);
}

static void container_free(void *container)
{
	g_array_unref(((struct container *)container)->members);
	g_free(container);
}

struct members *members_new(void)
{
	struct members *members = g_new0(struct members, 1);

	members->containers = g_hash_table_new_full(g_bytes_hash, g_bytes_equal,
						    (GDestroyNotify)g_bytes_unref, container_free);
	return members;
}

void members_free(struct members *members)
{
	g_hash_table_unref(members->containers);
	g_free(members);
}

static struct container *container_get(struct members *members, const struct stat *status)
{
	/* A JIT's file has no name, and changes all the time. */
	u64 key[] = { status->st_dev, status->st_ino,
		      status->st_nlink ? timespec_ns(status->st_ctim) : 0 };
	g_autoptr(GBytes) bytes = g_bytes_new(key, sizeof(key));
	struct container *container = g_hash_table_lookup(members->containers, bytes);

	if (container && !status->st_nlink)
		g_array_set_size(container->members, 0);
	if (container)
		return container;
	if (g_hash_table_size(members->containers) >= MAX_CONTAINERS)
		g_hash_table_remove_all(members->containers);
	container = g_new0(struct container, 1);
	container->members = g_array_new(FALSE, FALSE, sizeof(struct member));
	g_array_set_clear_func(container->members, member_clear);
	g_hash_table_insert(members->containers, g_steal_pointer(&bytes), container);
	return container;
}

/* A zip file has a header right before each member, padded to align it. */
static char *zip_name(int fd, u64 offset)
{
	u64 size = MIN(offset, ZIP_MAX_HEADER_SIZE);
	g_autofree u8 *bytes =
		elf_contents_read((struct elf_input){ fd }, offset - size, size, size);

	for (const u8 *at = bytes;
	     at && (at = memmem(at, (size_t)(bytes + size - at), ZIP_MAGIC, strlen(ZIP_MAGIC)));
	     at++) {
		struct cursor header = cursor_over(at, (size_t)(bytes + size - at));
		u16 name_size, extra_size;

		cursor_take(&header, ZIP_SIZES_OFFSET);
		name_size = cursor_u16(&header);
		extra_size = cursor_u16(&header);
		if (name_size && cursor_left(&header) == (size_t)name_size + extra_size)
			return g_strndup((const char *)header.at, MIN(name_size, NAME_MAX));
	}
	return NULL;
}

static char *tar_name(int fd, u64 offset)
{
	char header[TAR_HEADER_SIZE];

	if (!file_read_at(fd, header, sizeof(header), offset - sizeof(header)) || !*header ||
	    memcmp(header + TAR_MAGIC_OFFSET, "ustar", strlen("ustar")) != 0)
		return NULL;
	return g_strndup(header, TAR_NAME_SIZE);
}

static bool member_read(struct member *member, int fd, u64 offset,
			const struct record_mapping *mapping)
{
	struct elf_input input = { fd, .start = offset };
	g_auto(ElfHeaders) headers = {};

	if (!elf_headers_init(&headers, input) ||
	    mapping->file_offset - offset >= elf_code_end_offset(&headers))
		return false;
	*member = (struct member){ offset, offset + elf_code_end_offset(&headers),
				   file_id_of_member(fd, offset) };
	if (!member->id.kind)
		return false;
	member->name = zip_name(fd, offset)		   ?:
			       tar_name(fd, offset)	   ?:
			       elf_soname(input, &headers) ?:
			       g_strdup_printf("%s@%#" PRIx64, basename(mapping->path), offset);
	return true;
}

static bool starts_binary(int fd, u64 offset)
{
	char magic[SELFMAG];

	return file_read_at(fd, magic, sizeof(magic), offset) &&
	       !memcmp(magic, ELFMAG, sizeof(magic));
}

/* Goes back from the mapped page. Binaries on the way may be data of the one that is sought. */
static bool member_search(struct container *container, struct member *member, int fd,
			  const struct record_mapping *mapping)
{
	u64 first = mapping->file_offset / MEMBER_ALIGNMENT * MEMBER_ALIGNMENT;
	u64 limit = first - MIN(first, MAX_CODE_OFFSET), offset = first;
	u32 passed = 0;

	while (offset > limit && passed < MAX_PASSED_BINARIES) {
		if (offset > container->empty_offset && offset <= container->empty_end_offset) {
			offset = container->empty_offset;
			continue;
		}
		if (starts_binary(fd, offset)) {
			if (member_read(member, fd, offset, mapping))
				return true;
			passed++;
		}
		offset -= MEMBER_ALIGNMENT;
	}
	if (!passed && first > container->empty_end_offset) {
		container->empty_offset = offset;
		container->empty_end_offset = first;
	}
	return false;
}

static const struct member *member_get(struct members *members, struct container *container, int fd,
				       const struct record_mapping *mapping)
{
	u64 start_ns = monotonic_ns();
	struct member found;
	bool is_found;

	array_for_each(const struct member, member, container->members)
		if (member->offset <= mapping->file_offset &&
		    mapping->file_offset < member->code_end_offset)
			return member;
	if (!budget_allows(&members->budget, start_ns))
		return NULL;
	is_found = member_search(container, &found, fd, mapping);
	budget_charge(&members->budget, start_ns);
	if (!is_found)
		return NULL;
	if (container->members->len == MAX_MEMBERS)
		g_array_set_size(container->members, 0);
	g_array_append_val(container->members, found);
	return &g_array_index(container->members, struct member, container->members->len - 1);
}

char *member_find(struct members *members, int fd, struct record_mapping *mapping)
{
	const struct member *member;
	struct stat status;
	char *path;

	if (mapping->file_offset < MEMBER_ALIGNMENT || fstat(fd, &status))
		return NULL;
	member = member_get(members, container_get(members, &status), fd, mapping);
	if (!member)
		return NULL;
	path = member_path_make(mapping->path, member->offset, member->name);
	mapping->path = path;
	mapping->file_offset -= member->offset;
	mapping->id = member->id;
	return path;
}
