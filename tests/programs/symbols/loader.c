// SPDX-License-Identifier: GPL-2.0-only
/*
 * loader HOW FILE OFFSET MS: loads payload.c, which is at OFFSET in FILE, in an unusual way. It
 * then makes the file "ready", and runs the library for MS of CPU time.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "../work.h"

#define HUGE_SIZE (2UL << 20)
#define CODE (PROT_READ | PROT_EXEC)
#define DATA (PROT_READ | PROT_WRITE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

static const char *path;
static off_t offset;
static void (*run)(long turns);
static char *text, *saved;
static size_t text_size;

static char *map(void *addr, size_t size, int rights, int flags, int fd, off_t at)
{
	char *result = mmap(addr, size, rights, flags | (addr ? MAP_FIXED : 0), fd, at);

	if (result == MAP_FAILED)
		err(1, "mmap");
	return result;
}

static void read_at(int fd, void *to, size_t size, off_t at)
{
	if (pread(fd, to, size, offset + at) != (ssize_t)size)
		err(1, "%s", path);
}

static void make_code(char *start, size_t size)
{
	__builtin___clear_cache(start, start + size);
	mprotect(start, size, CODE);
}

static void segments_load(int is_copied)
{
	char *base = map(NULL, 8 * HUGE_SIZE, PROT_NONE, ANONYMOUS, -1, 0);
	int fd = open(path, O_RDONLY);
	Elf64_Ehdr header;
	Elf64_Phdr each;

	read_at(fd, &header, sizeof(header), 0);
	for (int i = 0; i < header.e_phnum; i++) {
		size_t lead;
		char *at;

		read_at(fd, &each, sizeof(each), header.e_phoff + i * sizeof(each));
		if (each.p_type != PT_LOAD)
			continue;
		lead = each.p_vaddr % getpagesize();
		at = base + each.p_vaddr - lead;
		if (is_copied)
			read_at(fd, map(at, lead + each.p_filesz, DATA, ANONYMOUS, -1, 0) + lead,
				each.p_filesz, each.p_offset);
		else
			map(at, lead + each.p_filesz, PROT_READ, MAP_PRIVATE, fd,
			    offset + each.p_offset - lead);
		if (each.p_flags & PF_X)
			make_code(at, lead + each.p_filesz);
	}
	close(fd);
	run = (void *)(base + header.e_entry);
}

static void mapped(void)
{
	segments_load(0);
}

static void unpacked(void)
{
	segments_load(1);
}

static void opened(void)
{
	void *library = dlopen(path, RTLD_NOW);

	if (!library)
		errx(1, "%s", dlerror());
	run = dlsym(library, "payload_run");
}

static void deleted(void)
{
	opened();
	unlink(path);
}

static int memfd_open(void)
{
	static char link[32];
	int fd = memfd_create("payload", 0);

	sendfile(fd, open(path, O_RDONLY), NULL, 1 << 30);
	sprintf(link, "/proc/self/fd/%d", fd);
	path = link;
	opened();
	return fd;
}

static void memfd_kept(void)
{
	memfd_open();
}

static void memfd_closed(void)
{
	close(memfd_open());
}

static int text_find(struct dl_phdr_info *info, size_t size, void *unit)
{
	for (const Elf64_Phdr *each = info->dlpi_phdr; each < info->dlpi_phdr + info->dlpi_phnum;
	     each++) {
		uintptr_t start = info->dlpi_addr + each->p_vaddr, mask = *(size_t *)unit - 1;

		if (each->p_type != PT_LOAD || (uintptr_t)run - start >= each->p_memsz)
			continue;
		text = (char *)(start & ~mask);
		text_size = ((start + each->p_memsz + mask) & ~mask) - (uintptr_t)text;
		saved = memcpy(calloc(1, text_size), text, start + each->p_memsz - (uintptr_t)text);
	}
	return 0;
}

static void text_save(size_t unit)
{
	opened();
	dl_iterate_phdr(text_find, &unit);
}

static void text_move(size_t unit, int flags)
{
	text_save(unit);
	map(text, text_size, DATA, ANONYMOUS | flags, -1, 0);
	madvise(text, text_size, MADV_HUGEPAGE);
	make_code(memcpy(text, saved, text_size), text_size);
}

static void anonymous(void)
{
	text_move(getpagesize(), 0);
}

static void transparent(void)
{
	text_move(HUGE_SIZE, 0);
}

static void hugetlb(void)
{
	text_move(HUGE_SIZE, MAP_HUGETLB);
}

/* The only announcement comes long before the bytes. */
static void slowly(void)
{
	text_save(getpagesize());
	map(text, text_size, CODE | PROT_WRITE, ANONYMOUS, -1, 0);
	WORK(60);
	__builtin___clear_cache(memcpy(text, saved, text_size), text + text_size);
}

static void remapped(void)
{
	char *copy;

	text_save(getpagesize());
	copy = map(NULL, text_size, DATA, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	make_code(memcpy(copy, saved, text_size), text_size);
	mremap(copy, text_size, text_size, MREMAP_MAYMOVE | MREMAP_FIXED, text);
}

static void text_move_to_file(size_t unit, int fd)
{
	text_save(unit);
	if (ftruncate(fd, text_size))
		err(1, "ftruncate");
	munmap(memcpy(map(NULL, text_size, DATA, MAP_SHARED, fd, 0), saved, text_size), text_size);
	map(text, text_size, CODE, MAP_SHARED, fd, 0);
}

static void to_memfd(void)
{
	text_move_to_file(getpagesize(), memfd_create("text", 0));
}

static void hugetlbfs(void)
{
	int fd = open("huge/text", O_RDWR | O_CREAT, 0600);

	unlink("huge/text");
	text_move_to_file(HUGE_SIZE, fd);
}

/* As a JIT that has the place of a library: the same code, one cache line further on. */
static void reused(void)
{
	text_save(getpagesize());
	map(text, text_size, DATA, ANONYMOUS, -1, 0);
	memcpy(text + 64, saved, text_size - 64);
	make_code(text, text_size);
	run = (void *)((char *)run + 64);
}

int main(int argc, char **argv)
{
	static const struct choice ways[] = {
		{ NAMED(mapped) },	 { NAMED(unpacked) },
		{ NAMED(deleted) },	 { NAMED(memfd_kept) },
		{ NAMED(memfd_closed) }, { NAMED(anonymous) },
		{ NAMED(transparent) },	 { NAMED(hugetlb) },
		{ NAMED(slowly) },	 { NAMED(remapped) },
		{ NAMED(to_memfd) },	 { NAMED(hugetlbfs) },
		{ NAMED(reused) },	 {},
	};

	path = argv[2];
	offset = atol(argv[3]);
	choose(ways, argv[1])->run();
	close(creat("ready", 0600));
	FOR_CPU_MS(atol(argv[4]), 1)
		run(1000000);
	return 0;
}
