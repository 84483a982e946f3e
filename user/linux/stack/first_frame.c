// SPDX-License-Identifier: GPL-2.0-only
#include "linux/stack/first_frame.h"

#define X86_AX 0
#define X86_CX 2
#define X86_BX 3
#define X86_SI 4
#define X86_DI 5
#define X86_BP 6
#define X86_SP 7
#define X86_R14 14 /* Go keeps its goroutine there */
#define X86_PC 16
#define ARM64_CALL_NUMBER 8
#define ARM64_FP 29
#define ARM64_LINK 30
#define ARM64_SP 31
/* A signed return address has its signature above these bits. */
#define ARM64_ADDRESS_MASK (((u64)1 << 48) - 1)
#define ARM64_PROLOGUE_WORDS 32

#define CALL_ALIGNMENT 16
#define TLS_ALIGNMENT 64
/* glibc keeps 1,664 bytes above the first frame free for the variables of plug-ins. */
#define SPARE_TLS_WORDS 64
#define MAX_SPAWN_WORDS (16 * KIB / sizeof(u64))
#define MAX_LIBRARY_SIZE (4 * MIB)
/* A return address and the registers that a function saves. */
#define SAVED_WORDS 7
#define NEAR_WORDS 32
#define ENDED_CONTEXT_WORDS 2

#define ARM64_CLONE 220
#define ARM64_CLONE3 435
#define CLONE3_ARGUMENTS_SIZE 88
#define CLONE_TAIL_SIZE 32
#define SPAWN_FLAGS 0x4111 /* CLONE_VM, CLONE_VFORK and SIGCHLD */

#define GO_HEAP_ADDR 0xc000000000
#define GO_HEAP_SPAN (256 * GIB)
#define GO_STACK_ALIGNMENT (2 * KIB)
#define GO_FUNCTION_ALIGNMENT 32
#define GO_SPARE_WORDS 4

/* The index of the first word above the copy's start whose address is a multiple of @alignment. */
static size_t first_aligned(struct stack_words words, u64 alignment)
{
	return (alignment - words.addr % alignment) / sizeof(u64);
}

/* Words past the end of the copy pass for zeros. */
static bool are_zeros(struct stack_words words, size_t index, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (stack_word(words, index + i))
			return false;
	return true;
}

size_t first_frame_of_thread(struct stack_words words, struct code_reader *reader)
{
	const size_t step = TLS_ALIGNMENT / sizeof(u64);
	size_t top =
		words.count - stack_word_addr(words, words.count) % TLS_ALIGNMENT / sizeof(u64);

	for (; top - 1 < words.count; top -= step) {
		u64 addr = word_at(words.bytes, top - 1);

		if (addr && are_zeros(words, top, SPARE_TLS_WORDS) &&
		    start_code_at(reader, addr, true) == START_CLONE)
			return top;
	}
	return NO_WORD;
}

/* The child of posix_spawn() has a mapping of its own as its stack, and runs only the C library. */
static size_t spawned_top(struct stack_words words, u64 pc, struct code_reader *reader)
{
	for (size_t top = first_aligned(words, MIN_PAGE_SIZE);
	     top <= MIN(words.count, MAX_SPAWN_WORDS); top += MIN_PAGE_SIZE / sizeof(u64)) {
		u64 addr = stack_word(words, top - 1);

		if (addr - pc + MAX_LIBRARY_SIZE < 2 * MAX_LIBRARY_SIZE &&
		    start_code_at(reader, addr, true) == START_CLONE)
			return top;
	}
	return NO_WORD;
}

/* Whether the chain of frame records that starts at @record leads from below @end to above it. */
static bool chain_crosses(struct stack_words words, size_t record, size_t end)
{
	while (record < end) {
		size_t next = stack_word_index(words, stack_word(words, record));

		if (next <= record || next >= words.count)
			return false;
		if (next >= end)
			return true;
		record = next;
	}
	return false;
}

/* The index of the last record of the chain that starts at @record. */
static size_t chain_last(struct stack_words words, size_t record)
{
	while (record < words.count) {
		size_t next = stack_word_index(words, stack_word(words, record));

		if (next <= record || next >= words.count)
			break;
		record = next;
	}
	return record;
}

/* A goroutine's first function returns to runtime.goexit's second byte, and saves a zero. */
static bool is_goroutine_top(struct stack_words words, size_t end)
{
	u64 addr = stack_word(words, end - GO_SPARE_WORDS - 1);

	return !(stack_word_addr(words, end) % GO_STACK_ALIGNMENT) &&
	       addr % GO_FUNCTION_ALIGNMENT == 1 && addr > MIB && !(addr >> 47) &&
	       !stack_word(words, end - GO_SPARE_WORDS - 2);
}

/*
 * Other numbers, or the remains of a smaller stack, may look the same, so a top that the frame
 * pointers lead past is refused. From Go 1.26 on the heap may be anywhere, so they must lead to it.
 */
