// SPDX-License-Identifier: GPL-2.0-only
#include <elf.h>

#include "linux/stack/above_stack.h"

#define MAX_AUXV_TYPE 63
#define MAX_AUXV_WORDS 128
#define AUXV_LEAD_WORDS 10
/* The kernel allows 6 MiB of arguments and variables. */
#define STRINGS_REACH (8 * MIB)

#define GLIBC_DESCRIPTOR_WORDS 128
#define JUMP_AFTER_LIST_WORDS 4
#define JUMP_LINK_WORD_64 9
#define JUMP_LINK_WORD_32 7
/* An upper bound. What it keeps beyond the frame is zeros: glibc's spare thread-local storage. */
#define MAX_FIRST_FRAME_SIZE 512
#define MUSL_DESCRIPTOR_WORDS 20
/* The robust mutex list's position in arm64 glibc's descriptor, which starts at the stack's top. */
#define ROBUST_LIST_WORD 28
#define ROBUST_FUTEX_OFFSET ((u64)-32)
#define MIN_FUTEX_DISTANCE 20 /* on i386 */
/* In that descriptor, a nearly empty header and the links to other threads precede the ID. */
#define HEADER_WORDS 24
/* In the header's flags: that there are other threads, and that a symbol is looked up. */
#define HEADER_FLAGS ((u64)1 | (u64)3 << 32)
#define THREAD_LINK_WORDS 2

#define MIN_SIGNAL_STACK_SIZE (2 * KIB)
#define MAX_SIGNAL_STACK_SIZE (16 * MIB)
#define MAX_SIGNAL_FRAME_SIZE (32 * KIB)
#define SIGNAL_STACK_FLAGS 0x80000001U /* SS_AUTODISARM and SS_ONSTACK */

/* Whether @index is at the AT_PAGESZ of the auxiliary vector that the kernel wrote. */
static bool is_in_auxv(struct stack_words words, size_t index)
{
	u64 page_size = stack_word(words, index + 1);

	if (page_size < 4 * KIB || page_size > 64 * KIB ||
	    stack_word(words, index + 2) != AT_CLKTCK)
		return false;
	for (size_t at = index; at < index + MAX_AUXV_WORDS; at += 2) {
		if (at + 1 >= words.count)
			return true;
		if (stack_word(words, at) == AT_RANDOM)
			return stack_word(words, at + 1) - stack_word_addr(words, at) < 4 * KIB;
	}
	return false;
}

static bool points_at_strings(struct stack_words words, size_t index)
{
	return stack_word(words, index) - stack_word_addr(words, index) - 1 < STRINGS_REACH;
}

/*
 * Finds argc below the auxiliary vector at @end. setenv(), and code that sets a process's title,
 * put other pointers and NULLs among the kernel's.
 */
static size_t argc_below(struct stack_words words, size_t end)
{
	size_t at = end;
	u64 count;

	while (at && stack_word(words, at - 1) - 1 >= MIN_ADDRESS)
		at--;
	count = stack_word(words, at - 1);
	if (count && at + count < end && !stack_word(words, at + count))
		return at - 1;
	/* Start-up code has popped argc, and may have put its own frame there. */
	for (at = end; at && (!stack_word(words, at - 1) || points_at_strings(words, at - 1));)
		at--;
	return at;
}

static size_t arguments_at(struct stack_words words, size_t index)
{
	if (!is_in_auxv(words, index))
		return NO_WORD;
	while (stack_word(words, index - 2) - 1 < MAX_AUXV_TYPE)
		index -= 2;
	return argc_below(words, index);
}

/* musl's descriptor states the thread's mapping and its stack, each by an address and a size. */
static size_t musl_top(struct stack_words words, size_t descriptor)
{
	u64 addr = stack_word_addr(words, descriptor);

	for (size_t at = descriptor + 1; at < descriptor + MUSL_DESCRIPTOR_WORDS; at++) {
		u64 base = stack_word(words, at), top = stack_word(words, at + 2);
		u64 bottom = top - stack_word(words, at + 3);

		if (top > words.addr && top <= addr && bottom <= words.addr && base &&
		    base <= bottom && !((base | bottom) % (4 * KIB)) &&
		    addr - base < stack_word(words, at + 1))
			return stack_word_index(words, top);
	}
	return NO_WORD;
}

