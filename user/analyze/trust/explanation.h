/* SPDX-License-Identifier: GPL-2.0-only */
/* Puts into words why samples are missing or lack something, and what helps with this capture. */
#pragma once

#include "analyze/dataset.h"

struct explanation {
	const char *key;   /* for scripts: "no_symbol" */
	const char *cause; /* completes "because ..." */
	char *remedy;	   /* an instruction, or NULL if none helps; the caller frees it */
};

/* One case of a flaw, which the explanation is fitted to. */
struct witness {
	const struct capture_summary *capture;
	const struct location *location; /* the nameless leaf or the last frame; may be NULL */
};

/* Call these functions after the pass. */
struct explanation explain_loss(enum loss_cause cause, const struct capture_summary *capture);
struct explanation explain_unnamed(const struct dataset *data, enum unnamed_cause cause,
				   struct witness witness);
struct explanation explain_stack_end(const struct dataset *data, enum stack_end end,
				     struct witness witness);

/*
 * Says where the @missing share of an event's exact total fell, which no sample accounts for. The
 * text completes "the rest fell ...". One sample stands for @period.
 */
char *explain_shortfall(const struct summary *summary, const struct event_summary *event,
			double missing, double period);
/* Says where the @share of [not sampled] fell. Sets @is_stolen if a hypervisor took most of it. */
char *explain_not_sampled(const struct summary *summary, const struct event_summary *event,
			  double share, bool *is_stolen);
