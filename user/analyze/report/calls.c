// SPDX-License-Identifier: GPL-2.0-only
#include <math.h>
#include <string.h>

#include "analyze/report/calls.h"
#include "base/error.h"

#define DISTORTING_SHARE 0.1

static struct call_row *row_find(const GArray *rows, const char *name, const char *module)
{
	array_for_each(struct call_row, row, rows)
		if (g_str_equal(row->name, name) && g_str_equal(row->module, module))
			return row;
	return NULL;
}

static void count_add(GArray *rows, const struct record_calls *count)
{
	struct call_row fresh = { count->function, count->path, basename(count->path) };
	struct call_row *row = row_find(rows, fresh.name, fresh.module);

	if (!row) {
		g_array_append_val(rows, fresh);
		row = &g_array_index(rows, struct call_row, rows->len - 1);
	}
	row->calls += count->calls;
	row->cost_ns = MAX(row->cost_ns, count->cost_ns);
	row->is_short |= count->flags & CALLS_ARE_SHORT;
}

static const char *capture_mismatch(const struct capture_summary *capture, const GArray *rows)
{
	if (!capture_is_complete(capture))
		return "the capture is incomplete, so its counts and samples end at different times";
	if (capture->state.wrapped || capture->end.reason == END_DATA_LIMIT)
		return "a size limit has dropped samples, but no calls";
	if (capture->calls->len < rows->len)
		return "the captures count different functions";
	array_for_each(const struct pause_span, pause, capture->capture_events.pauses)
		if (pause->pid)
			return "a process paused its own sampling, and its calls were still counted";
	return NULL;
}

static const char *mismatch_find(const struct dataset *data, const GArray *rows)
{
	const char *mismatch = NULL;

	if (filter_is_set(data->options.filter))
		return "the counts are of the whole recording, whatever the filters select";
	pointers_for_each(struct capture_summary, capture, data->summary.captures)
		mismatch = mismatch ?: capture_mismatch(capture, rows);
	return mismatch;
}

/* Finds a twin's row by its file, since the recorder may have tagged the twin otherwise. */
static struct call_row *row_of_twin(const GArray *rows, const struct frame *frame,
				    const char *module)
{
	array_for_each(struct call_row, row, rows) {
		g_autofree char *name = g_strdup(row->name);
		const char *tag = display_name_cut_tag(name);

		if (g_str_equal(row->module, module) && g_str_equal(name, frame->name) &&
		    (tag ? function_fits_tag(frame->identity, tag) : !frame->inlined))
			return row;
	}
	return NULL;
}

static void samples_add(struct call_counts *calls)
{
	const struct frames *frames = &calls->report->data->frames;

	array_for_each(const struct row, sampled, calls->report->list.rows) {
		const struct frame *frame = frame_get(frames, sampled->key);
		const char *module = module_get(frames, frame->module)->name;
		struct call_row *row = row_find(calls->rows, frame->function, module);

		if (!row && frame->identity && frame->identity->tag)
			row = row_of_twin(calls->rows, frame, module);
		if (row) {
			tally_add(&row->self.tally, sampled->self);
			tally_add(&row->total.tally, sampled->total);
		}
	}
}

static void amount_fill(struct call_amount *amount, const struct call_counts *calls,
			const struct call_row *row)
{
	u64 weight = amount->tally.weight;
	bool is_known = !calls->mismatch && !row->is_short && row->calls && amount->tally.samples;

	amount->all = calls->is_timed ? event_time_ns(report_event(calls->report), weight) :
					(double)weight;
	amount->per_call = is_known ? amount->all / (double)row->calls : NAN;
}

static int row_compare(const void *a, const void *b)
{
	const struct call_row *left = a, *right = b;

	return tally_compare(right->self.tally, left->self.tally) ?:
		       COMPARE(right->calls, left->calls)	  ?:
								    strcmp(left->name, right->name);
}

static void rows_trim(struct call_counts *calls, const struct report_options *options)
{
	u32 shown = 0;

	array_for_each(const struct call_row, row, calls->rows)
		shown += row_is_shown(options, shown,
				      tally_share(row->self.tally, calls->report->all));
	calls->hidden_rows = calls->rows->len - shown;
	g_array_set_size(calls->rows, shown);
}

struct profile *calls_profile_new(struct dataset *data, GError **error)
{
	/* Ignores inlining, so that a function's time is that of the code that its calls ran. */
	data->frames.inlines = false;
	pointers_for_each(struct capture_summary, capture, data->summary.captures)
		if (capture->calls->len)
			return report_profile_new(data, &(struct report_options){});
	fail(error, "%s has no call counts; record with --count-calls FUNCTION",
	     summary_capture(&data->summary, 0)->path);
	return NULL;
}

struct call_counts *calls_new(const struct profile *profile, const struct report_options *options)
{
	struct call_counts *calls = g_new0(struct call_counts, 1);

	calls->rows = g_array_new(FALSE, FALSE, sizeof(struct call_row));
	pointers_for_each(struct capture_summary, capture, profile->data->summary.captures)
		array_for_each(const struct record_calls, count, capture->calls)
			count_add(calls->rows, count);
	calls->report = report_new(profile, &(struct report_options){}, NULL);
	samples_add(calls);
	calls->mismatch = mismatch_find(profile->data, calls->rows);
	calls->is_timed = event_time_ns(report_event(calls->report), 0) >= 0;
	array_for_each(struct call_row, row, calls->rows) {
		amount_fill(&row->self, calls, row);
		amount_fill(&row->total, calls, row);
		row->is_distorted = calls->is_timed &&
				    (double)row->cost_ns >= DISTORTING_SHARE * row->total.per_call;
	}
	g_array_sort(calls->rows, row_compare);
	rows_trim(calls, options);
	return calls;
}

void calls_free(struct call_counts *calls)
{
	g_clear_pointer(&calls->report, report_free);
	g_array_unref(calls->rows);
	g_free(calls);
}
