/* SPDX-License-Identifier: GPL-2.0-only */
/* Holds copies of the pages of one process's generated code, which may change or go at any time. */
#pragma once

#include "capture/types/file_id.h"
#include "runtime/process_memory.h"
#include "runtime/generated_rule.h"

/* The code around a page, as the instruction analysis takes it. It never changes. */
struct code_window {
	u64 addr;
	GBytes *bytes;
	struct file_id id; /* of the bytes, wherever they are */
};

struct code_page {
	u64 addr;
	u64 read_ns;
	u64 hit_ns;    /* of its last sample, or 0 */
	u64 hits;      /* how many it has had */
	u64 kept_size; /* of the functions on it that the capture has */
	u64 kept_hash; /* of the bytes that the capture has, or 0 */
	struct code_window window;
	u8 bytes[CODE_PAGE_SIZE];
};

struct code_pages {
	struct process_memory *memory;
	_Atomic u64 *all_size; /* of the copies of all processes */
	GHashTable *pages;     /* by address */
	u64 size;
	u64 window_paid_ns; /* when the windows so far will have been paid for */
};

void code_pages_init(struct code_pages *pages, struct process_memory *memory,
		     _Atomic u64 *all_size);
void code_pages_deinit(struct code_pages *pages);

/* What these three return is valid until the next call that may read. */

/* The copy of the page that holds @addr, or NULL. Reads nothing. */
struct code_page *code_pages_peek(const struct code_pages *pages, u64 addr);
/* The same, read again if it is older than @since_ns and the process is still there. */
struct code_page *code_pages_get(struct code_pages *pages, u64 addr, u64 since_ns);
/* A window whose code at @addr is as it was at @time_ns or soon after; or NULL. */
const struct code_window *code_pages_window(struct code_pages *pages, u64 addr, u64 time_ns);
