// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/diff/paths.h"

struct path_amounts {
	struct amount sides[DIFF_SIDES];
};

static void side_merge(struct profile *merged, const struct diff *diff, int side)
{
	struct profile *profile = diff->sides[side].profile;
	/* Once a node is merged, it is replaced with its id in @merged. */
	u32 *ids = (void *)profile->stacks.nodes->data;
	struct stacks *stacks = &merged->stacks;
	struct label_set labels = { { [LABEL_EVENT] = side } };

	ids[STACK_EMPTY] = STACK_EMPTY;
	for (u32 id = STACK_EMPTY + 1; id < profile->stacks.nodes->len; id++) {
		struct stack_node node = stacks_node(&profile->stacks, id);
		u32 row = MIN(diff->matches.frame_rows[side][node.frame], diff->rows->len);
		/* If only one side has stacks, drops the callers, which would look like changes. */
		u32 caller = diff->has_totals ? ids[node.parent] : STACK_EMPTY;
		bool is_within = diff->options.by_module && caller != STACK_EMPTY &&
				 stacks_node(stacks, caller).frame == row;

		ids[id] = is_within ? caller : stacks_child(stacks, caller, row);
	}
	g_array_append_val(merged->labels.sets, labels);
	array_for_each(struct cell, cell, profile->cells) {
		struct cell merged_cell = { side, ids[cell->stack], cell->tally };

		g_array_append_val(merged->cells, merged_cell);
	}
	stacks_deinit(&profile->stacks);
	stacks_init(&profile->stacks);
}

struct profile *diff_profiles_merge(const struct diff *diff)
{
	struct profile *merged = profile_new(NULL, 0, STACKS_OF_FRAMES);

	for (int side = 0; side < DIFF_SIDES; side++)
		side_merge(merged, diff, side);
	return merged;
}

static u32 cell_stack(const struct profile *merged, u32 index)
{
	return g_array_index(merged->cells, struct cell, index).stack;
}

static void path_add(GArray *amounts, u32 path, const struct diff *diff,
		     const struct profile *merged, u32 index)
{
	u32 side = g_array_index(merged->cells, struct cell, index).labels;
	u32 first = side == DIFF_AFTER ? diff->sides[DIFF_BEFORE].profile->cells->len : 0;
	const struct profile *profile = diff->sides[side].profile;
	const struct cell *cell = &g_array_index(profile->cells, struct cell, index - first);

	diff_cell_add(&array_reach(amounts, struct path_amounts, path)->sides[side], diff,
		      (int)side, cell);
}

static u64 path_samples(const GArray *amounts, u32 path)
{
	return amounts_samples(g_array_index(amounts, struct path_amounts, path).sides);
}

static double least_samples(const struct diff *diff)
{
	return MAX(DIFF_PATH_LEAST_SHARE * (double)amounts_samples(diff->whole.amounts), 1);
}

static void samples_add(u32 *sum, u64 samples)
{
	*sum = (u32)MIN(*sum + samples, UINT32_MAX);
}

/* Only the paths that will be judged get amounts. Returns the samples of all paths. */
static u64 roots_follow(GArray *amounts, struct stacks *paths, const struct diff *diff,
			const struct profile *merged)
{
	const struct stacks *stacks = &merged->stacks;
	g_autofree u32 *slots = g_new0(u32, stacks->nodes->len); /* samples, and then the path */
	double least = MIN(least_samples(diff), UINT32_MAX);
	u64 all = 0;

	array_for_each(struct cell, cell, merged->cells)
		samples_add(&slots[cell->stack], cell->tally.samples);
	for (u32 id = stacks->nodes->len - 1; id > STACK_EMPTY; id--) {
		samples_add(&slots[stacks_node(stacks, id).parent], slots[id]);
		all += slots[id];
	}
	slots[STACK_EMPTY] = STACK_EMPTY;
	for (u32 id = STACK_EMPTY + 1; id < stacks->nodes->len; id++) {
		struct stack_node node = stacks_node(stacks, id);

		slots[id] = (double)slots[id] < least ?
				    slots[node.parent] :
				    stacks_child(paths, slots[node.parent], node.frame);
	}
	for (u32 i = 0; i < merged->cells->len; i++)
		for (u32 path = slots[cell_stack(merged, i)]; path != STACK_EMPTY;
		     path = stacks_node(paths, path).parent)
			path_add(amounts, path, diff, merged, i);
	return all;
}

