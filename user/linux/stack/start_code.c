// SPDX-License-Identifier: GPL-2.0-only
#include <link.h>
#include <sys/uio.h>

#include "base/table.h"
#include "capture/types/record.h"
#include "linux/stack/stack_words.h"
#include "linux/stack/start_code.h"

#define READS_PER_SAMPLE 4
#define MAX_ADDRESS ((u64)1 << 48)
#define PREFIX_SIZE 4
#define CACHE_SLOTS 512

struct cached_code {
	u64 addr;
	u32 pid;
	bool is_read;
	u8 code; /* enum start_code */
};

/* One cache for all rings of a worker: a process may have moved to another CPU, and then exited. */
static __thread struct cached_code cache[CACHE_SLOTS];

static const struct signature {
	u32 elf_machine;
	enum start_code code;
	u64 bytes; /* the mask leaves the first PREFIX_SIZE whole */
	u64 mask;
} signatures[] = {
	/* mov %rax, %rdi; mov $SYS_exit, %eax */
	{ EM_X86_64, START_CLONE, 0x0000003cb8c78948, UINT64_MAX },
	/* mov %rbx, %rsp; mov (%rsp), %rdi */
	{ EM_X86_64, START_CONTEXT, 0x00243c8b48dc8948, UINT64_MAX >> 8 },
	/* mov x8, SYS_exit; svc 0 */
	{ EM_AARCH64, START_CLONE, 0xd4000001d2800ba8, UINT64_MAX },
	/* mov x0, x19; cbz or cbnz x0 */
	{ EM_AARCH64, START_CONTEXT, 0xb4000000aa1303e0, 0xfe00001fffffffff },
};

static bool signature_fits(const struct signature *signature, const u8 *code)
{
	return (word_at(code, 0) & signature->mask) == signature->bytes;
}

/* What a function starts with for the sake of indirect branches: endbr64, bti c or nop. */
static bool is_landing_pad(const u8 *code)
{
	u32 instruction = (u32)word_at(code, 0);

	return instruction == 0xfa1e0ff3 || instruction == 0xd503245f || instruction == 0xd503201f;
}

static void offsets_note(u8 *by_offset, const struct signature *signature, const u8 *text,
			 size_t size)
{
	const u8 *at = text + PREFIX_SIZE, *end = text + size - sizeof(u64);

	for (; at < end && (at = memmem(at, (size_t)(end - at), &signature->bytes, PREFIX_SIZE));
	     at++) {
		const u8 *start = is_landing_pad(at - PREFIX_SIZE) ? at - PREFIX_SIZE : at;

		if (signature_fits(signature, at))
			by_offset[(uintptr_t)start % MIN_PAGE_SIZE] = (u8)signature->code;
	}
}

static int library_search(struct dl_phdr_info *library, size_t size, void *by_offset)
{
	if (!strstr(library->dlpi_name, "/libc.so"))
		return 0;
	for (const ElfW(Phdr) *segment = library->dlpi_phdr;
	     segment < library->dlpi_phdr + library->dlpi_phnum; segment++) {
		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
			continue;
		for (size_t i = 0; i < G_N_ELEMENTS(signatures); i++)
			if (signatures[i].elf_machine == ELF_MACHINE)
				offsets_note(
					by_offset, &signatures[i],
					GSIZE_TO_POINTER(library->dlpi_addr + segment->p_vaddr),
					segment->p_filesz);
	}
	return 1;
}

/* The start code at @page_offset of any page of the C library that blip itself runs on. */
static enum start_code own_code_at(u64 page_offset)
{
	static u8 by_offset[MIN_PAGE_SIZE];
	static gsize is_searched;

	if (g_once_init_enter(&is_searched)) {
		dl_iterate_phdr(library_search, by_offset);
		g_once_init_leave(&is_searched, true);
	}
	return by_offset[page_offset];
}

static struct cached_code process_read(const struct code_reader *reader, u64 addr)
{
	struct cached_code cached = { addr, reader->pid };
	u8 code[PREFIX_SIZE + sizeof(u64)];
	struct iovec local = { code, sizeof(code) };
	struct iovec remote = { GSIZE_TO_POINTER(addr), sizeof(code) };

	cached.is_read =
		process_vm_readv((pid_t)reader->pid, &local, 1, &remote, 1, 0) == sizeof(code);
	for (size_t i = 0; cached.is_read && i < G_N_ELEMENTS(signatures); i++)
		if (signatures[i].elf_machine == reader->elf_machine &&
		    signature_fits(&signatures[i], code + (is_landing_pad(code) ? PREFIX_SIZE : 0)))
			cached.code = (u8)signatures[i].code;
	return cached;
}

enum start_code start_code_at(struct code_reader *reader, u64 addr, bool is_likely)
{
	struct cached_code *cached = &cache[(hash_u64(addr + reader->pid) >> 32) % CACHE_SLOTS];
	bool is_cached = reader->is_live && cached->addr == addr && cached->pid == reader->pid;

	if (addr < MIN_ADDRESS || addr >= MAX_ADDRESS)
		return START_NONE;
	if (!is_cached && reader->is_live && reader->pid && reader->read_count < READS_PER_SAMPLE) {
		reader->read_count++;
		*cached = process_read(reader, addr);
		is_cached = true;
	}
	if (is_cached && cached->is_read)
		return cached->code;
	return is_likely && reader->elf_machine == ELF_MACHINE ? own_code_at(addr % MIN_PAGE_SIZE) :
								 START_NONE;
}
