/* SPDX-License-Identifier: GPL-2.0-only */
/* Chooses the bytes of one process's generated code that go into the capture. */
#pragma once

#include "base/ranges.h"
#include "record/runtimes/code_pages.h"
#include "record/runtimes/runtime_facts.h"

/*
 * Memory that may be executed can hold data too, so of the pages that have samples only named
 * functions are kept. A capture with raw snapshots has the program's data anyway, and needs the
 * code to unwind them: it gets whole pages. Set the first five members to start.
 */
struct code_keeper {
	struct code_pages *pages;
	struct runtime_facts *facts;
	u32 pid;
	u64 alive_ns;
	bool keeps_pages;

	GTree *functions; /* by address: those that have not been kept */
};

void code_keeper_deinit(struct code_keeper *keeper);

void code_keeper_note_function(struct code_keeper *keeper, const struct record_jit_symbol *name);
/* The page at @addr, in the generated code of @range, has had @count more samples. */
void code_keeper_note_page(struct code_keeper *keeper, u64 addr, u32 count,
			   struct addr_range range);
