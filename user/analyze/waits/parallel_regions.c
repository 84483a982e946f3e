// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/waits/parallel_regions.h"

/* Regions are short if this share of the samples differs from the thread's last. */
#define SHORT_CHANGE_SHARE 0.25
/* With this share of their time spent waiting for a CPU, threads mostly wait for that of others. */
#define STARVED_SHARE 0.1

struct region_cell {
	struct region_key key;
	double times[TIME_COUNT];
};

struct region_sums {
	struct dataset *data;
	struct interner cell_ids;
	GArray *cells;
	struct table bodies; /* by site, or by itself without stacks: the body */
	GStringChunk *texts;
	u64 samples;
	u64 changes;
	u64 samples_without_stacks;
};

/* The threads that had work in a region. */
struct region_crew {
	u32 primaries;
	u32 workers;
	u64 most_ns; /* the CPU time of the busiest */
};

/* What it takes to give cells their rows. */
struct row_finder {
	struct parallel_regions *regions;
	struct interner row_ids;
	struct table rows;  /* by a key's region: its row + 1 */
	struct table pairs; /* by clue << 32 | row: the ns for which they surely went together */
	struct table usual; /* by clue: the row + 1 with most of those */
};

void parallel_regions_init(struct parallel_regions *regions, struct dataset *data)
{
	*regions = (struct parallel_regions){
		g_array_new(FALSE, FALSE, sizeof(struct parallel_region)),
		.sums = g_new(struct region_sums, 1),
	};
	*regions->sums = (struct region_sums){
		data,
		.cells = g_array_new(FALSE, TRUE, sizeof(struct region_cell)),
		.texts = g_string_chunk_new(KIB),
	};
}

void parallel_regions_deinit(struct parallel_regions *regions)
{
	interner_deinit(&regions->sums->cell_ids);
	g_array_unref(regions->sums->cells);
	table_deinit(&regions->sums->bodies);
	g_string_chunk_free(regions->sums->texts);
	g_free(regions->sums);
	g_array_unref(regions->rows);
}

double *parallel_regions_times(struct parallel_regions *regions, struct region_key key)
{
	u32 id = interner_add(&regions->sums->cell_ids, &key, sizeof(key));
	struct region_cell *cell = array_reach(regions->sums->cells, struct region_cell, id);

	cell->key = key;
	return cell->times;
}

void parallel_regions_add_sample(struct parallel_regions *regions, const struct sighting *seen,
				 const struct sighting *before, u64 weight_ns, bool has_stacks)
{
	struct region_sums *sums = regions->sums;
	u32 region = has_stacks ? seen->site : seen->clue;

	regions->cpu_ns += (double)weight_ns;
	if (activity_waits(seen->activity))
		*(seen->activity == ACTIVITY_LOCK ? &regions->lock_spin_ns :
						    &regions->idle_spin_ns) += (double)weight_ns;
	if (region && seen->clue_is_body)
		table_put(&sums->bodies, region, seen->clue);
	sums->samples++;
	sums->samples_without_stacks += !has_stacks;
	sums->changes += activity_waits(seen->activity) != activity_waits(before->activity) ||
			 seen->site != before->site ||
			 (seen->clue_is_body && before->clue_is_body && seen->clue != before->clue);
}

static struct parallel_region *row_get(const struct parallel_regions *regions, u32 row)
{
	return &g_array_index(regions->rows, struct parallel_region, row);
}

/* The copies of a region that inlining makes are one row. */
static u32 row_of(struct row_finder *finder, u32 region)
{
	struct region_sums *sums = finder->regions->sums;
	u32 body = (u32)table_get(&sums->bodies, region), row;
	struct region_name named = { "[unknown regions]" };
	g_autofree char *key = NULL;

	if (table_get(&finder->rows, region))
		return (u32)table_get(&finder->rows, region) - 1;
	if (region != REGION_UNKNOWN)
		region_name_find(&named, sums->data->resolver, region == body ? 0 : region, body,
				 sums->texts);
	key = g_strdup_printf("%s %s %s:%u %u", named.module ?: "",
			      named.outlined ?: named.function, named.file ?: "", named.line,
			      named.line     ? 0 :
			      named.outlined ? body :
					       region);
	row = interner_add_text(&finder->row_ids, key);
	if (row == finder->regions->rows->len)
		g_array_append_val(finder->regions->rows, ((struct parallel_region){ named }));
	table_put(&finder->rows, region, row + 1);
	return row;
}

