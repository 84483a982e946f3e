// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/waits/concurrency.h"

#define MAX_BUCKETS 64
#define SWEEP_SIZE 65536

/* A sample, or the beginning or end of a scheduling interval. */
struct moment {
	u64 time_ns;
	u64 weight_ns;
	u32 row;
	bool is_sample;
	u8 state; /* enum thread_state */
	bool is_end;
};

/* Applies moments by time. They come unordered, so each waits until none can precede it. */
struct sweep {
	struct concurrency *result;
	GArray *moments;
	guint sweep_at; /* the next sweep starts when this many moments wait */
	struct table rows;

	u32 capture;
	u64 start_ns;
	u64 end_ns;
	u64 bucket_ns;
	u64 now_ns;
	u32 running;
	u32 ready;
	u32 existing;
};

static struct concurrency_bucket *bucket_at(struct sweep *sweep, u64 elapsed_ns)
{
	GArray *buckets = sweep->result->buckets;
	u64 from_ns = elapsed_ns - elapsed_ns % sweep->bucket_ns;
	struct concurrency_bucket *last =
		buckets->len ?
			&g_array_index(buckets, struct concurrency_bucket, buckets->len - 1) :
			NULL;
	struct concurrency_bucket next = { sweep->capture, from_ns, from_ns + sweep->bucket_ns };

	if (last && last->capture == sweep->capture && last->from_ns == from_ns)
		return last;
	g_array_append_val(buckets, next);
	return &g_array_index(buckets, struct concurrency_bucket, buckets->len - 1);
}

static void bucket_add(struct concurrency_bucket *bucket, const struct sweep *sweep, u64 span_ns)
{
	bucket->elapsed_ns += span_ns;
	bucket->running_ns += sweep->running * span_ns;
	bucket->ready_ns += sweep->ready * span_ns;
	bucket->serial_ns += sweep->running + sweep->ready == 1 ? span_ns : 0;
}

static void time_pass(struct sweep *sweep, u64 time_ns)
{
	struct concurrency *result = sweep->result;
	u32 active = sweep->running + sweep->ready;

	while (sweep->existing && sweep->now_ns < time_ns) {
		u64 elapsed_ns = sweep->now_ns - sweep->start_ns;
		struct concurrency_bucket *bucket = bucket_at(sweep, elapsed_ns);
		u64 span_ns = MIN(time_ns - sweep->now_ns, bucket->until_ns - elapsed_ns);

		bucket_add(bucket, sweep, span_ns);
		bucket_add(&result->all, sweep, span_ns);
		array_reach(result->levels, struct concurrency_level, sweep->running)->running_ns +=
			span_ns;
		array_reach(result->levels, struct concurrency_level, active)->active_ns += span_ns;
		sweep->now_ns += span_ns;
	}
	sweep->now_ns = MAX(sweep->now_ns, time_ns);
}

static void sample_count(struct sweep *sweep, const struct moment *sample)
{
	struct concurrency_row *row =
		&g_array_index(sweep->result->rows, struct concurrency_row, sample->row);
	u32 running = MAX(sweep->running, 1), active = MAX(sweep->running + sweep->ready, 1);
	u32 cpu_count = sweep->result->cpu_count;

	/* Skips a sample from a time of lost switches, when nothing is known of other threads. */
	if (!sweep->existing)
		return;
	row->samples++;
	row->time_ns += sample->weight_ns;
	row->serial_ns += active == 1 ? sample->weight_ns : 0;
	row->idle_ns += (double)sample->weight_ns * (cpu_count - MIN(active, cpu_count)) / running;
	row->idle_ns = MIN(row->idle_ns, 0x1p63);
	row->crowd_ns += (double)sample->weight_ns * running;
}

static void moment_apply(struct sweep *sweep, const struct moment *moment)
{
	u32 step = moment->is_end ? UINT32_MAX : 1;

	time_pass(sweep, moment->time_ns);
	if (moment->is_sample) {
		sample_count(sweep, moment);
		return;
	}
	sweep->existing += step;
	sweep->running += moment->state == STATE_RUNNING ? step : 0;
	sweep->ready += moment->state == STATE_READY ? step : 0;
}

static int moment_compare(const void *a_data, const void *b_data)
{
	const struct moment *a = a_data, *b = b_data;

	return COMPARE(a->time_ns, b->time_ns) ?: COMPARE(a->is_sample, b->is_sample);
}

static void sweep_until(struct sweep *sweep, u64 until_ns)
{
	guint count = 0;

	g_array_sort(sweep->moments, moment_compare);
	array_for_each(const struct moment, moment, sweep->moments) {
		if (moment->time_ns >= until_ns)
			break;
		moment_apply(sweep, moment);
		count++;
	}
	if (count)
		g_array_remove_range(sweep->moments, 0, count);
	sweep->sweep_at = 2 * sweep->moments->len + SWEEP_SIZE;
}

/* The length of a bucket: 1, 2 or 5 times a power of ten, for up to about MAX_BUCKETS. */
static u64 bucket_size(u64 duration_ns)
{
	static const u8 factors[] = { 1, 2, 5 };

	for (u64 power = NS_PER_US;; power *= 10)
		for (size_t i = 0; i < G_N_ELEMENTS(factors); i++)
			if (duration_ns / MAX_BUCKETS < power * factors[i])
				return power * factors[i];
}

