/* SPDX-License-Identifier: GPL-2.0-only */
/* The calls view: the counts of --count-calls beside the samples of the same functions. */
#pragma once

#include "analyze/report/report.h"

struct call_row {
	const char *name;
	const char *path;
	const char *module;
	u64 calls;
	u64 cost_ns;   /* of counting one */
	bool is_short; /* some calls were not counted */
	struct tally self;
	struct tally total;
};

struct call_counts {
	struct report *report;
	GArray *rows; /* heaviest first */
	u32 hidden_rows;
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

/* Whether weights can be told as time. */
bool calls_are_timed(const struct call_counts *calls);
/* In nanoseconds if they can, and otherwise in events. */
double calls_amount(const struct call_counts *calls, struct tally tally);
/* The same for one call; NAN if that is unknown. */
double calls_amount_each(const struct call_counts *calls, const struct call_row *row,
			 struct tally tally);
/* Whether counting a call takes a noticeable part of the time that it seems to take. */
bool call_row_is_distorted(const struct call_counts *calls, const struct call_row *row);