static u64 pair_key(u32 clue, u32 row)
{
	return (u64)clue << 32 | row;
}

/* With stacks, only the thread that starts a region shows which it is in. */
static void pair_learn(struct row_finder *finder, const struct region_cell *cell)
{
	const struct region_key *key = &cell->key;
	bool is_body = table_get(&finder->regions->sums->bodies, key->region) == key->region;
	u32 row, usual = (u32)table_get(&finder->usual, key->clue);
	u64 time_ns;

	if (!key->clue || key->region == REGION_UNKNOWN || (key->is_worker && !is_body))
		return;
	row = row_of(finder, key->region);
	time_ns = table_get(&finder->pairs, pair_key(key->clue, row)) +
		  (u64)MIN(cell->times[TIME_WORK], 0x1p48) + 1;
	table_put(&finder->pairs, pair_key(key->clue, row), time_ns);
	if (!usual || time_ns > table_get(&finder->pairs, pair_key(key->clue, usual - 1)))
		table_put(&finder->usual, key->clue, row + 1);
}

/* The region that was seen last may be over by now; the function that runs tells more. */
static u32 cell_row(struct row_finder *finder, const struct region_key *key)
{
	u32 usual = (u32)table_get(&finder->usual, key->clue), latest;

	if (key->clue && table_get(&finder->regions->sums->bodies, key->clue) == key->clue)
		return row_of(finder, key->clue);
	if (key->region == REGION_UNKNOWN && usual)
		return usual - 1;
	latest = row_of(finder, key->region);
	return usual && !table_get(&finder->pairs, pair_key(key->clue, latest)) ? usual - 1 :
										  latest;
}

/* Returns a struct region_crew for each row. */
static GArray *rows_sum(struct parallel_regions *regions)
{
	GArray *crews = g_array_new(FALSE, TRUE, sizeof(struct region_crew));
	struct row_finder finder = { regions };
	g_auto(Table) loads = {}; /* by thread and row: its CPU time + 1 */

	array_for_each(const struct region_cell, cell, regions->sums->cells)
		pair_learn(&finder, cell);
	array_for_each(const struct region_cell, cell, regions->sums->cells) {
		u32 row = cell_row(&finder, &cell->key);
		struct region_crew *crew = array_reach(crews, struct region_crew, row);
		u64 key = pair_key(cell->key.thread, row), load_ns = table_get(&loads, key);

		for (size_t i = 0; i < TIME_COUNT; i++)
			row_get(regions, row)->times[i] += cell->times[i];
		/* Nothing but the runtime's own code shows no part in the region. */
		if (cell->key.is_worker && !cell->key.clue)
			continue;
		*(cell->key.is_worker ? &crew->workers : &crew->primaries) += !load_ns;
		load_ns = MAX(ns_of((double)load_ns + cell->times[TIME_SAMPLED]), 1);
		table_put(&loads, key, load_ns);
		crew->most_ns = MAX(crew->most_ns, load_ns);
	}
	interner_deinit(&finder.row_ids);
	table_deinit(&finder.rows);
	table_deinit(&finder.pairs);
	table_deinit(&finder.usual);
	return crews;
}

/*
 * A worker's wait does not show whose barrier it is at. So a region's waits are what is left of
 * its threads' time, which holds however short it is. What was seen only tells spin from sleep.
 */
static double waits_derive(struct parallel_region *row)
{
	double *times = row->times, seen_ns = times[TIME_SPIN] + times[TIME_SLEEP];
	double wait_ns = row->threads * times[TIME_ELAPSED];

	for (size_t i = TIME_WORK; i < TIME_COUNT; i++)
		wait_ns -= times[i];
	wait_ns = seen_ns > 0 ? MAX(wait_ns, 0) : 0;
	times[TIME_SPIN] = wait_ns > 0 ? wait_ns * times[TIME_SPIN] / seen_ns : 0;
	times[TIME_SLEEP] = MAX(wait_ns - times[TIME_SPIN], 0);
	return wait_ns;
}

