// SPDX-License-Identifier: GPL-2.0-only
#include <elf.h>

#include "linux/stack/above_stack.h"
#include "linux/stack/first_frame.h"
#include "linux/stack/stack_top.h"

#define ADDRESS_BITS 48
#define ARM64_MASK_REGISTER 33
/* From a ucontext's uc_stack to the end of its general registers. */
#define X86_SIGNAL_WORDS 26
#define ARM_SIGNAL_WORDS 56

/* Ends the chain at the first word that is no address: a false frame pointer may lead to text. */
static void chain_trim(struct sample_stack *stack)
{
	u64 signature = stack->register_set == REGISTERS_ARM64 &&
					stack->register_count > ARM64_MASK_REGISTER ?
				stack->registers[ARM64_MASK_REGISTER] :
				0;

	for (u32 i = 0; i < stack->user_chain_length; i++) {
		if ((stack->user_chain[i] & ~signature) >> ADDRESS_BITS) {
			stack->user_chain_length = i;
			stack->cut = STACK_CUT_FAULT;
		}
	}
}

static void extent_end(struct stack_extent *extent, struct stack_words words, size_t top)
{
	if (top <= words.count)
		extent->size = (u32)(stack_word_addr(words, top) - extent->addr);
}

/* The unwinder needs a signal's general registers, and not the vector registers above them. */
static size_t signal_top(struct stack_words words, size_t signal, enum register_set set)
{
	bool is_x86 = set == REGISTERS_X86_64 || set == REGISTERS_I386;
	size_t end;

	if (signal == NO_WORD)
		return NO_WORD;
	end = stack_word_index(words, stack_word(words, signal) + stack_word(words, signal + 2));
	return MIN(signal + (is_x86 ? X86_SIGNAL_WORDS : ARM_SIGNAL_WORDS), end);
}

/* The data above a stack is the surer sign, so a first frame is sought only below that data. */
static size_t top_find(struct stack_words words, const struct sample_stack *stack,
		       struct code_reader *reader)
{
	struct above_stack above = above_stack_find(words);
	size_t top = MIN(above.descriptor, signal_top(words, above.signal, stack->register_set));
	size_t frame = NO_WORD;

	if (above.arguments != NO_WORD)
		return above.arguments;
	if (words.size != sizeof(u64) ||
	    (above.descriptor != NO_WORD && stack->register_set == REGISTERS_ARM64))
		return top;
	words.count = MIN(words.count, top);
	if (stack->register_set == REGISTERS_X86_64)
		frame = first_frame_of_thread(words, reader);
	if (frame == NO_WORD)
		frame = first_frame_of_other_stack(words, stack, reader);
	return MIN(frame, top);
}

static struct stack_words words_of(const struct stack_extent *extent,
				   const struct sample_stack *stack)
{
	bool is_wide =
		stack->register_set == REGISTERS_X86_64 || stack->register_set == REGISTERS_ARM64;

	return stack_words_of(extent, is_wide ? sizeof(u64) : sizeof(u32));
}

/* Trims a copy whose source did not know the stack's top, or did not reach it. */
static void open_copy_trim(struct stack_extent *extent, const struct sample *sample,
			   struct sample_stack *stack, struct code_reader *reader)
{
	struct stack_words words = words_of(extent, stack);
	size_t top = top_find(words, stack, reader);

	/* An x32 program has 64-bit registers and 32-bit pointers. */
	if (top == NO_WORD && words.size == sizeof(u64) && extent->addr <= UINT32_MAX) {
		struct stack_words narrow = stack_words_of(extent, sizeof(u32));

		top = above_stack_find(narrow).arguments;
		words = top == NO_WORD ? words : narrow;
	}
	if (top <= words.count) {
		extent_end(extent, words, top);
		stack->cut = STACK_WHOLE;
		return;
	}
	/* Inside execve, the old stack pointer may be anywhere in the new program's stack. */
	if (sample->mode == MODE_KERNEL)
		extent_end(extent, words, above_stack_last_strings(words));
	words = words_of(extent, stack);
	extent_end(extent, words, above_stack_cut_arguments(words));
}

/*
 * The module copies up to a thread's descriptor. If the thread runs on another stack close below
 * its own, the copy spans both, and the guard page between them ends the first extent.
 */
static void thread_copy_trim(struct stack_extent *extents, struct sample_stack *stack,
			     struct code_reader *reader)
{
	struct stack_words words = words_of(extents, stack);
	size_t top = stack->extent_count > 1 ? top_find(words, stack, reader) : NO_WORD;

	if (top <= words.count) {
		extent_end(extents, words, top);
		stack->extent_count = 1;
		stack->cut = STACK_WHOLE;
		return;
	}
	extents += stack->extent_count - 1;
	words = words_of(extents, stack);
	if (stack->register_set == REGISTERS_X86_64)
		extent_end(extents, words, first_frame_of_thread(words, reader));
	else if (stack->register_set == REGISTERS_ARM64 && stack->cut == STACK_WHOLE)
		extent_end(extents, words, above_stack_descriptor_start(words));
}

void stack_top_trim(const struct sample *sample, struct sample_stack *stack,
		    struct stack_extent *extents, bool is_live)
{
	struct code_reader reader = { sample->pid,
				      stack->register_set == REGISTERS_ARM64 ? EM_AARCH64 :
									       EM_X86_64,
				      is_live };

	chain_trim(stack);
	if (!stack->extent_count)
		return;
	if (stack->extent_count == 1 && stack->cut != STACK_WHOLE)
		open_copy_trim(extents, sample, stack, &reader);
	else if (sample->pid != sample->tid)
		thread_copy_trim(extents, stack, &reader);
	stack->extent_count -= !extents[stack->extent_count - 1].size;
}

void stack_top_trim_snapshot(const struct sample *sample, struct sample_stack *stack,
			     struct stack_extent *extent)
{
	u32 chain_length = stack->user_chain_length;

	stack->user_chain_length = 0;
	stack->is_untrimmed = false;
	stack_top_trim(sample, stack, extent, true);
	/* Even from a whole stack, the chain may lead on to another. */
	if (stack->cut != STACK_WHOLE || stack->extent_count)
		stack->user_chain_length = chain_length;
}
