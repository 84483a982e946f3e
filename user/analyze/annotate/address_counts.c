// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/annotate/address_counts.h"

struct collector {
	struct scan *scan;
	GArray *all_counts;
	struct table counts_ids; /* the values of both tables are one more than the id */
	struct table function_ids;
	GArray *last_samples; /* by function: the number of the last sample that counted for it */
};

static u32 function_id(struct collector *collector, u32 location_id)
{
	const struct location *location =
		resolver_location(collector->scan->resolver, location_id, DETAIL_FUNCTION);
	u64 key = ((uintptr_t)location->twin ?: (uintptr_t)location->function) ^
		  hash_u64((uintptr_t)location->path);
	u64 found = table_get(&collector->function_ids, key);

	if (!found) {
		found = g_array_set_size(collector->last_samples, collector->last_samples->len + 1)
				->len;
		table_put(&collector->function_ids, key, found);
	}
	return (u32)(found - 1);
}

static struct address_counts *counts_get(struct collector *collector, u32 event, u32 location)
{
	u64 key = (u64)event << 32 | location, found = table_get(&collector->counts_ids, key);

	if (!found) {
		struct address_counts counts = { location, event,
						 .function = function_id(collector, location) };

		found = g_array_append_val(collector->all_counts, counts)->len;
		table_put(&collector->counts_ids, key, found);
	}
	return &g_array_index(collector->all_counts, struct address_counts, found - 1);
}

static void sample_add(struct collector *collector, const struct resolved_sample *resolved,
		       u64 number)
{
	struct tally one = { 1, resolved->weight };

	for (u32 i = 0; i < resolved->stack.depth; i++) {
		struct address_counts *counts =
			counts_get(collector, resolved->event, resolved->stack.locations[i]);
		u64 *last_sample = &g_array_index(collector->last_samples, u64, counts->function);

		if (*last_sample != number)
			tally_add(i ? &counts->calls : &counts->self, one);
		if (!i && resolved->sample->exact)
			tally_add(&counts->exact, one);
		*last_sample = number;
	}
}

GArray *address_counts_collect(struct scan *scan)
{
	g_autoptr(GArray) last_samples = g_array_new(FALSE, TRUE, sizeof(u64));
	g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(struct address_counts));
	struct collector collector = { scan, all, .last_samples = last_samples };
	GArray *all_counts = g_array_new(FALSE, FALSE, sizeof(struct address_counts));
	u64 number = 0;

	for (const struct resolved_sample *resolved; (resolved = scan_next(scan));)
		sample_add(&collector, resolved, ++number);
	table_deinit(&collector.counts_ids);
	table_deinit(&collector.function_ids);
	array_for_each(struct address_counts, counts, all)
		if (counts->event == scan_main_event(scan) &&
		    counts->self.samples + counts->calls.samples)
			g_array_append_vals(all_counts, counts, 1);
	return all_counts;
}
