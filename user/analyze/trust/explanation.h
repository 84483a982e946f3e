/* SPDX-License-Identifier: GPL-2.0-only */
/* The cause and the remedy of a flaw, as they fit this capture. */
#pragma once

#include "analyze/dataset.h"

/* Why samples are missing or lack something, and what helps in the case at hand. */
struct explanation {
	const char *key;   /* for scripts: "no_symbol" */
	const char *cause; /* completes "because ..." */
	char *remedy;	   /* an instruction, or NULL if none helps; the caller frees it */
};

/* A place where it happened. */
struct witness {
	const struct capture_summary *capture;
	const struct location *location; /* the nameless or the outermost one; may be NULL */
};

/* All are for after the dataset's end. */
struct explanation explain_loss(enum loss_cause cause, const struct capture_summary *capture);
struct explanation explain_unnamed(const struct dataset *data, enum unnamed_cause cause,
				   struct witness witness);
struct explanation explain_stack_end(const struct dataset *data, enum stack_end end,
				     struct witness witness);
