// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/physical_frames.h"
#include "analyze/profile.h"

inline struct cell_key profile_key(struct profile *profile, const struct resolved_sample *resolved)
{
	struct cell_key key = { labels_read(&profile->labels, resolved), STACK_EMPTY };
	GArray *physical = profile->physical_frames;

	if (profile->stack_kind == STACKS_OF_FRAMES) {
		key.stack = stacks_add_like(&profile->stacks, resolved->frames, resolved->depth,
					    resolved->likeness);
	} else if (profile->stack_kind == STACKS_OF_PHYSICAL_FRAMES) {
		physical_frames_list(&profile->data->frames, resolved, physical);
		key.stack = stacks_add(&profile->stacks, (void *)physical->data, physical->len);
	}
	return key;
}

inline u32 profile_count(struct profile *profile, struct cell_key key, u64 weight)
{
	u32 index = array_intern(profile->cells, &profile->cell_indexes,
				 (u64)key.labels << 32 | key.stack,
				 &(struct cell){ key.labels, key.stack });
	struct cell *cell = &g_array_index(profile->cells, struct cell, index);

	tally_add(&cell->tally, (struct tally){ 1, weight });
	cell->squares += (double)weight * (double)weight;
	return index;
}

static void profile_add(void *profile, const struct resolved_sample *resolved)
{
	profile_count(profile, profile_key(profile, resolved), resolved->weight);
}

void profile_finish(void *profile)
{
	table_deinit(&((struct profile *)profile)->cell_indexes);
	table_deinit(&((struct profile *)profile)->labels.set_ids);
}

struct profile *profile_new(struct dataset *data, u32 labels, enum profile_stacks stack_kind)
{
	struct profile *profile = g_new(struct profile, 1);

	*profile = (struct profile){
		{ NEED_SAMPLES, profile_add, profile_finish },
		.data = data,
		.stack_kind = stack_kind,
		.cells = g_array_new(FALSE, FALSE, sizeof(struct cell)),
		.physical_frames = g_array_new(FALSE, FALSE, sizeof(u32)),
	};
	labels_init(&profile->labels, data, labels);
	stacks_init(&profile->stacks);
	return profile;
}

void profile_free(struct profile *profile)
{
	profile_finish(profile);
	labels_deinit(&profile->labels);
	stacks_deinit(&profile->stacks);
	g_array_unref(profile->cells);
	g_array_unref(profile->physical_frames);
	g_free(profile);
}
