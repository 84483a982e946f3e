/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "resolve/binary.h"
#include "unwind/rule.h"

/* What is asked about a program counter. */
enum site_use {
	SITE_RETURN,	  /* a return address */
	SITE_INTERRUPTED, /* the next instruction to run */
	SITE_RETRACED,	  /* the same, where the stated rule has proved wrong */
	SITE_USE_COUNT,
};

/* All that one binary has to say about leaving its frames. It caches no rules. */
struct unwind_info;

/* NULL for a machine that blip cannot unwind. */
struct unwind_info *unwind_info_new(struct binary *binary);
void unwind_info_free(struct unwind_info *book);

/* The rule lives no longer than @book. */
void unwind_info_find(struct unwind_info *book, u64 elf_pc, enum site_use use,
		      struct frame_rule *rule);
enum call_kind unwind_info_call_before(struct unwind_info *book, u64 elf_addr);