static void capture_enter(struct sweep *sweep, u32 index)
{
	const struct capture_summary *capture =
		summary_capture(&sweep->result->data->summary, index);
	const struct filter *filter = sweep->result->data->options.filter;
	u64 last_ns = capture_elapsed_ns(capture, capture->state.last_ns);
	u64 until_ns = MIN(last_ns, filter->until_ns);
	u64 from_ns = MAX(last_ns - MIN(last_ns, capture_duration_ns(capture)), filter->from_ns);

	sweep_until(sweep, UINT64_MAX);
	sweep->capture = index;
	sweep->now_ns = sweep->start_ns = capture->capture_events.start_ns;
	sweep->end_ns = capture->state.last_ns;
	sweep->bucket_ns = bucket_size(until_ns - MIN(from_ns, until_ns));
}

static u32 row_key(const struct concurrency *result, const struct resolved_sample *resolved)
{
	if (result->by == BY_THREAD)
		return thread_table_thread(&result->data->threads, resolved);
	if (result->by == BY_MODULE)
		return frame_get(&result->data->frames, resolved->frames[0])->module;
	return resolved->frames[0];
}

static void sample_add(struct sweep *sweep, const struct resolved_sample *resolved)
{
	const struct concurrency *result = sweep->result;
	struct concurrency_row row = { .key = row_key(result, resolved) };
	struct moment moment = {
		.time_ns = resolved->sample->time_ns,
		.weight_ns = event_running_ns(
			summary_event(&result->data->summary, resolved->event), resolved->weight),
		.row = array_intern(result->rows, &sweep->rows, row.key, &row),
		.is_sample = true,
	};

	g_array_append_val(sweep->moments, moment);
}

static void sched_interval_add(struct sweep *sweep, const struct record_sched_interval *interval)
{
	struct moment ends[] = {
		{ MIN(interval->sample.time_ns, sweep->end_ns),
		  .state = sched_interval_state(interval) },
		{ MIN(sched_interval_end_ns(interval), sweep->end_ns),
		  .state = sched_interval_state(interval), .is_end = true },
	};

	if (ends[0].time_ns < ends[1].time_ns)
		g_array_append_vals(sweep->moments, ends, G_N_ELEMENTS(ends));
}

static void concurrency_add(void *aggregator, const struct resolved_sample *resolved)
{
	struct sweep *sweep = ((struct concurrency *)aggregator)->sweep;

	if (resolved->capture != sweep->capture)
		capture_enter(sweep, resolved->capture);
	if (resolved->interval)
		sched_interval_add(sweep, resolved->interval);
	else
		sample_add(sweep, resolved);
	if (sweep->moments->len >= sweep->sweep_at)
		sweep_until(sweep, capture_state(resolved->reader)->settled_ns);
}

static int row_compare(const void *a_data, const void *b_data)
{
	const struct concurrency_row *a = a_data, *b = b_data;

	return COMPARE(b->idle_ns, a->idle_ns)		   ?:
		       COMPARE(b->serial_ns, a->serial_ns) ?:
		       COMPARE(b->time_ns, a->time_ns)	   ?:
							     strverscmp(a->name, b->name);
}

static void concurrency_finish(void *aggregator)
{
	struct concurrency *result = aggregator;
	u32 count = 0;

	sweep_until(result->sweep, UINT64_MAX);
	row_context_init(&result->context, result->data, result->by);
	array_for_each(struct concurrency_row, row, result->rows) {
		row->name = row_identify(&result->context, row->key).name;
		if (row->samples)
			g_array_index(result->rows, struct concurrency_row, count++) = *row;
	}
	g_array_set_size(result->rows, count);
	g_array_sort(result->rows, row_compare);
	trust_init(&result->trust, result->data, result->data->running_event,
		   result->aggregator.needs);
}

struct concurrency *concurrency_new(struct dataset *data, enum grouping_id by, GError **error)
{
	struct concurrency *result;

	if (!summary_check_switches(&data->summary, error))
		return NULL;
	result = g_new(struct concurrency, 1);
	*result = (struct concurrency){
		{ NEED_RUNNING_SAMPLES | NEED_THREAD_STATES, concurrency_add, concurrency_finish },
		.data = data,
		.by = by,
		.levels = g_array_new(FALSE, TRUE, sizeof(struct concurrency_level)),
		.buckets = g_array_new(FALSE, FALSE, sizeof(struct concurrency_bucket)),
		.rows = g_array_new(FALSE, FALSE, sizeof(struct concurrency_row)),
		.sweep = g_new(struct sweep, 1),
	};
	pointers_for_each(struct capture_summary, capture, data->summary.captures)
		result->cpu_count = MAX(result->cpu_count, capture->switches.cpu_count);
	*result->sweep = (struct sweep){ result, g_array_new(FALSE, FALSE, sizeof(struct moment)) };
	capture_enter(result->sweep, 0);
	return result;
}

void concurrency_free(struct concurrency *concurrency)
{
	g_array_unref(concurrency->sweep->moments);
	table_deinit(&concurrency->sweep->rows);
	g_free(concurrency->sweep);
	g_array_unref(concurrency->levels);
	g_array_unref(concurrency->buckets);
	g_array_unref(concurrency->rows);
	row_context_deinit(&concurrency->context);
	trust_deinit(&concurrency->trust);
	g_free(concurrency);
}

u32 concurrency_shown_rows(const struct concurrency *concurrency,
			   const struct report_options *options)
{
	double all_ns = 0;
	u32 count = 0;

	array_for_each(const struct concurrency_row, row, concurrency->rows)
		all_ns += row->idle_ns;
	array_for_each(const struct concurrency_row, row, concurrency->rows)
		count += row_is_shown(options, count, all_ns > 0 ? row->idle_ns / all_ns : 1);
	return count;
}
