/* SPDX-License-Identifier: GPL-2.0-only */
/* Recognises what the kernel and the C library put above a stack. Each result is a word's index. */
#pragma once

#include "linux/stack/stack_words.h"

struct stack_marks {
	size_t arguments;  /* a process's argc */
	size_t descriptor; /* a thread's; or the top below it, if it tells */
	size_t signal;	   /* the uc_stack of the outermost signal on a sigaltstack */
};

/* Stops at the first arguments or descriptor. */
struct stack_marks stack_marks_find(struct stack_words words);
/* The argc of a copy that ends among the pointers to arguments and variables. */
size_t stack_marks_cut_arguments(struct stack_words words);
/* The start of the text and zeros that the copy ends with, which can hold no return address. */
size_t stack_marks_last_strings(struct stack_words words);
/* In a copy that ends at the ID of an arm64 glibc thread, or else NO_WORD. */
size_t stack_marks_descriptor_start(struct stack_words words);
