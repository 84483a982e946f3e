/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds the first frame of a 64-bit stack. Each result is the index of the word above it. */
#pragma once

#include "linux/stack/root_code.h"
#include "linux/stack/stack_words.h"

/* Of an x86-64 thread of glibc's, whose thread-local variables lie above it. */
size_t first_frame_of_thread(struct stack_words words, struct root_codes *codes);
/* Of a fiber, a goroutine or the child of posix_spawn(). @words start at the stack pointer. */
size_t first_frame_aside(struct stack_words words, const struct sample_stack *stack,
			 struct root_codes *codes);
