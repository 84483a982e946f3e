// SPDX-License-Identifier: GPL-2.0-only
/* The concurrency view of `blip report` as JSON or CSV, and its part on OpenMP alone. */
#include "analyze/waits/concurrency.h"
#include "output/json/rows.h"
#include "output/json/summary.h"
#include "output/writers.h"

static json_t *row_json(const struct concurrency *concurrency, const struct concurrency_row *row)
{
	const struct dataset *data = concurrency->data;
	json_t *object = json_object();

	json_set_text(object, "name", row->name);
	if (concurrency->by == BY_THREAD)
		json_set_count(object, "tid",
			       row->name ? thread_get(&data->threads, row->key)->tid : 0);
	else if (concurrency->by != BY_MODULE)
		json_set_text(object, "module",
			      module_get(&data->frames, frame_get(&data->frames, row->key)->module)
				      ->name);
	json_set_count(object, "samples", row->samples);
	json_set_count(object, "time_ns", row->time_ns);
	json_set_count(object, "serial_ns", row->serial_ns);
	json_set_count(object, "idle_cpu_ns", (u64)row->idle_ns);
	json_set_real(object, "running", row_mean_running(row));
	return object;
}

static void bucket_set(json_t *object, const struct concurrency_bucket *bucket)
{
	json_set_count(object, "elapsed_ns", bucket->elapsed_ns);
	json_set_real(object, "running", bucket_mean_running(bucket));
	json_set_real(object, "ready", share_of(bucket->ready_ns, bucket->elapsed_ns));
	json_set_real(object, "spinning", share_of(bucket->spinning_ns, bucket->elapsed_ns));
	json_set_count(object, "serial_ns", bucket->serial_ns);
	json_set_real(object, "serial_share", bucket_serial_share(bucket));
}

static void levels_and_timeline_set(json_t *head, const struct concurrency *concurrency)
{
	json_t *array = json_set_array(head, "levels");

	array_for_each(const struct concurrency_level, level, concurrency->levels) {
		json_t *object = json_add_object(array);

		json_set_count(object, "threads", json_array_size(array) - 1);
		json_set_count(object, "running_ns", level->running_ns);
		json_set_count(object, "active_ns", level->active_ns);
	}
	array = json_set_array(head, "timeline");
	array_for_each(const struct concurrency_bucket, bucket, concurrency->buckets) {
		json_t *object = json_add_object(array);

		json_set_count(object, "capture", bucket->capture);
		json_set_count(object, "from_ns", bucket->from_ns);
		json_set_count(object, "until_ns", bucket->until_ns);
		bucket_set(object, bucket);
	}
}

static json_t *region_json(const struct parallel_region *region)
{
	static const char *const keys[TIME_COUNT] = {
		[TIME_ELAPSED] = "elapsed_ns",	     [TIME_SPIN] = "barrier_spin_ns",
		[TIME_SLEEP] = "barrier_sleep_ns",   [TIME_WORK] = "work_ns",
		[TIME_OVERHEAD] = "overhead_ns",     [TIME_READY] = "ready_ns",
		[TIME_BLOCKED] = "blocked_ns",	     [TIME_LOCK_SPIN] = "lock_spin_ns",
		[TIME_LOCK_SLEEP] = "lock_sleep_ns",
	};
	json_t *object = json_object();

	json_set_text(object, "function", region->name.function);
	json_set_text(object, "outlined", region->name.outlined);
	json_set_text(object, "module", region->name.module);
	json_set_text(object, "file", region->name.file);
	json_set_count_if(object, "line", region->name.line, region->name.line);
	json_set_real(object, "threads", region->threads);
	json_set_real(object, "imbalance", region->imbalance);
	json_set_flag(object, "starved", region->is_starved);
	json_set_count(object, "gain_ns", ns_of(region->gain_ns));
	for (size_t i = 0; i < TIME_COUNT; i++)
		if (keys[i])
			json_set_count(object, keys[i], ns_of(region->times[i]));
	return object;
}

static const struct parallel_region *region_get(const struct concurrency *concurrency, u32 index)
{
	return &g_array_index(concurrency->regions.rows, struct parallel_region, index);
}

static json_t *head_begin(const struct concurrency *concurrency, const char *view)
{
	const struct parallel_regions *regions = &concurrency->regions;
	const struct summary *summary = &concurrency->data->summary;
	json_t *head = json_object(), *spin;

	json_set_text(head, "view", view);
	json_set_text(head, "by", groupings[concurrency->by].name);
	summary_json_set(head, summary);
	switches_json_set(head, summary);
	json_set_count(head, "cpus", concurrency->cpu_count);
	spin = json_set_object(head, "spin");
	json_set_count(spin, "cpu_ns", ns_of(regions->cpu_ns));
	json_set_count(spin, "barrier_ns", ns_of(regions->barrier_spin_ns));
	json_set_count(spin, "lock_ns", ns_of(regions->lock_spin_ns));
	json_set_count(spin, "idle_ns", ns_of(regions->idle_spin_ns));
	trust_json_set(head, &concurrency->trust, summary);
	return head;
}

static json_t *head_json(const struct concurrency *concurrency,
			 const struct report_options *options)
{
	json_t *head = head_begin(concurrency, "concurrency"), *regions;

	bucket_set(head, &concurrency->all);
	levels_and_timeline_set(head, concurrency);
	regions = json_set_array(head, "parallel_regions");
	for (u32 i = 0; i < parallel_regions_shown(&concurrency->regions, options); i++)
		json_array_append_new(regions, region_json(region_get(concurrency, i)));
	return head;
}

void openmp_write_json(const struct printer *out, const struct concurrency *concurrency,
		       const struct report_options *options)
{
	json_t *head = out->format == FORMAT_CSV ? region_json(&(struct parallel_region){}) :
						   head_begin(concurrency, "openmp");
	struct row_writer rows = rows_begin(out, head, "rows");

	for (u32 i = 0; i < parallel_regions_shown(&concurrency->regions, options); i++)
		rows_add(&rows, region_json(region_get(concurrency, i)));
	rows_end(&rows);
}

void concurrency_write_json(const struct printer *out, const struct concurrency *concurrency,
			    const struct report_options *options)
{
	u32 count = concurrency_shown_rows(concurrency, options);
	json_t *head = out->format == FORMAT_CSV ?
			       row_json(concurrency, &(struct concurrency_row){}) :
			       head_json(concurrency, options);
	struct row_writer rows = rows_begin(out, head, "rows");

	for (u32 i = 0; i < count; i++)
		rows_add(&rows, row_json(concurrency, &g_array_index(concurrency->rows,
								     struct concurrency_row, i)));
	rows_end(&rows);
}
