// SPDX-License-Identifier: GPL-2.0-only
#include "runtime/go/goroutine_slot.h"

/* The runtime's code comes first. */
#define MAX_SEARCHED_SIZE (2 * MIB)
#define STEP_SIZE (64 * KIB)
#define SEQUENCE_SIZE 16

/* After a call of assembly, compiled code clears xmm15 and loads the goroutine into r14. */
#define X86_CLEAR "\x45\x0f\x57\xff"
#define X86_LOAD_FIXED "\x64\x4c\x8b\x34\x25"
#define X86_SET_OFFSET "\x49\xc7\xc6"
#define X86_LOAD_OFFSET "\x4c\x8b\x35"
#define X86_LOAD_BY_OFFSET "\x64\x4d\x8b\x36"

/* load_g() reads the thread pointer into x0, the offset into x27, and the goroutine into x28. */
#define ARM64_READ_THREAD_POINTER "\x40\xd0\x3b\xd5"
#define ARM64_LOAD_BY_OFFSET 0xf87b681c
#define ARM64_NOP 0xd503201f
#define ARM64_MOVE_MASK 0xffc0001f
#define ARM64_MOVZ 0xd280001b
#define ARM64_MOVK 0xf280001b
#define ARM64_ADRP_MASK 0x9f00001f
#define ARM64_ADRP 0x9000001b
#define ARM64_LDR_MASK 0xffc003ff
#define ARM64_LDR 0xf940037b
#define ARM64_PAGE_SIZE (4 * KIB)

#define MARK_SIZE 4

static bool bytes_take(struct cursor *code, const char *bytes)
{
	size_t size = strlen(bytes);

	return cursor_left(code) >= size && !memcmp(code->at, bytes, size) &&
	       cursor_take(code, size);
}

/* Here and below, @code follows the mark, and is at @addr. */
static bool x86_parse(struct cursor code, u64 addr, struct goroutine_slot *slot)
{
	*slot = (struct goroutine_slot){};
	if (bytes_take(&code, X86_LOAD_FIXED)) {
		slot->offset = (s32)cursor_u32(&code);
		return !code.failed;
	}
	if (bytes_take(&code, X86_SET_OFFSET))
		slot->offset = (s32)cursor_u32(&code);
	else if (bytes_take(&code, X86_LOAD_OFFSET))
		slot->offset_addr =
			addr + strlen(X86_LOAD_OFFSET) + sizeof(u32) + (u64)(s32)cursor_u32(&code);
	else
		return false;
	return bytes_take(&code, X86_LOAD_BY_OFFSET);
}

static u64 bits_of(u32 instruction, int first, int count)
{
	return instruction >> first & ((1U << count) - 1);
}

static bool arm64_parse(struct cursor code, u64 addr, struct goroutine_slot *slot)
{
	*slot = (struct goroutine_slot){};
	for (; cursor_left(&code); addr += sizeof(u32)) {
		u32 word = cursor_u32(&code), move = word & ARM64_MOVE_MASK;

		if (word == ARM64_LOAD_BY_OFFSET)
			return slot->offset || slot->offset_addr;
		if (move == ARM64_MOVZ || move == ARM64_MOVK) {
			slot->offset |= (s64)(bits_of(word, 5, 16) << 16 * bits_of(word, 21, 1));
		} else if ((word & ARM64_ADRP_MASK) == ARM64_ADRP) {
			s32 pages = (s32)((bits_of(word, 5, 19) << 2 | bits_of(word, 29, 2)) << 11);

			slot->offset_addr =
				(addr / ARM64_PAGE_SIZE + (u64)(pages >> 11)) * ARM64_PAGE_SIZE;
		} else if ((word & ARM64_LDR_MASK) == ARM64_LDR) {
			slot->offset_addr += bits_of(word, 10, 12) * sizeof(u64);
		} else if (word != ARM64_NOP) {
			break;
		}
	}
	return false;
}

bool goroutine_slot_find(struct goroutine_slot *slot, struct elf_input file, u16 machine,
			 const struct go_module *module)
{
	const char *mark = machine == EM_X86_64 ? X86_CLEAR : ARM64_READ_THREAD_POINTER;

	for (u64 done = 0; done < MIN(module->text.size, MAX_SEARCHED_SIZE); done += STEP_SIZE) {
		u64 size = MIN(module->text.size - done, STEP_SIZE + MARK_SIZE + SEQUENCE_SIZE);
		g_autofree u8 *bytes =
			elf_contents_read(file, module->text.offset + done, size, size);

		for (const u8 *at = bytes;
		     at && (at = memmem(at, size - (u64)(at - bytes), mark, MARK_SIZE));) {
			u64 offset = (u64)((at += MARK_SIZE) - bytes);
			struct cursor code = cursor_over(at, MIN(size - offset, SEQUENCE_SIZE));

			if ((machine == EM_X86_64 ? x86_parse : arm64_parse)(
				    code, module->text_addr + done + offset, slot))
				return true;
		}
	}
	return false;
}
