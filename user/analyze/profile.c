// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/profile.h"
#include "analyze/sample_origin.h"

/* A context's key has 24 bits for it. Later runs count as the last. */

/* Needed only while hits are added. Values are one more than the index. */
struct indexes {
	struct table runs;
	struct table contexts;
	struct table cells;
	struct table roles; /* for hit_origin_find() */
};

static u32 hit_group(struct profile *profile, struct indexes *indexes, const struct hit *hit)
{
	struct cast *cast = &profile->scan->cast;

	switch (profile->options.grouping) {
	case GROUP_THREAD_NAME:
		return interner_add_text(&cast->names, scene_thread_name(&hit->scene));
	case GROUP_THREAD:
		return cast_thread(cast, hit->sample, &hit->scene);
	case GROUP_PROCESS:
		return cast_process(cast, hit->sample, &hit->scene);
	case GROUP_TASK:
		return cast_task(cast, &hit->scene);
	case GROUP_CPU:
		return hit->sample->cpu;
	case GROUP_ORIGIN:
		return hit_origin_find(profile->scan->resolver, &indexes->roles, hit);
	default:
		return 0;
	}
}

static u32 hit_run(struct profile *profile, struct indexes *indexes, const struct hit *hit)
{
	/* The moment before the first run is no run of its own. */
	u64 key = (u64)hit->capture << 32 | (u32)MAX(hit->scene.run, 1);
	u64 found = table_get(&indexes->runs, key);

	if (!found) {
		found = profile->run_count = MIN(profile->run_count + 1, MAX_RUNS);
		table_put(&indexes->runs, key, found);
	}
	return (u32)(found - 1);
}

static u32 hit_context(struct profile *profile, struct indexes *indexes, const struct hit *hit)
{
	struct context context = {
		.event = hit->event,
		.run = profile->options.keeps_runs ? hit_run(profile, indexes, hit) : 0,
		.group = hit_group(profile, indexes, hit),
	};
	u64 key = (u64)context.group << 32 | (u64)context.run << 8 | context.event;
	u64 found = table_get(&indexes->contexts, key);

	G_STATIC_ASSERT(SUMMARY_MAX_EVENTS <= 1 << 8);
	if (!found) {
		found = g_array_append_val(profile->contexts, context)->len;
		table_put(&indexes->contexts, key, found);
	}
	return (u32)(found - 1);
}

static void hit_add(struct profile *profile, struct indexes *indexes, const struct hit *hit)
{
	struct cell cell = { .context = hit_context(profile, indexes, hit), .stack = STACK_EMPTY };
	u64 key, found;

	if (profile->options.keeps_stacks)
		cell.stack = stacks_add(&profile->stacks, hit->frames, hit->depth);
	key = (u64)cell.context << 32 | cell.stack;
	found = table_get(&indexes->cells, key);
	if (!found) {
		found = g_array_append_val(profile->cells, cell)->len;
		table_put(&indexes->cells, key, found);
	}
	tally_add(&g_array_index(profile->cells, struct cell, found - 1).tally,
		  (struct tally){ 1, hit->weight });
	g_array_index(profile->cells, struct cell, found - 1).squares +=
		(double)hit->weight * (double)hit->weight;
}

struct profile *profile_new(struct scan *scan, const struct profile_options *options)
{
	struct profile *profile = g_new0(struct profile, 1);
	struct indexes indexes = {};

	profile->scan = scan;
	profile->options = *options;
	profile->contexts = g_array_new(FALSE, FALSE, sizeof(struct context));
	profile->cells = g_array_new(FALSE, FALSE, sizeof(struct cell));
	stacks_init(&profile->stacks);
	for (const struct hit *hit; (hit = scan_next(scan));)
		hit_add(profile, &indexes, hit);
	table_deinit(&indexes.runs);
	table_deinit(&indexes.contexts);
	table_deinit(&indexes.cells);
	table_deinit(&indexes.roles);
	return profile;
}

void profile_free(struct profile *profile)
{
	stacks_deinit(&profile->stacks);
	g_array_unref(profile->contexts);
	g_array_unref(profile->cells);
	g_free(profile);
}