/* A worker that had no work is no loss if it was left out, or had no CPU to work on. */
static double team_size(const double *times, const struct region_crew *crew, u32 cpu_count)
{
	bool leaves_out = 2 * times[TIME_IDLE] > times[TIME_SPIN] + times[TIME_SLEEP];

	return 1 + MIN(times[TIME_WORKERS] / times[TIME_ELAPSED],
		       leaves_out ? crew->workers : MAX(crew->workers, cpu_count - 1));
}

static void row_weigh(struct parallel_region *row, const struct region_crew *crew, u32 cpu_count)
{
	double elapsed_ns = row->times[TIME_ELAPSED], work_ns = row->times[TIME_SAMPLED], wait_ns;

	row->threads = team_size(row->times, crew, cpu_count);
	row->is_starved = row->times[TIME_STARVED] > STARVED_SHARE * row->threads * elapsed_ns;
	wait_ns = waits_derive(row);
	if (row->is_starved) {
		elapsed_ns = (double)crew->most_ns * crew->primaries;
		wait_ns = work_ns > 0 ? MAX(row->threads * elapsed_ns - work_ns, 0) : 0;
	}
	row->imbalance = wait_ns / (row->threads * elapsed_ns);
	row->gain_ns = MIN(wait_ns / row->threads, MAX(elapsed_ns - work_ns / cpu_count, 0));
}

static int row_compare(const void *a_data, const void *b_data)
{
	const struct parallel_region *a = a_data, *b = b_data;

	return COMPARE(b->gain_ns, a->gain_ns) ?:
		       COMPARE(b->times[TIME_ELAPSED], a->times[TIME_ELAPSED]);
}

static void caveats_add(const struct parallel_regions *regions, struct trust *trust)
{
	const struct region_sums *sums = regions->sums;
	u32 starved = 0;

	array_for_each(const struct parallel_region, row, regions->rows)
		starved += row->is_starved;
	if (starved)
		trust_add(
			trust, CAVEAT_NOTE,
			"in %u of %u parallel regions threads had to wait for a CPU, so their imbalance (~) only compares each thread's CPU time in all; use fewer threads, or a quieter machine",
			starved, regions->rows->len);
	if (regions->rows->len && 2 * sums->samples_without_stacks > sums->samples)
		trust_add(
			trust, CAVEAT_NOTE,
			"no stack shows where parallel regions begin and end, so they are told by the functions that ran; %s",
			summary_capture(&sums->data->summary, 0)->setup.call_graph ==
					CALL_GRAPH_NONE ?
				"record with -g" :
				"it takes -g, and symbols for an OpenMP library that is linked statically");
	if (regions->rows->len && share_of(sums->changes, sums->samples) > SHORT_CHANGE_SHARE)
		trust_add(
			trust, CAVEAT_NOTE,
			"parallel regions last only a sample or two, which blurs how many threads had work at once; record with a shorter --interval");
}

void parallel_regions_finish(struct parallel_regions *regions, u32 cpu_count, struct trust *trust)
{
	g_autoptr(GArray) crews = rows_sum(regions);
	u32 count = 0;

	array_for_each(struct parallel_region, row, regions->rows) {
		if (row->times[TIME_ELAPSED] <= 0)
			continue;
		row_weigh(row, &g_array_index(crews, struct region_crew, row - row_get(regions, 0)),
			  MAX(cpu_count, 1));
		regions->barrier_spin_ns += row->times[TIME_SPIN];
		*row_get(regions, count++) = *row;
	}
	g_array_set_size(regions->rows, count);
	g_array_sort(regions->rows, row_compare);
	regions->barrier_spin_ns = MIN(regions->barrier_spin_ns, regions->idle_spin_ns);
	regions->idle_spin_ns -= regions->barrier_spin_ns;
	caveats_add(regions, trust);
}

u32 parallel_regions_shown(const struct parallel_regions *regions,
			   const struct report_options *options)
{
	return MIN(regions->rows->len, options->limit ?: UINT32_MAX);
}
