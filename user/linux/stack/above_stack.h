/* SPDX-License-Identifier: GPL-2.0-only */
/* Recognises, from a copy alone, the data that the kernel and the C library put above a stack. */
#pragma once

#include "linux/stack/stack_words.h"

/*
 * Like every result here, these are indexes of words, or NO_WORD. Each of the three structures is
 * known by holding its own address or one close by, so that a copy of it in a frame is not taken
 * for it.
 */
struct above_stack {
	size_t arguments;  /* a process's argc */
	size_t descriptor; /* the C library's thread descriptor, or the stack top that it states */
	size_t signal;	   /* the uc_stack of the outermost signal on a sigaltstack */
};

/* Searches upwards, and stops at the first arguments or thread descriptor. */
struct above_stack above_stack_find(struct stack_words words);
/* The argc of a copy that ends among the pointers to arguments and variables. */
size_t above_stack_cut_arguments(struct stack_words words);
/* The start of the text and zeros that the copy ends with, which can hold no return address. */
size_t above_stack_last_strings(struct stack_words words);
/* The descriptor of an arm64 glibc thread, in a copy that ends at its ID. */
size_t above_stack_descriptor_start(struct stack_words words);
