/* SPDX-License-Identifier: GPL-2.0-only */
/* What a runtime's own table in a binary tells of the code: names, lines and unwind rules. */
#pragma once

#include "base/ranges.h"
#include "capture/outline.h"
#include "capture/types/elf_headers.h"
#include "unwind/pc_lookup.h"

/* Here and below, addresses are ELF addresses, and strings live as long as the table. */
struct table_function {
	u64 addr;
	u64 end_addr;
	const char *name;
};

/* An inlined call, or the function that holds it. One name is one function. */
struct code_frame {
	const char *function;
	const char *file;  /* NULL if unknown */
	u32 line;	   /* 0 if unknown */
	bool is_generated; /* by the compiler, so that @file is no file */
};

/* For the addresses that it covers, a table goes before symbols, DWARF and the instructions. */
struct code_table_ops {
	/*
	 * Appends the struct outline_piece that open() and the table need; none if @file has no
	 * table. The collector calls this on anyone's file, which may change meanwhile.
	 */
	void (*list_pieces)(struct elf_input file, const struct elf_headers *headers,
			    GArray *pieces);

	/* NULL, and quickly, if @file has no table. Both must outlive the result. */
	void *(*open)(struct cursor file, const struct elf_headers *headers);
	void (*close)(void *table);

	bool (*find_function)(void *table, u64 addr, struct table_function *function);
	/* Appends the struct code_frame at @addr, innermost first; none if it is not covered. */
	void (*find_frames)(void *table, u64 addr, GArray *frames);
	/*
	 * Sets @row to the bytes that have this very rule, for return addresses and interrupted
	 * instructions alike. It may be empty.
	 */
	bool (*find_rule)(void *table, u64 pc, enum pc_kind kind, struct frame_rule *rule,
			  struct addr_range *row);
};
