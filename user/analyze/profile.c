// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/physical_frames.h"
#include "analyze/profile.h"

/* From this many on, the stacks no longer fit in a CPU's cache. */
#define NODES_FOR_THREAD 32768

static inline struct summand summand_of(struct profile *profile,
					const struct resolved_sample *resolved)
{
	struct summand summand = { resolved->weight, labels_read(&profile->labels, resolved) };
	GArray *physical = profile->physical_frames;

	if (profile->stack_kind == STACKS_OF_FRAMES) {
		summand.frames = resolved->frames;
		summand.depth = resolved->depth;
		summand.likeness = resolved->likeness;
	} else if (profile->stack_kind == STACKS_OF_PHYSICAL_FRAMES) {
		physical_frames_list(&profile->data->frames, resolved, physical);
		summand.frames = (void *)physical->data;
		summand.depth = physical->len;
	}
	return summand;
}

static inline struct cell_key key_of(struct profile *profile, const struct summand *summand)
{
	return (struct cell_key){ summand->labels,
				  stacks_add_like(&profile->stacks, summand->frames, summand->depth,
						  summand->likeness) };
}

struct cell_key profile_key(struct profile *profile, const struct resolved_sample *resolved)
{
	struct summand summand = summand_of(profile, resolved);

	return key_of(profile, &summand);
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

static inline void summand_add(void *profile, const struct summand *summand)
{
	profile_count(profile, key_of(profile, summand), summand->weight);
}

static void profile_add(void *aggregator, const struct resolved_sample *resolved)
{
	struct profile *profile = aggregator;
	struct summand summand = summand_of(profile, resolved);

	if (profile->summing) {
		summing_thread_add(profile->summing, &summand);
		return;
	}
	summand_add(profile, &summand);
	if (G_UNLIKELY(profile->stacks.nodes->len >= NODES_FOR_THREAD && !profile->is_large)) {
		profile->is_large = true;
		profile->summing = summing_thread_start(summand_add, profile);
	}
}

void profile_finish(void *aggregator)
{
	struct profile *profile = aggregator;

	g_clear_pointer(&profile->summing, summing_thread_finish);
	table_deinit(&profile->cell_indexes);
	table_deinit(&profile->labels.set_ids);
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