/*
 * Finds a top below the thread-local variables. x86 glibc's descriptor starts a chain of jump
 * buffers for cancellation, and the outermost of them is in the thread's first frame.
 */
static size_t below_variables(struct stack_words words, size_t descriptor)
{
	size_t link = words.size == sizeof(u64) ? JUMP_LINK_WORD_64 : JUMP_LINK_WORD_32;
	size_t list = descriptor + 3, jump, outer;

	/* The descriptor's list of robust mutexes comes just before the pointer to that chain. */
	while (stack_word(words, list) != stack_word_addr(words, list) ||
	       (s32)stack_word(words, list + 1) >= 0)
		if (++list > descriptor + GLIBC_DESCRIPTOR_WORDS)
			return descriptor;
	jump = stack_word_index(words, stack_word(words, list + JUMP_AFTER_LIST_WORDS));
	while (jump < descriptor && stack_word(words, jump + link)) {
		outer = stack_word_index(words, stack_word(words, jump + link));
		jump = outer > jump ? outer : descriptor;
	}
	return MIN(MIN(jump, descriptor) + MAX_FIRST_FRAME_SIZE / words.size, descriptor);
}

/* A descriptor's list of robust mutexes, empty or not, is followed by the offset of a lock. */
static bool has_robust_list(struct stack_words words, size_t descriptor)
{
	for (size_t at = descriptor + 3; at <= descriptor + GLIBC_DESCRIPTOR_WORDS; at++) {
		u32 distance = -(u32)stack_word(words, at + 1);

		if (at + 1 >= words.count ||
		    (stack_word(words, at) >= MIN_ADDRESS && distance >= MIN_FUTEX_DISTANCE &&
		     distance <= -ROBUST_FUTEX_OFFSET))
			return true;
	}
	return false;
}

/* The word at @index holds its own address, as the head of any empty list does too. */
static size_t descriptor_at(struct stack_words words, size_t index)
{
	u64 addr = stack_word_addr(words, index), next = stack_word(words, index + 1);

	/* x86 glibc's descriptor starts with its own address, a table's, its own, and flags. */
	if (!(addr % 64) && next >= MIN_ADDRESS && stack_word(words, index + 2) == addr &&
	    !(stack_word(words, index + 3) & ~HEADER_FLAGS) &&
	    next - words.addr > words.count * words.size && has_robust_list(words, index))
		return below_variables(words, index);
	if (next == ROBUST_FUTEX_OFFSET && stack_word(words, index - 1) == addr)
		return index - MIN(index, ROBUST_LIST_WORD);
	return musl_top(words, index);
}

/* A signal's ucontext has no link, and then names the stack that it lies at the top of. */
static bool is_signal_context(struct stack_words words, size_t index)
{
	u64 size = stack_word(words, index + 2), top = stack_word(words, index) + size;

	return !stack_word(words, index - 1) &&
	       !((u32)stack_word(words, index + 1) & ~SIGNAL_STACK_FLAGS) &&
	       size >= MIN_SIGNAL_STACK_SIZE && size <= MAX_SIGNAL_STACK_SIZE &&
	       top - stack_word_addr(words, index + 2) <= MAX_SIGNAL_FRAME_SIZE;
}

/*
 * Finds the next word that is AT_PAGESZ, or an address at or not far below its own. Frames seldom
 * hold such words, so this loop is nearly all of a search.
 */
