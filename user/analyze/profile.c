// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/profile.h"
#include "analyze/sample_origin.h"

/* A context's key has 24 bits for it. Later runs count as the last. */

/* Needed only while hits are added. Values are one more than the index. */
struct indexes {
	struct table runs;
	struct table contexts;
	struct table cells;
	struct table roles; /* for sample_origin_find() */
};

static u32 hit_group(struct profile *profile, struct indexes *indexes,
		     const struct resolved_sample *resolved)
{
	struct thread_table *threads = &profile->scan->threads;

	switch (profile->options.grouping) {
	case GROUP_THREAD_NAME:
		return interner_add_text(&threads->names, context_thread_name(&resolved->context));
	case GROUP_THREAD:
		return thread_table_thread(threads, resolved->sample, &resolved->context);
	case GROUP_PROCESS:
		return thread_table_process(threads, resolved->sample, &resolved->context);
	case GROUP_TASK:
		return thread_table_task(threads, &resolved->context);
	case GROUP_CPU:
		return resolved->sample->cpu;
	case GROUP_ORIGIN:
		return sample_origin_find(profile->scan->resolver, &indexes->roles, resolved);
	default:
		return 0;
	}
}

static u32 hit_run(struct profile *profile, struct indexes *indexes,
		   const struct resolved_sample *resolved)
{
	/* The moment before the first run is no run of its own. */
	u64 key = (u64)resolved->capture << 32 | (u32)MAX(resolved->context.run, 1);
	u64 found = table_get(&indexes->runs, key);

	if (!found) {
		found = profile->run_count = MIN(profile->run_count + 1, MAX_RUNS);
		table_put(&indexes->runs, key, found);
	}
	return (u32)(found - 1);
}

static u32 hit_context(struct profile *profile, struct indexes *indexes,
		       const struct resolved_sample *resolved)
{
	struct context context = {
		.event = resolved->event,
		.run = profile->options.keeps_runs ? hit_run(profile, indexes, resolved) : 0,
		.group = hit_group(profile, indexes, resolved),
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

static void hit_add(struct profile *profile, struct indexes *indexes,
		    const struct resolved_sample *resolved)
{
	struct cell cell = { .context = hit_context(profile, indexes, resolved),
			     .stack = STACK_EMPTY };
	u64 key, found;

	if (profile->options.keeps_stacks)
		cell.stack = stacks_add(&profile->stacks, resolved->frames, resolved->depth);
	key = (u64)cell.context << 32 | cell.stack;
	found = table_get(&indexes->cells, key);
	if (!found) {
		found = g_array_append_val(profile->cells, cell)->len;
		table_put(&indexes->cells, key, found);
	}
	tally_add(&g_array_index(profile->cells, struct cell, found - 1).tally,
		  (struct tally){ 1, resolved->weight });
	g_array_index(profile->cells, struct cell, found - 1).squares +=
		(double)resolved->weight * (double)resolved->weight;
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
	for (const struct resolved_sample *resolved; (resolved = scan_next(scan));)
		hit_add(profile, &indexes, resolved);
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