static size_t goroutine_top(struct stack_words words, const u64 *registers)
{
	size_t last = chain_last(words, stack_word_index(words, registers[X86_BP]));
	size_t end = last + 2 + GO_SPARE_WORDS;

	if (words.addr >> 32 != GO_HEAP_ADDR >> 32)
		return last < words.count && end <= words.count && is_goroutine_top(words, end) &&
				       registers[X86_R14] - words.addr + GO_HEAP_SPAN <
					       2 * GO_HEAP_SPAN ?
			       end :
			       NO_WORD;
	for (end = first_aligned(words, GO_STACK_ALIGNMENT); end <= words.count;
	     end += GO_STACK_ALIGNMENT / sizeof(u64))
		if (is_goroutine_top(words, end) &&
		    !chain_crosses(words, stack_word_index(words, registers[X86_BP]), end))
			return end;
	return NO_WORD;
}

static inline bool is_context_top(struct stack_words words, u64 top_addr, bool is_likely,
				  struct code_reader *reader)
{
	u64 addr = stack_word(words, stack_word_index(words, top_addr) - 1);

	/* Unlike others, this return address is the start of a function. */
	return addr && !((top_addr | addr) % CALL_ALIGNMENT) &&
	       addr - words.addr > words.count * sizeof(u64) &&
	       start_code_at(reader, addr, is_likely) == START_CONTEXT;
}

/* A fiber starts with the address of its top in rbx, which stays there or is saved in a frame. */
static size_t context_top(struct stack_words words, u64 bx, struct code_reader *reader)
{
	if (is_context_top(words, bx, true, reader))
		return stack_word_index(words, bx);
#pragma GCC unroll 4
	for (size_t i = 0; i < words.count; i++) {
		size_t top = (word_at(words.bytes, i) - words.addr) / sizeof(u64);

		if (G_UNLIKELY(top <= words.count) && top > i &&
		    is_context_top(words, word_at(words.bytes, i), top - i <= SAVED_WORDS, reader))
			return top;
	}
	/* /proc does not show the rbx of a blocked thread. */
	for (size_t top = 1; !bx && top <= NEAR_WORDS; top++)
		if (is_context_top(words, stack_word_addr(words, top), false, reader))
			return top;
	return NO_WORD;
}

/* For a fiber whose function has returned, into the few instructions that call setcontext(). */
static size_t ended_context_top(struct stack_words words, const u64 *registers,
				struct code_reader *reader)
{
	size_t top = stack_word_index(words, registers[X86_BX]);
	u64 addr = top ? stack_word(words, top - 1) - CALL_ALIGNMENT : registers[X86_PC];

	if (top > ENDED_CONTEXT_WORDS || registers[X86_BX] % CALL_ALIGNMENT)
		return NO_WORD;
	return start_code_at(reader, addr - addr % CALL_ALIGNMENT, true) == START_CONTEXT ? top :
											    NO_WORD;
}

static size_t x86_64_top(struct stack_words words, const u64 *registers, struct code_reader *reader)
{
	size_t top = goroutine_top(words, registers);

	if (top == NO_WORD)
		top = ended_context_top(words, registers, reader);
	if (top == NO_WORD)
		top = context_top(words, registers[X86_BX], reader);
	return top == NO_WORD ? spawned_top(words, registers[X86_PC], reader) : top;
}

/* The chain of frame records ends at the first, and no caller needs what lies above that. */
static size_t arm64_top(struct stack_words words, const u64 *registers, struct code_reader *reader)
{
	size_t record = stack_word_index(words, registers[ARM64_FP]);
	u64 link = registers[ARM64_LINK];

	if (!registers[ARM64_FP] && start_code_at(reader, link & ARM64_ADDRESS_MASK, true)) {
		for (size_t i = 0; i < ARM64_PROLOGUE_WORDS; i++)
			if (stack_word(words, i) == link)
				return i + 1;
		return 0;
	}
	while (record < words.count) {
		u64 next = stack_word(words, record), addr = stack_word(words, record + 1);

		if (!next && start_code_at(reader, addr & ARM64_ADDRESS_MASK, true))
			return record + 2;
		if (stack_word_index(words, next) <= record)
			break;
		record = stack_word_index(words, next);
	}
	return NO_WORD;
}

/* A task that clone() has given a stack of its own has no frame until it calls its function. */
static bool is_newborn(const struct sample_stack *stack)
{
	const u64 *registers = stack->registers;

	if (stack->register_set == REGISTERS_ARM64)
		return registers[ARM64_CALL_NUMBER] == ARM64_CLONE ?
			       registers[1] == registers[ARM64_SP] :
			       registers[ARM64_CALL_NUMBER] == ARM64_CLONE3 && !registers[0] &&
				       registers[1] == CLONE3_ARGUMENTS_SIZE;
	/* A system call leaves its return address in rcx. */
	if (registers[X86_AX] || registers[X86_PC] - registers[X86_CX] > CLONE_TAIL_SIZE ||
	    registers[X86_SP] % CALL_ALIGNMENT)
		return false;
	return registers[X86_SI] == CLONE3_ARGUMENTS_SIZE ||
	       (registers[X86_DI] == SPAWN_FLAGS && registers[X86_SI] == registers[X86_SP]);
}

size_t first_frame_of_other_stack(struct stack_words words, const struct sample_stack *stack,
				  struct code_reader *reader)
{
	if (is_newborn(stack))
		return 0;
	if (stack->register_set == REGISTERS_ARM64)
		return arm64_top(words, stack->registers, reader);
	return x86_64_top(words, stack->registers, reader);
}