/* Walks from the leaves a level at a time. Such paths share little, so light ones are dropped. */
static u64 leaves_follow(GArray *amounts, struct stacks *paths, const struct diff *diff,
			 const struct profile *merged)
{
	double least = least_samples(diff);
	u64 all = 0;
	u32 count = merged->cells->len;
	g_autofree struct walker {
		u32 cell;
		u32 rest; /* the stack that is still to be walked */
		u32 path;
	} *walkers = g_new(struct walker, count);

	for (u32 i = 0; i < count; i++)
		walkers[i] = (struct walker){ i, cell_stack(merged, i), STACK_EMPTY };
	while (count) {
		u32 kept = 0;

		for (struct walker *walker = walkers; walker < walkers + count; walker++) {
			struct stack_node node = stacks_node(&merged->stacks, walker->rest);

			walker->rest = node.parent;
			walker->path = stacks_child(paths, walker->path, node.frame);
			path_add(amounts, walker->path, diff, merged, walker->cell);
		}
		for (u32 i = 0; i < count; i++)
			if (walkers[i].rest != STACK_EMPTY &&
			    (double)path_samples(amounts, walkers[i].path) >= least)
				walkers[kept++] = walkers[i];
		count = kept;
	}
	for (u32 path = 0; path < amounts->len; path++)
		all += path_samples(amounts, path);
	return all;
}

/* The sign of each path's change. Like rows, paths share the risk by their samples. */
static int *signs_find(const struct diff *diff, const GArray *amounts, u64 all)
{
	double least = least_samples(diff);
	int *signs = g_new0(int, amounts->len);

	for (u32 id = 0; id < amounts->len; id++) {
		u64 samples = path_samples(amounts, id);
		struct change change;

		if ((double)samples < least)
			continue;
		change = change_estimate(g_array_index(amounts, struct path_amounts, id).sides,
					 diff->noises,
					 (1 - diff->options.confidence) * share_of(samples, all),
					 diff->options.drift);
		signs[id] = (change.low > 0) - (change.high < 0);
	}
	return signs;
}

static GArray *changes_list(const struct stacks *paths, const int *signs, u32 count)
{
	GArray *changes = g_array_new(FALSE, FALSE, sizeof(struct path_change));
	g_autofree bool *leads = g_new0(bool, count);
	g_autofree u32 *numbers = g_new0(u32, count);

	for (u32 id = count - 1; id > STACK_EMPTY; id--)
		leads[stacks_node(paths, id).parent] |= leads[id] || signs[id];
	for (u32 id = STACK_EMPTY + 1; id < count; id++) {
		struct stack_node node = stacks_node(paths, id);
		struct path_change change = { numbers[node.parent], node.frame, signs[id] };

		if (leads[id] || signs[id])
			numbers[id] = g_array_append_val(changes, change)->len;
	}
	return changes;
}

GArray *diff_paths_judge(const struct diff *diff, const struct profile *merged, bool from_leaves)
{
	g_autoptr(GArray) amounts = g_array_new(FALSE, TRUE, sizeof(struct path_amounts));
	g_autofree int *signs = NULL;
	struct stacks paths;
	GArray *changes;
	u64 all;

	stacks_init(&paths);
	g_array_set_size(amounts, STACK_EMPTY + 1);
	all = (from_leaves ? leaves_follow : roots_follow)(amounts, &paths, diff, merged);
	signs = signs_find(diff, amounts, all);
	changes = changes_list(&paths, signs, amounts->len);
	stacks_deinit(&paths);
	return changes;
}