static inline size_t candidate_next(const u8 *bytes, u64 addr, size_t size, size_t word_size)
{
	size_t offset = 0;

#pragma GCC unroll 4
	for (; offset < size; offset += word_size) {
		u64 word = 0;

		memcpy(&word, bytes + offset, word_size);
		if (G_UNLIKELY(addr + offset - word <= MAX_SIGNAL_STACK_SIZE || word == AT_PAGESZ))
			break;
	}
	return offset / word_size;
}

static size_t candidate_from(struct stack_words words, size_t index)
{
	const u8 *bytes = words.bytes + index * words.size;
	size_t size = (words.count - index) * words.size;
	u64 addr = stack_word_addr(words, index);

	return index + (words.size == sizeof(u64) ? candidate_next(bytes, addr, size, sizeof(u64)) :
						    candidate_next(bytes, addr, size, sizeof(u32)));
}

struct above_stack above_stack_find(struct stack_words words)
{
	struct above_stack above = { NO_WORD, NO_WORD, NO_WORD };

	for (size_t i = 0; (i = candidate_from(words, i)) < words.count; i++) {
		u64 word = stack_word(words, i), addr = stack_word_addr(words, i);

		if (word == AT_PAGESZ)
			above.arguments = arguments_at(words, i);
		else if (word == addr)
			above.descriptor = descriptor_at(words, i);
		else if (word >= MIN_ADDRESS && word <= words.addr && is_signal_context(words, i))
			above.signal = i;
		if (above.arguments != NO_WORD || above.descriptor != NO_WORD)
			break;
	}
	return above;
}

size_t above_stack_descriptor_start(struct stack_words words)
{
	size_t start = words.count - THREAD_LINK_WORDS - HEADER_WORDS;

	if (start > words.count || stack_word_addr(words, start) % 16 ||
	    stack_word(words, start) & ~HEADER_FLAGS)
		return NO_WORD;
	for (size_t at = start + 1; at < words.count; at++)
		if (at < start + HEADER_WORDS ? stack_word(words, at) != 0 :
						stack_word(words, at) < MIN_ADDRESS)
			return NO_WORD;
	return start;
}

static size_t pointers_start(struct stack_words words)
{
	u64 above = UINT64_MAX, end_addr = stack_word_addr(words, words.count), count;
	size_t at = words.count;

	/* Each string follows the one before. */
	for (; at; at--) {
		u64 word = stack_word(words, at - 1);

		if (!word && (above != UINT64_MAX || at == words.count))
			continue;
		if (word <= end_addr || word >= above || !points_at_strings(words, at - 1))
			break;
		above = word;
	}
	count = stack_word(words, at - 1);
	if (!count || count > STRINGS_REACH / words.size || !stack_word(words, at) ||
	    stack_word(words, at + count))
		return NO_WORD;
	return at - 1;
}

size_t above_stack_cut_arguments(struct stack_words words)
{
	size_t start = pointers_start(words);

	/* The copy may reach into the auxiliary vector, but not to the entries that identify it. */
	for (size_t end = words.count - 1;
	     start == NO_WORD && end < words.count && words.count - end <= AUXV_LEAD_WORDS; end--)
		if (!stack_word(words, end - 1) && stack_word(words, end) - 1 < MAX_AUXV_TYPE)
			start = pointers_start(
				(struct stack_words){ words.addr, words.bytes, end, words.size });
	return start;
}

/* Text has two NULs in a row only for an empty string, and no byte above 0xf4. */
static bool may_be_text(u64 word, size_t size)
{
	if (size == sizeof(u64))
		return !word || word >> 48;
	return !word || (word >> 16 && word >> 24 <= 0xf4 && word >> 24 != 8);
}

size_t above_stack_last_strings(struct stack_words words)
{
	size_t at = words.count;

	/* Eight NULs follow a stack's last string, whose end may therefore look like an address. */
	if (!(stack_word_addr(words, at) % (4 * KIB)) && !stack_word(words, at - 1))
		at -= MIN(at, sizeof(u64) / words.size + 1);
	while (at && may_be_text(stack_word(words, at - 1), words.size))
		at--;
	return at;
}
