/* SPDX-License-Identifier: GPL-2.0-only */
/* Words why samples are missing or lack something, and what helps with this capture. */
#pragma once

#include "analyze/dataset.h"

struct explanation {
	const char *key;   /* for scripts: "no_symbol" */
	const char *cause; /* completes "because ..." */
	char *remedy;	   /* an instruction, or NULL if none helps; the caller frees it */
};

/* Where it happened once. */
struct witness {
	const struct capture_summary *capture;
	const struct location *location; /* the nameless or the outermost one; may be NULL */
};

/* All are for after the pass. */
struct explanation explain_loss(enum loss_cause cause, const struct capture_summary *capture);
struct explanation explain_unnamed(const struct dataset *data, enum unnamed_cause cause,
				   struct witness witness);
struct explanation explain_stack_end(const struct dataset *data, enum stack_end end,
				     struct witness witness);

/*
 * Where the @missing share of an event's exact total fell, which no sample accounts for. Completes
 * "the rest fell ...". One sample stands for @period.
 */
char *explain_shortfall(const struct summary *summary, const struct event_summary *event,
			double missing, double period);
/* The same for the @share of the row [not sampled]. If it @is_stolen, no other event would help. */
char *explain_not_sampled(const struct summary *summary, const struct event_summary *event,
			  double share, bool *is_stolen);
