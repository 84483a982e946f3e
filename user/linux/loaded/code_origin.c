// SPDX-License-Identifier: GPL-2.0-only
#include "linux/loaded/code_origin.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/shortage.h"
#include "capture/types/elf_dynamic.h"
#include "linux/file_identity.h"
#include "linux/loaded/memory_image.h"
#include "linux/loaded/text_match.h"
#include "linux/proc.h"

/* A binary's header is in the mapping of its code, or in one of those just before. */
#define HEADER_PLACES 4
#define MAX_KNOWN_IMAGES 256
#define MAX_SEGMENTS 32
#define IMAGE_PREFIX "/memory:"

enum side {
	SIDE_BELOW,
	SIDE_ABOVE,
	SIDE_PROGRAM,
	SIDE_COUNT
};

struct search {
	struct code_origin *origin;
	const struct record_mapping *mapping;
	int memory_fd;
	struct patience patience;
	/* A mapping of each file whose text may have been here. The paths are the search's. */
	struct proc_mapping files[SIDE_COUNT];
	/* The last mappings up to the one at the address, nearest first; 0 for those of lasting
	 * files. */
	u64 header_addrs[HEADER_PLACES];
	u64 inode;	   /* of the mapping at the address */
	bool is_file_kept; /* that file is mapped after it too */
};

static void file_set(struct proc_mapping *file, const struct proc_mapping *found)
{
	g_free((char *)file->path);
	*file = *found;
	file->path = mapped_path_clean(found->path);
}

static void mapping_visit(void *context, const struct proc_mapping *found)
{
	struct search *search = context;
	const struct record_mapping *mapping = search->mapping;
	bool is_below = found->addr <= mapping->addr;
	bool is_file = *found->path == '/' && !mapped_path_is_memory(found->path);

	if (is_below) {
		memmove(search->header_addrs + 1, search->header_addrs,
			sizeof(search->header_addrs) - sizeof(u64));
		search->header_addrs[0] =
			!is_file || mapped_path_is_deleted(found->path) ? found->addr : 0;
		search->inode = found->inode;
	} else {
		search->is_file_kept |= found->inode && found->inode == search->inode;
	}
	if (!is_file || (is_below && found->end_addr > mapping->addr && !search->header_addrs[0]))
		return;
	if (found->end_addr <= mapping->addr)
		file_set(&search->files[SIDE_BELOW], found);
	else if (!is_below && !search->files[SIDE_ABOVE].path)
		file_set(&search->files[SIDE_ABOVE], found);
}

static void piece_clear(void *pointer)
{
	struct code_piece *piece = pointer;

	g_free((char *)piece->mapping.path);
	fd_close(&piece->fd);
}

/* Only the first piece of a binary has its descriptor. */
static void piece_add(struct search *search, const struct record_mapping *binary, int *fd,
		      struct text_span span)
{
	struct code_piece piece = { *search->mapping, g_steal_fd(fd) };

	piece.mapping.addr = span.addr;
	piece.mapping.size = span.end_addr - span.addr;
	piece.mapping.file_offset = span.file_offset;
	piece.mapping.path = g_strdup(binary->path);
	piece.mapping.id = binary->id;
	g_array_append_val(search->origin->pieces, piece);
}

/* The part of @segment that the mapping would hold; maybe empty. */
static struct text_span overlap_of(const struct search *search, const GElf_Phdr *segment, u64 bias)
{
	u64 start = bias + segment->p_vaddr, addr = MAX(start, search->mapping->addr);
	u64 end_addr =
		MIN(start + segment->p_filesz, search->mapping->addr + search->mapping->size);

	if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) || end_addr <= addr)
		return (struct text_span){};
	return (struct text_span){ addr, end_addr, segment->p_offset + (addr - start) };
}

static void plain_exclude(struct code_origin *origin, u64 addr, u64 end_addr)
{
	if (end_addr <= origin->mapping->addr)
		origin->plain_addr = MAX(origin->plain_addr, end_addr);
	else
		origin->plain_end_addr = MIN(origin->plain_end_addr, addr);
}

