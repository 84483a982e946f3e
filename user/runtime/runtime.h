/* SPDX-License-Identifier: GPL-2.0-only */
/* The one table of operations behind which each language runtime keeps its secrets. */
#pragma once

#include "capture/types/record.h"

struct code_span;

/* Some JITs shift their lines by this, for the ELF files that `perf inject` once made of code. */
#define PERF_CODE_OFFSET 0x40

/* A name from a JIT's log, taken apart. */
struct logged_name {
	char *function; /* NULL if the name tells nothing, like that of an interpreter's loop */
	char *file;	/* may be NULL, like @tier */
	char *tier;
	bool has_false_lines; /* in a jitdump */
	u32 line;	      /* where the function starts, or 0 */
};

/* All but the first two members may be NULL. */
struct runtime_ops {
	const char *name;   /* of the language: "Python" */
	const char *module; /* that its frames are shown in: "[python]" */

	/* It has tables of its own in a binary: see runtime/code_table.h. */
	const struct code_table_ops *code_table;
	/* Its frames are found in the running process: see runtime/live_runtime.h. */
	const struct live_runtime_ops *live;
	/* Its threads spin while they wait: see runtime/spin.h. */
	const struct spin_ops *spin;

	/* False unless @logged, a name in a JIT's log, has this runtime's form. */
	bool (*name_parse)(const char *logged, struct logged_name *name);
	/* Whether the binary at @path is this runtime, as far as its name tells. */
	bool (*is_binary)(const char *path);
	/* An instruction for when its generated code has no names. */
	const char *unnamed_remedy;
	const char *unlisted_remedy; /* likewise, when its log lacks some */
	/* Whether @pc is where its code has no frame yet, although the instructions do not show
	 * that. */
	bool (*is_before_prologue)(const struct code_span *code, u64 pc);
	/* The native function that stands in a stack for an interpreted one that has no name. */
	const char *interpreter_function;
	u32 line_offset; /* that it adds to the addresses of lines in a jitdump */
};

/* Whether @entry, in a chain that the collector has made, is the id of a frame or a gap. */
static inline bool chain_is_runtime(u64 entry)
{
	return entry >> 32 == CHAIN_RUNTIME >> 32;
}

/* By enum runtime_id. The first has only a module, for the generated code of any other. */
extern const struct runtime_ops *const runtimes[RUNTIME_COUNT];

/* The runtime whose form @logged has, and its parts; or RUNTIME_NONE, with all as the function. */
enum runtime_id logged_name_parse(const char *logged, struct logged_name *name);
void logged_name_deinit(struct logged_name *name);

/* For a number from a capture, where a later version may have put one that is not known. */
static inline const struct runtime_ops *runtime_get(u32 id)
{
	return runtimes[id < RUNTIME_COUNT ? id : RUNTIME_NONE];
}
