/* SPDX-License-Identifier: GPL-2.0-only */
/* Recognises CPython's executable or library, stripped or not, and finds its version and parts. */
#pragma once

#include "capture/types/elf_headers.h"
#include "runtime/cpython/layout.h"

struct cpython_range {
	u64 start;
	u64 size;
};

/* All addresses are the ELF file's. */
struct cpython_interpreter {
	u32 major;
	u32 minor; /* 8 stands for any before 3.9 */
	bool is_final;
	bool has_layout;
	struct cpython_layout layout;
	u64 runtime_addr;
	struct cpython_range loaded;
	struct cpython_range loop;	/* the function that evaluates frames */
	struct cpython_range cold_loop; /* the piece that the compiler has moved out of it */
};

/* False unless @file is CPython. */
bool cpython_interpreter_read(struct elf_input file, const struct elf_headers *headers,
			      struct cpython_interpreter *interpreter);

static inline bool cpython_range_holds(struct cpython_range range, u64 addr)
{
	return addr - range.start < range.size;
}

/* Whether it has -X perf, which calls the loop through a named trampoline for each function. */
static inline bool cpython_can_log(const struct cpython_interpreter *interpreter)
{
	return interpreter->major == 3 && interpreter->minor >= 12;
}
