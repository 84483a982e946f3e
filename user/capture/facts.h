/* SPDX-License-Identifier: GPL-2.0-only */
/* Gathers the facts of a capture: those records that hold for all of it and have no time. */
#pragma once

#include "base/table.h"
#include "capture/types/record.h"

/* The type of an array's elements is named beside it. */
struct capture_facts {
	struct record_machine machine;
	struct record_setup setup;
	struct record_switches switches; /* zero without scheduling intervals */
	struct record_analysis analysis;
	struct record_steal steal;
	struct record_usage usage; /* zero unless a command ran to its end */
	struct record_wrapping wrapping;
	struct record_end end;	/* if missing: END_NONE, at the last time that is covered */
	GArray *events;		/* record_event, by index */
	GArray *images;		/* record_image */
	GArray *kernel_symbols; /* record_kernel_symbol, as written */
	GArray *jit_symbols;	/* record_jit_symbol, as written */
	GArray *jit_code;	/* record_jit_code, as written */
	GArray *runtime_frames; /* record_runtime_frame, as written */
	GArray *runtime_gaps;	/* record_runtime_gap, as written */
	GArray *totals;		/* record_totals, the last of each event and CPU */
	GArray *notes;		/* record_note */
	GArray *metrics;	/* record_metric */
	GArray *calls;		/* record_calls, the last of each index */
	GArray *advice;		/* record_advice, as written */

	GStringChunk *storage;
	struct table count_numbers; /* the index in @totals or @calls, plus 1 */
};

void facts_init(struct capture_facts *facts);
void facts_deinit(struct capture_facts *facts);
void facts_add(struct capture_facts *facts, const struct record *record);