static void text_seek(struct search *search, const struct record_mapping *binary, int *fd,
		      const struct elf_headers *headers, u64 bias)
{
	struct ranges runs = {};

	array_for_each(const GElf_Phdr, segment, headers->segments) {
		struct text_span span = overlap_of(search, segment, bias);

		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
			plain_exclude(search->origin, bias + segment->p_vaddr,
				      bias + segment->p_vaddr + segment->p_filesz);
		if (span.end_addr)
			search->origin->is_unfinished |=
				text_match(search->memory_fd, *fd, span, &search->patience, &runs);
	}
	for (const struct addr_range *run = runs.items; run < runs.items + runs.count; run++)
		piece_add(search, binary, fd,
			  (struct text_span){ run->addr, run->end_addr, run->value });
	ranges_deinit(&runs);
}

/* Segments may share a page of the file, so a mapping can be of more than one. */
static void neighbour_try(struct search *search, const struct proc_mapping *found)
{
	struct record_mapping binary = {
		search->mapping->time_ns,      search->mapping->pid, found->addr,
		found->end_addr - found->addr, found->file_offset,   found->path
	};
	g_auto(ElfHeaders) headers = {};
	struct stat status;
	auto_close int fd =
		found->path ? mapped_file_open(&binary,
					       &(struct file_claim){ found->device, found->inode },
					       &status) :
			      -1;
	u64 page_size = (u64)getpagesize();

	if (fd < 0 || !elf_segments_init(&headers, (struct elf_input){ fd }) ||
	    headers.segments->len > MAX_SEGMENTS)
		return;
	binary.id = identity_read(search->origin->identities, fd, &status);
	array_for_each(const GElf_Phdr, segment, headers.segments)
		if (segment->p_type == PT_LOAD && binary.id.kind && fd >= 0 &&
		    found->file_offset >= segment->p_offset / page_size * page_size &&
		    found->file_offset < segment->p_offset + segment->p_filesz)
			text_seek(search, &binary, &fd, &headers,
				  found->addr - found->file_offset + segment->p_offset -
					  segment->p_vaddr);
}

static u64 entry_addr_read(u32 pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%u/auxv", pid), *bytes = NULL;
	size_t size = 0;
	bool is_read = file_read_whole(path, &bytes, &size);

	for (struct cursor all = cursor_over(bytes, is_read ? size : 0); cursor_left(&all);) {
		u64 type = cursor_u64(&all), value = cursor_u64(&all);

		if (type == AT_ENTRY)
			return value;
	}
	return 0;
}

/* libhugetlbfs can move all segments, so that no mapping of the program is left. */
static void program_try(struct search *search)
{
	struct record_mapping binary = *search->mapping;
	g_autofree char *link = route_path(ROUTE_EXE, &binary);
	g_autofree char *target = g_file_read_link(link, NULL);
	u64 entry_addr = entry_addr_read(binary.pid);
	g_auto(ElfHeaders) headers = {};
	struct stat status;
	auto_close int fd = target && entry_addr ? file_open_regular(link, &status) : -1;

	binary.path = search->files[SIDE_PROGRAM].path = target ? mapped_path_clean(target) : NULL;
	if (fd < 0 || !elf_segments_init(&headers, (struct elf_input){ fd }) ||
	    headers.segments->len > MAX_SEGMENTS)
		return;
	binary.id = identity_read(search->origin->identities, fd, &status);
	if (binary.id.kind)
		text_seek(search, &binary, &fd, &headers, entry_addr - headers.header.e_entry);
}

static bool image_is_unchanged(struct search *search, u64 addr, int fd)
{
	struct known_image image = { addr, file_id_of_digest(fd) };
	GArray *images = search->origin->images;

	array_for_each(const struct known_image, known, images)
		if (known->addr == addr)
			return file_id_equal(&known->contents, &image.contents);
	if (images->len == MAX_KNOWN_IMAGES)
		return false;
	g_array_append_val(images, image);
	return true;
}

