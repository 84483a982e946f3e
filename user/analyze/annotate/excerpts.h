/* SPDX-License-Identifier: GPL-2.0-only */
/* Adds up the samples of a function's instructions by source file and line. */
#pragma once

#include "analyze/annotate/function_code.h"
#include "resolve/source_files.h"

struct excerpt_line {
	u32 number;
	struct cost cost;
	struct tally inlined;	      /* the samples in code that was inlined at this line */
	const struct insn *last_insn; /* the instruction that was added last */
};

/* The lines that one function has in one file: the annotated function, or one inlined into it. */
struct excerpt {
	const char *function;
	const struct source_file *file;
	const struct source_frame *call; /* where it is first inlined; NULL for the annotated one */
	GArray *lines;	  /* struct excerpt_line for the lines that have code, ascending */
	struct tally all; /* self and inlined */
	const struct insn *last_insn; /* the instruction that was added last */
};

/* Returns an array of struct excerpt: the annotated function's own first, then by weight. */
GArray *excerpts_new(const struct function_code *code, struct sources *sources);
