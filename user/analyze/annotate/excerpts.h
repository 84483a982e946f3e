/* SPDX-License-Identifier: GPL-2.0-only */
/* Adds up the samples of a function's instructions by source file and line. */
#pragma once

#include "analyze/annotate/function_code.h"
#include "resolve/sources.h"

struct excerpt_line {
	u32 number;
	struct cost cost;
	struct tally inlined;	      /* landed in code that was inlined here */
	const struct insn *last_insn; /* that was added */
};

/* The lines that one function has in one file: the annotated function, or one inlined into it. */
struct excerpt {
	const char *function;
	const struct source_file *file;
	const struct source_frame *call; /* where it is first inlined; NULL for the annotated one */
	GArray *lines;			 /* that have code, ascending */
	struct tally all;		 /* self and inlined */
	const struct insn *last_insn;	 /* that was added */
};

/* Of struct excerpt: those of the function itself first, and then the heaviest. */
GArray *excerpts_new(const struct function_code *code, struct sources *sources);
