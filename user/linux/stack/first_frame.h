/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds the first frame of a 64-bit stack without unwinding: by its shape and return address. */
#pragma once

#include "linux/stack/stack_words.h"
#include "linux/stack/start_code.h"

/* Each gives the index of the word above the frame, or NO_WORD. */

/* For an x86-64 glibc thread, whose thread-local variables lie above its first frame. */
size_t first_frame_of_thread(struct stack_words words, struct code_reader *reader);
/* For a fiber, a goroutine or the child of posix_spawn(). @words start at the stack pointer. */
size_t first_frame_of_other_stack(struct stack_words words, const struct sample_stack *stack,
				  struct code_reader *reader);
