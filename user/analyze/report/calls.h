/* SPDX-License-Identifier: GPL-2.0-only */
/* The calls view: the counts of --count-calls beside the samples of the same functions. */
#pragma once

#include "analyze/report/report.h"

/* In nanoseconds if the counts are timed, and otherwise in events. NAN where unknown. */
struct call_amount {
	struct tally tally;
	double all;
	double per_call;
};

struct call_row {
	const char *name;
	const char *path;
	const char *module;
	u64 calls;
	u64 cost_ns;	   /* what counting adds to one call */
	bool is_short;	   /* some calls were not counted */
	bool is_distorted; /* counting takes a noticeable share of what a call seems to take */
	struct call_amount self;
	struct call_amount total;
};

struct call_counts {
	struct report *report;
	GArray *rows; /* heaviest first */
	u32 hidden_rows;
	bool is_timed; /* weights can be told as time */
	/* Why the samples cannot be set against the counts; or NULL. */
	const char *mismatch;
};

/* The profile that calls_new() needs. Fails if no calls were counted. */
struct profile *calls_profile_new(struct dataset *data, GError **error);
/* After the pass. */
struct call_counts *calls_new(const struct profile *profile, const struct report_options *options);
void calls_free(struct call_counts *calls);

typedef struct call_counts CallCounts;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CallCounts, calls_free)
