/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "analyze/trust/trust.h"
#include "resolve/disasm/disassembly.h"
#include "resolve/locate/sources.h"
#include "resolve/symbol.h"
#include "resolve/vmlinux.h"

#define NO_INDEX UINT32_MAX

extern const char *const frame_part_names[PART_COUNT];

struct heat {
	struct tally self;  /* the samples that landed here */
	struct tally cause; /* those that this most likely caused, wherever they landed */
	struct tally calls; /* those in what it called */
};

/* Why an instruction is blamed for the inexact samples of another. */
enum blame {
	BLAME_UNKNOWN,
	BLAME_CALLER, /* they are at the function's entry, so the culprit is not in it */
	BLAME_ITSELF,
	BLAME_PREVIOUS,
	BLAME_BRANCH,
	BLAME_MEMORY,
	BLAME_SLOW,
	BLAME_CALLEE,
};

/* An instruction; without the code, an address that has samples. */
struct step {
	struct opcode opcode;
	const char *target; /* the name of what it calls or jumps to, or NULL */
	u32 target_block;   /* if that is in the same piece */
	u32 block;
	/* Innermost first, and last the annotated function. None in code that it is inlined into.
	 */
	const struct source_frame *frames;
	u32 frame_count;
	struct heat heat;
	struct tally exact; /* of the self samples */
	u32 culprit;	    /* the step that is blamed for the others, or NO_INDEX */
	enum blame blame;
	struct tally parts[PART_COUNT]; /* the self samples, by the part that caused them */
};

/* A basic block. Calls do not end one. */
struct block {
	u32 first;
	u32 count;
	struct heat heat; /* of the steps of the annotated function */
	bool is_own;	  /* it has such steps */
	u32 feeder;	  /* the step that most likely runs just before it, or NO_INDEX */
};

/* A stretch of code: the function, a clone or cold part of it, or one that it is inlined into. */
struct piece {
	const char *name;
	const char *linker_name; /* NULL without a symbol */
	u64 addr;
	u64 end_addr;
	bool has_code;
	bool has_entry; /* calls arrive at @addr */
	bool is_host;	/* another function, which the annotated one is inlined into */
	GArray *steps;
	GArray *blocks;
	struct heat heat;
};

struct excerpt_line {
	u32 number;
	struct heat heat;
	struct tally inlined; /* landed in code that was inlined here */
	struct tally parts[PART_COUNT];
	const struct step *last_step;
};

/* The lines that one function has in one file: the annotated function, or one inlined into it. */
struct excerpt {
	const char *function;
	const struct source_file *file;
	const struct source_frame *call; /* where it is first inlined; NULL for the annotated one */
	GArray *lines;			 /* that have code, ascending */
	struct tally all;		 /* self and inlined */
	const struct step *last_step;
};

struct namesake {
	u32 frame;
	struct tally tally;
};

struct annotation_options {
	const char *function; /* as for function_match(); NULL for the hottest */
	const char *vmlinux;  /* or NULL */
	bool in_intel_syntax;
	struct sources *sources;
};

struct annotation {
	struct annotation_options options;
	struct scan *scan;
	u32 event;
	u32 frame_id;
	struct frame frame;
	struct module module;
	GArray *namesakes; /* lighter functions that the name fits too */

	struct heat heat;
	struct tally exact;
	struct tally parts[PART_COUNT];
	struct tally lineless;
	GArray *pieces;	  /* heaviest first */
	GArray *excerpts; /* those of the function itself first, and then the heaviest */
	GPtrArray *notes; /* of strings: what is missing, and the remedy */
	struct trust trust;

	bool has_only_outline; /* of the binary, and so no code */
	struct vmlinux vmlinux;
	GStringChunk *texts;
};

/* Reads @scan, of GRAIN_FUNCTION, to its end. It and the sources must outlive the result. */
struct annotation *annotation_new(struct scan *scan, const struct annotation_options *options,
				  GError **error);
void annotation_free(struct annotation *annotation);

typedef struct annotation Annotation;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Annotation, annotation_free)

static inline void heat_add(struct heat *sum, const struct heat *more)
{
	tally_add(&sum->self, more->self);
	tally_add(&sum->cause, more->cause);
	tally_add(&sum->calls, more->calls);
}

static inline void parts_add(struct tally *sums, const struct tally *more)
{
	for (enum frame_part part = 0; part < PART_COUNT; part++)
		tally_add(&sums[part], more[part]);
}

static inline struct tally step_inexact(const struct step *step)
{
	return (struct tally){ step->heat.self.samples - step->exact.samples,
			       step->heat.self.weight - step->exact.weight };
}

static inline struct step *piece_step(const struct piece *piece, u32 index)
{
	return &g_array_index(piece->steps, struct step, index);
}

static inline struct block *piece_block(const struct piece *piece, u32 index)
{
	return &g_array_index(piece->blocks, struct block, index);
}

static inline const struct event_summary *annotation_event(const struct annotation *annotation)
{
	return summary_event(&annotation->scan->summary, annotation->event);
}

static inline bool annotation_is_exact(const struct annotation *annotation)
{
	return annotation->exact.samples == annotation->heat.self.samples;
}

/* Less than this is the interrupts that came while a leaf function ran. */
static inline bool annotation_has_calls(const struct annotation *annotation)
{
	return annotation->heat.calls.samples > annotation->heat.self.samples / 50;
}
