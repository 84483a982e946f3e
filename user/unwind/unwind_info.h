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
struct rulebook;

/* NULL for a machine that blip cannot unwind. */
struct rulebook *rulebook_new(struct binary *binary);
void rulebook_free(struct rulebook *book);

/* The rule lives no longer than @book. */
void rulebook_find(struct rulebook *book, u64 elf_pc, enum site_use use, struct frame_rule *rule);
enum call_kind rulebook_call_before(struct rulebook *book, u64 elf_addr);
