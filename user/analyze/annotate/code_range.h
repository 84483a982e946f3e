/* SPDX-License-Identifier: GPL-2.0-only */
/* Splits sampled code into basic blocks, and finds the likely cause of each sample. */
#pragma once

#include "analyze/tally.h"
#include "resolve/disasm/disassembly.h"
#include "resolve/dwarf/source_frame.h"

#define NO_INDEX UINT32_MAX

extern const char *const frame_phase_names[PHASE_COUNT];

struct cost {
	struct tally self;  /* the samples that landed here */
	struct tally cause; /* the samples most likely caused here, wherever they landed */
	struct tally calls; /* the samples in what was called from here */
	struct tally exact; /* the samples of @self that have no skid */
	struct tally phases[PHASE_COUNT]; /* @self, by the phase that caused them */
};

/* Why an instruction is taken for the cause of the inexact samples of another. */
enum cause_reason {
	CAUSED_BY_UNKNOWN,
	CAUSED_BY_CALLER, /* the samples are at the entry, so the cause is outside the function */
	CAUSED_BY_ITSELF,
	CAUSED_BY_PREVIOUS,
	CAUSED_BY_BRANCH,
	CAUSED_BY_MEMORY,
	CAUSED_BY_SLOW,
	CAUSED_BY_CALLEE,
};

/* An instruction, or where the code cannot be read, an address that has samples. */
struct insn {
	struct disasm_insn disasm;
	const char *target; /* the name of what it calls or jumps to, or NULL */
	u32 target_block;   /* the block that it jumps to, or NO_INDEX if not in this range */
	u32 block;
	/* Innermost first, up to the annotated function. None in the code of an inliner. */
	const struct source_frame *frames;
	u32 frame_count;
	struct cost cost;
	u32 cause; /* the index of what caused its inexact samples, or NO_INDEX */
	enum cause_reason reason;
};

/* A call does not end a basic block here. */
struct basic_block {
	u32 first;
	u32 count;
	struct cost cost; /* of the instructions of the annotated function */
	bool is_own;	  /* it has such instructions */
	u32 predecessor;  /* the instruction that most likely runs just before it, or NO_INDEX */
};

/* The code of the annotated function, of a clone or .cold section of it, or of an inliner. */
struct code_range {
	const char *name;
	const char *linker_name; /* NULL without a symbol */
	u64 addr;
	u64 end_addr; /* 0 for what has no machine code, whose insns are its lines */
	bool has_code;
	bool has_entry;	  /* calls arrive at @addr */
	bool is_inliner;  /* another function, which the annotated one is inlined into */
	const char *tier; /* of a runtime's code; or NULL */
	GArray *insns;
	GArray *blocks;
	struct cost cost;
};

/* Sets the blocks, causes and sums. @is_timer says that samples lack the skid of a counter. */
void code_range_analyze(struct code_range *range, bool is_timer);
void code_range_clear(void *range);
/* The index of the instruction that holds @addr, or NO_INDEX. */
u32 code_range_find(const struct code_range *range, u64 addr);

static inline void cost_add(struct cost *sum, const struct cost *more)
{
	tally_add(&sum->self, more->self);
	tally_add(&sum->cause, more->cause);
	tally_add(&sum->calls, more->calls);
	tally_add(&sum->exact, more->exact);
	for (enum frame_phase phase = 0; phase < PHASE_COUNT; phase++)
		tally_add(&sum->phases[phase], more->phases[phase]);
}

static inline struct tally insn_inexact(const struct insn *insn)
{
	return (struct tally){ insn->cost.self.samples - insn->cost.exact.samples,
			       insn->cost.self.weight - insn->cost.exact.weight };
}

static inline struct insn *range_insn(const struct code_range *range, u32 index)
{
	return &g_array_index(range->insns, struct insn, index);
}

static inline struct basic_block *range_block(const struct code_range *range, u32 index)
{
	return &g_array_index(range->blocks, struct basic_block, index);
}
