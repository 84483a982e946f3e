// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/waits/concurrency.h"
#include "analyze/waits/teams.h"

#define MAX_BUCKETS 64
#define SWEEP_SIZE 65536

/* A sample, or the beginning or end of a scheduling interval. */
struct moment {
	u64 time_ns;
	u64 weight_ns;
	u32 row;
	u32 thread;
	u32 sighting;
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
	struct sighter sighter;
	struct interner sighting_ids;
	GArray *sightings;
	struct teams *teams;

	u32 capture;
	u64 start_ns;
	u64 end_ns;
	u64 bucket_ns;
	u64 now_ns;
	u32 running;
	u32 ready;
	u32 existing;
};

/* The threads of one moment. */
struct crowd {
	u32 running;
	u32 ready;
	u32 spinning;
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

static struct crowd crowd_now(const struct sweep *sweep)
{
	struct spinners spinners = teams_spinners(sweep->teams);
	u32 spinning = MIN(spinners.running, sweep->running);

	return (struct crowd){ sweep->running - spinning,
			       sweep->ready - MIN(spinners.ready, sweep->ready), spinning };
}

static void bucket_add(struct concurrency_bucket *bucket, struct crowd crowd, u64 span_ns)
{
	bucket->elapsed_ns += span_ns;
	bucket->running_ns += crowd.running * span_ns;
	bucket->ready_ns += crowd.ready * span_ns;
	bucket->spinning_ns += crowd.spinning * span_ns;
	bucket->serial_ns += crowd.running + crowd.ready == 1 ? span_ns : 0;
}

static void time_pass(struct sweep *sweep, u64 time_ns)
{
	struct concurrency *result = sweep->result;
	struct crowd crowd = crowd_now(sweep);
	u32 active = crowd.running + crowd.ready;

	while (sweep->existing && sweep->now_ns < time_ns) {
		u64 elapsed_ns = sweep->now_ns - sweep->start_ns;
		struct concurrency_bucket *bucket = bucket_at(sweep, elapsed_ns);
		u64 span_ns = MIN(time_ns - sweep->now_ns, bucket->until_ns - elapsed_ns);

		bucket_add(bucket, crowd, span_ns);
		bucket_add(&result->all, crowd, span_ns);
		array_reach(result->levels, struct concurrency_level, crowd.running)->running_ns +=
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
	struct crowd crowd = crowd_now(sweep);
	u32 running = MAX(crowd.running, 1), active = MAX(crowd.running + crowd.ready, 1);
	u32 cpu_count = sweep->result->cpu_count;

	row->samples++;
	row->time_ns += sample->weight_ns;
	row->serial_ns += active == 1 ? sample->weight_ns : 0;
	row->idle_ns += (double)sample->weight_ns * (cpu_count - MIN(active, cpu_count)) / running;
	row->idle_ns = MIN(row->idle_ns, 0x1p63);
	row->crowd_ns += (double)sample->weight_ns * running;
}

static void moment_apply(struct sweep *sweep, const struct moment *moment)
{
	const struct sighting *sighting =
		&g_array_index(sweep->sightings, struct sighting, moment->sighting);
	u32 step = moment->is_end ? UINT32_MAX : 1;

	time_pass(sweep, moment->time_ns);
	if (moment->is_sample) {
		/* While switches were lost, nothing is known of other threads. */
		if (sweep->existing &&
		    !teams_add_sample(sweep->teams, moment->thread, moment->time_ns,
				      moment->weight_ns, sighting))
			sample_count(sweep, moment);
		return;
	}
	if (moment->is_end)
		teams_end_interval(sweep->teams, moment->thread, moment->time_ns);
	else
		teams_begin_interval(sweep->teams, moment->thread, moment->time_ns, moment->state,
				     sighting);
	sweep->existing += step;
	sweep->running += moment->state == STATE_RUNNING ? step : 0;
	sweep->ready += moment->state == STATE_READY ? step : 0;
}

static int moment_compare(const void *a_data, const void *b_data)
{
	const struct moment *a = a_data, *b = b_data;

	return COMPARE(a->time_ns, b->time_ns)		   ?:
		       COMPARE(a->is_sample, b->is_sample) ?:
							     COMPARE(b->is_end, a->is_end);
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

static struct moment moment_make(struct sweep *sweep, const struct resolved_sample *resolved)
{
	struct sighting sighting = sighter_read(&sweep->sighter, resolved);
	struct moment moment = {
		.time_ns = resolved->sample->time_ns,
		.thread = thread_table_thread(&sweep->result->data->threads, resolved),
		.sighting = interner_add(&sweep->sighting_ids, &sighting, sizeof(sighting)),
	};

	if (moment.sighting == sweep->sightings->len)
		g_array_append_val(sweep->sightings, sighting);
	teams_learn(sweep->teams, moment.thread, &sighting);
	return moment;
}

static void sample_add(struct sweep *sweep, const struct resolved_sample *resolved)
{
	const struct concurrency *result = sweep->result;
	struct concurrency_row row = { .key = row_key(result, resolved) };
	struct moment moment = moment_make(sweep, resolved);

	moment.weight_ns = event_running_ns(summary_event(&result->data->summary, resolved->event),
					    resolved->weight);
	moment.row = array_intern(result->rows, &sweep->rows, row.key, &row);
	moment.is_sample = true;
	g_array_append_val(sweep->moments, moment);
}

static void sched_interval_add(struct sweep *sweep, const struct resolved_sample *resolved)
{
	u64 end_ns = MIN(sched_interval_end_ns(resolved->interval), sweep->end_ns);
	struct moment moment = moment_make(sweep, resolved);

	if (moment.time_ns >= end_ns)
		return;
	moment.state = sched_interval_state(resolved->interval);
	g_array_append_val(sweep->moments, moment);
	moment.time_ns = end_ns;
	moment.is_end = true;
	g_array_append_val(sweep->moments, moment);
}

static void concurrency_add(void *aggregator, const struct resolved_sample *resolved)
{
	struct sweep *sweep = ((struct concurrency *)aggregator)->sweep;

	if (resolved->capture != sweep->capture)
		capture_enter(sweep, resolved->capture);
	if (resolved->interval)
		sched_interval_add(sweep, resolved);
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
	parallel_regions_finish(&result->regions, result->cpu_count, &result->trust);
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
	parallel_regions_init(&result->regions, data);
	*result->sweep = (struct sweep){
		result,
		g_array_new(FALSE, FALSE, sizeof(struct moment)),
		.sighter = { data },
		.sightings = g_array_new(FALSE, FALSE, sizeof(struct sighting)),
		.teams = teams_new(&data->threads, &result->regions),
	};
	capture_enter(result->sweep, 0);
	return result;
}

void concurrency_free(struct concurrency *concurrency)
{
	g_array_unref(concurrency->sweep->moments);
	table_deinit(&concurrency->sweep->rows);
	sighter_deinit(&concurrency->sweep->sighter);
	interner_deinit(&concurrency->sweep->sighting_ids);
	g_array_unref(concurrency->sweep->sightings);
	teams_free(concurrency->sweep->teams);
	g_free(concurrency->sweep);
	parallel_regions_deinit(&concurrency->regions);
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