static char *image_path(const struct search *search, const struct memory_image *image, int fd)
{
	const char *program = search->files[SIDE_PROGRAM].path;
	g_autofree char *soname = NULL;

	if (search->is_file_kept && *search->mapping->path == '/')
		return g_strdup(search->mapping->path);
	soname = elf_soname((struct elf_input){ fd }, &image->headers);
	return g_strconcat(IMAGE_PREFIX,
			   soname					    ?:
				   program && image->headers.header.e_entry ? basename(program) :
									      "library",
			   NULL);
}

static void image_add(struct search *search, const struct memory_image *image,
		      struct text_span span)
{
	g_autofree char *path = NULL;
	struct record_mapping binary;
	struct stat owner = {};
	auto_close int fd = -1;

	while (!memory_image_is_loaded(image)) {
		search->origin->is_unfinished = !patience_pause(&search->patience);
		if (search->origin->is_unfinished)
			return;
	}
	fd = memory_image_copy(image);
	if (fd < 0 || !image_is_unchanged(search, image->memory.start, fd))
		return;
	path = image_path(search, image, fd);
	binary = (struct record_mapping){ .path = path, .id = file_id_of_fd(fd) };
	/* Whoever runs the process could have written anything there. */
	owner.st_uid = proc_read_status(search->mapping->pid, "Uid", UINT32_MAX);
	binary.id.claimant = file_claimant(&owner);
	if (binary.id.kind && owner.st_uid != UINT32_MAX)
		piece_add(search, &binary, &fd, span);
}

/* Code in a writable segment is not kept, so it gets no names. */
static bool image_try(struct search *search, u64 header_addr)
{
	g_auto(MemoryImage) image = {};

	if (!memory_image_init(&image,
			       (struct elf_input){ search->memory_fd, .start = header_addr }))
		return false;
	array_for_each(const GElf_Phdr, segment, image.headers.segments) {
		struct text_span span = overlap_of(search, segment, image.bias);

		if (span.end_addr && !(segment->p_flags & PF_W)) {
			search->origin->plain_end_addr = 0;
			image_add(search, &image, span);
			return true;
		}
	}
	return false;
}

static bool is_settled(const struct search *search)
{
	return search->origin->pieces->len || search->origin->is_unfinished;
}

static void search_run(struct search *search)
{
	struct code_origin *origin = search->origin;
	const struct proc_mapping *below = &search->files[SIDE_BELOW],
				  *above = &search->files[SIDE_ABOVE];

	proc_read_all_mappings(search->mapping->pid, mapping_visit, search);
	origin->plain_addr = below->end_addr;
	origin->plain_end_addr = above->addr ?: UINT64_MAX;
	neighbour_try(search, below);
	if (!is_settled(search) &&
	    (above->inode != below->inode || origin->plain_end_addr > search->mapping->addr))
		neighbour_try(search, above);
	if (!is_settled(search))
		program_try(search);
	if (origin->pieces->len || origin->is_binary)
		return;
	for (size_t i = 0; i < HEADER_PLACES && search->header_addrs[i]; i++)
		if (image_try(search, search->header_addrs[i]))
			return;
}

void code_origin_find(struct code_origin *origin)
{
	g_autofree char *path = g_strdup_printf("/proc/%u/mem", origin->mapping->pid);
	auto_close int memory_fd = fd_checked(open(path, O_RDONLY | O_CLOEXEC));
	struct search search = { origin, origin->mapping, memory_fd };

	origin->pieces = g_array_new(FALSE, FALSE, sizeof(struct code_piece));
	g_array_set_clear_func(origin->pieces, piece_clear);
	if (memory_fd >= 0)
		search_run(&search);
	else
		origin->plain_end_addr = UINT64_MAX;
	for (enum side side = 0; side < SIDE_COUNT; side++)
		g_free((char *)search.files[side].path);
}

void code_origin_deinit(struct code_origin *origin)
{
	g_clear_pointer(&origin->pieces, g_array_unref);
}
