// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/annotate/address_counts.h"

static u32 function_id(struct address_profile *profile, u32 location_id)
{
	const struct location *location =
		resolver_location(profile->data->resolver, location_id, DETAIL_FUNCTION);
	u64 key = ((uintptr_t)location->twin ?: (uintptr_t)location->function) ^
		  hash_u64((uintptr_t)location->path);

	return array_intern(profile->last_samples, &profile->function_ids, key, &(u64){ 0 });
}

static struct address_counts *counts_get(struct address_profile *profile, u32 event, u32 location)
{
	u64 key = (u64)event << 32 | location, found = table_get(&profile->count_indexes, key);

	if (!found) {
		struct address_counts counts = { location, event,
						 .function = function_id(profile, location) };

		found = g_array_append_val(profile->counts, counts)->len;
		table_put(&profile->count_indexes, key, found);
	}
	return &g_array_index(profile->counts, struct address_counts, found - 1);
}

static void sample_add(void *aggregator, const struct resolved_sample *resolved)
{
	struct address_profile *profile = aggregator;
	u64 number = ++profile->sample_count;
	struct tally one = { 1, resolved->weight };

	for (u32 i = 0; i < resolved->stack.depth; i++) {
		struct address_counts *counts =
			counts_get(profile, resolved->event, resolved->stack.locations[i]);
		u64 *last_sample = &g_array_index(profile->last_samples, u64, counts->function);

		if (*last_sample != number)
			tally_add(i ? &counts->calls : &counts->self, one);
		if (!i && resolved->sample->exact)
			tally_add(&counts->exact, one);
		*last_sample = number;
	}
}

static void counts_finish(void *aggregator)
{
	struct address_profile *profile = aggregator;
	u32 event = dataset_main_event(profile->data), kept = 0;

	array_for_each(struct address_counts, counts, profile->counts)
		if (counts->event == event && counts->self.samples + counts->calls.samples)
			g_array_index(profile->counts, struct address_counts, kept++) = *counts;
	g_array_set_size(profile->counts, kept);
	table_deinit(&profile->count_indexes);
	table_deinit(&profile->function_ids);
}

struct address_profile *address_profile_new(struct dataset *data)
{
	struct address_profile *profile = g_new(struct address_profile, 1);

	*profile = (struct address_profile){
		{ NEED_SAMPLES, sample_add, counts_finish },
		.data = data,
		.counts = g_array_new(FALSE, FALSE, sizeof(struct address_counts)),
		.last_samples = g_array_new(FALSE, FALSE, sizeof(u64)),
	};
	return profile;
}

void address_profile_free(struct address_profile *profile)
{
	table_deinit(&profile->count_indexes);
	table_deinit(&profile->function_ids);
	g_array_unref(profile->counts);
	g_array_unref(profile->last_samples);
	g_free(profile);
}
