/* SPDX-License-Identifier: GPL-2.0-only */
/* The functions and metrics views of `blip report`: their rows, and what holds for all of them. */
#pragma once

#include "analyze/report/metrics.h"
#include "analyze/report/tree_rows.h"
#include "analyze/trust/trust.h"

struct report {
	struct report_options options;
	const struct dataset *data;
	u32 event; /* the event that the rows are ranked by */
	struct tally all;
	bool has_stacks;
	bool shows_all_events;
	bool shows_spreads;
	struct spread runs; /* the spread of the whole weight; empty without two runs of --repeat */
	struct row_list list;
	struct row_context context;
	struct metrics *metrics; /* or NULL */
	struct trust trust;
};

/* The profile that a report with @options needs. */
struct profile *report_profile_new(struct dataset *data, const struct report_options *options);
/* After the pass. The dataset must outlive the report, and the profile need not. */
struct report *report_new(const struct profile *profile, const struct report_options *options,
			  GError **error);
void report_free(struct report *report);

typedef struct report Report;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Report, report_free)

/* Valid until the next call. NULL after the last row. */
const struct row *report_next_row(const struct report *report, struct row_cursor *cursor);

/* Whether a tally rests on too few samples. With --wall, a long wait counts as many samples. */
bool report_is_few(const struct report *report, struct tally tally);
/* The tally that the row is ranked by. */
struct tally report_row_rank(const struct report *report, const struct row *row);

static inline const struct event_summary *report_event(const struct report *report)
{
	return summary_event(&report->data->summary, report->event);
}
