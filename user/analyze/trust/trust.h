/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds what a view lacks and why: its flaws, which are counted, and its caveats. */
#pragma once

#include "analyze/trust/explanation.h"

enum flaw_kind {
	FLAW_LOST,
	FLAW_THROTTLED,
	FLAW_UNRESOLVED,
	FLAW_CUT,
	FLAW_LANGUAGE, /* stacks have native frames in place of an interpreter's */
	FLAW_COUNT,
};

/* Samples that are missing or lack something. The strings are NULL if there are none. */
struct flaw {
	u64 samples;
	double share;
	struct explanation why; /* of the main cause */
	const char *module;   /* where most nameless samples are, or most stacks are cut; or NULL */
	const char *language; /* whose frames are missing; or NULL */
	bool has_other_causes;
};

enum caveat_kind {
	CAVEAT_INCOMPLETE, /* this and CAVEAT_DAMAGED: some of the recording is missing */
	CAVEAT_DAMAGED,
	CAVEAT_STOPPED,
	CAVEAT_WRAPPED,
	CAVEAT_GAP,
	CAVEAT_ESTIMATE,
	CAVEAT_SHORTFALL,
	CAVEAT_GUEST,
	CAVEAT_NO_STACKS,
	CAVEAT_BLIND_SPOT,
	CAVEAT_SWITCHES,
	CAVEAT_NOTE,
};

struct caveat {
	enum caveat_kind kind;
	char *text;
};

/* How far the samples of one event can be trusted. */
struct trust {
	struct flaw flaws[FLAW_COUNT];
	double exact_share;
	char *exact_remedy; /* may be NULL */
	double guest_share;
	GArray *caveats; /* gravest first */
};

extern const char *const flaw_kind_names[];
extern const char *const caveat_kind_names[];

/* After the pass. @needs, of enum sample_need, says what the view is made from. */
void trust_init(struct trust *trust, const struct dataset *data, u32 event, u32 needs);
/* Also accepts a zeroed structure. */
void trust_deinit(struct trust *trust);
void trust_add(struct trust *trust, enum caveat_kind kind, const char *format, ...)
	G_GNUC_PRINTF(3, 4);

/* The share of the event's exact total that its samples account for; negative if unknown. */
double event_coverage(const struct dataset *data, const struct event_summary *event);
