// SPDX-License-Identifier: GPL-2.0-only
/* Tells whether an address is one that only a stack's first frame returns to, by glibc's code. */
#include <link.h>
#include <sys/uio.h>

#include "base/table.h"
#include "base/word.h"
#include "linux/stack/root_code.h"

#define READS_PER_SAMPLE 4
#define MIN_PAGE_SIZE (4 * KIB)
#define MIN_ADDRESS (64 * KIB)
#define MAX_ADDRESS ((u64)1 << 48)
#define PREFIX_SIZE 4
#define ANSWER_SLOTS 512

struct root_answer {
	u64 addr;
	u32 pid;
	bool is_read;
	u8 code; /* enum root_code */
};

/* For all rings of a worker: a process may have moved to another CPU, and gone since. */
static __thread struct root_answer answers[ANSWER_SLOTS];

#ifdef __aarch64__
#define OWN_MACHINE EM_AARCH64
#else
#define OWN_MACHINE EM_X86_64
#endif

static const struct signature {
	u32 elf_machine;
	enum root_code code;
	u64 bytes; /* the mask leaves the first PREFIX_SIZE whole */
	u64 mask;
} signatures[] = {
	/* mov %rax, %rdi; mov $SYS_exit, %eax */
	{ EM_X86_64, ROOT_CLONE, 0x0000003cb8c78948, UINT64_MAX },
	/* mov %rbx, %rsp; mov (%rsp), %rdi */
	{ EM_X86_64, ROOT_CONTEXT, 0x00243c8b48dc8948, UINT64_MAX >> 8 },
	/* mov x8, SYS_exit; svc 0 */
	{ EM_AARCH64, ROOT_CLONE, 0xd4000001d2800ba8, UINT64_MAX },
	/* mov x0, x19; cbz or cbnz x0 */
	{ EM_AARCH64, ROOT_CONTEXT, 0xb4000000aa1303e0, 0xfe00001fffffffff },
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
			if (signatures[i].elf_machine == OWN_MACHINE)
				offsets_note(
					by_offset, &signatures[i],
					GSIZE_TO_POINTER(library->dlpi_addr + segment->p_vaddr),
					segment->p_filesz);
	}
	return 1;
}

static enum root_code own_code_at(u64 page_offset)
{
	static u8 by_offset[MIN_PAGE_SIZE];
	static gsize is_searched;

	if (g_once_init_enter(&is_searched)) {
		dl_iterate_phdr(library_search, by_offset);
		g_once_init_leave(&is_searched, true);
	}
	return by_offset[page_offset];
}

static struct root_answer process_ask(const struct root_codes *codes, u64 addr)
{
	struct root_answer answer = { addr, codes->pid };
	u8 code[PREFIX_SIZE + sizeof(u64)];
	struct iovec local = { code, sizeof(code) };
	struct iovec remote = { GSIZE_TO_POINTER(addr), sizeof(code) };

	answer.is_read =
		process_vm_readv((pid_t)codes->pid, &local, 1, &remote, 1, 0) == sizeof(code);
	for (size_t i = 0; answer.is_read && i < G_N_ELEMENTS(signatures); i++)
		if (signatures[i].elf_machine == codes->elf_machine &&
		    signature_fits(&signatures[i], code + (is_landing_pad(code) ? PREFIX_SIZE : 0)))
			answer.code = (u8)signatures[i].code;
	return answer;
}

void root_codes_begin(struct root_codes *codes, u32 pid, u32 elf_machine)
{
	codes->pid = pid;
	codes->elf_machine = elf_machine;
	codes->reads_left = codes->may_read && pid ? READS_PER_SAMPLE : 0;
}

enum root_code root_code_at(struct root_codes *codes, u64 addr, bool is_likely)
{
	struct root_answer *answer = &answers[(hash_u64(addr + codes->pid) >> 32) % ANSWER_SLOTS];
	bool is_asked = codes->may_read && answer->addr == addr && answer->pid == codes->pid;

	if (addr < MIN_ADDRESS || addr >= MAX_ADDRESS)
		return ROOT_NONE;
	if (!is_asked && codes->reads_left) {
		codes->reads_left--;
		*answer = process_ask(codes, addr);
		is_asked = true;
	}
	if (is_asked && answer->is_read)
		return answer->code;
	return is_likely && codes->elf_machine == OWN_MACHINE ? own_code_at(addr % MIN_PAGE_SIZE) :
								ROOT_NONE;
}
