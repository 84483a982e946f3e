// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/annotate/address_counts.h"

struct collector {
	struct scan *scan;
	GArray *spots;
	struct table spot_ids; /* the values of both tables are one more than the id */
	struct table function_ids;
	GArray *last_hits; /* by function: the number of the last hit that counted for it */
};

static u32 function_id(struct collector *collector, u32 location_id)
{
	const struct location *location =
		resolver_location(collector->scan->resolver, location_id, DETAIL_FUNCTION);
	u64 key = ((uintptr_t)location->twin ?: (uintptr_t)location->function) ^
		  hash_u64((uintptr_t)location->path);
	u64 found = table_get(&collector->function_ids, key);

	if (!found) {
		found = g_array_set_size(collector->last_hits, collector->last_hits->len + 1)->len;
		table_put(&collector->function_ids, key, found);
	}
	return (u32)(found - 1);
}

static struct address_counts *spot_get(struct collector *collector, u32 event, u32 location)
{
	u64 key = (u64)event << 32 | location, found = table_get(&collector->spot_ids, key);

	if (!found) {
		struct address_counts spot = { location, event,
					       .function = function_id(collector, location) };

		found = g_array_append_val(collector->spots, spot)->len;
		table_put(&collector->spot_ids, key, found);
	}
	return &g_array_index(collector->spots, struct address_counts, found - 1);
}

static void hit_add(struct collector *collector, const struct resolved_sample *resolved, u64 number)
{
	struct tally one = { 1, resolved->weight };

	for (u32 i = 0; i < resolved->stack.depth; i++) {
		struct address_counts *spot =
			spot_get(collector, resolved->event, resolved->stack.locations[i]);
		u64 *last_hit = &g_array_index(collector->last_hits, u64, spot->function);

		if (*last_hit != number)
			tally_add(i ? &spot->calls : &spot->self, one);
		if (!i && resolved->sample->exact)
			tally_add(&spot->exact, one);
		*last_hit = number;
	}
}

GArray *spots_collect(struct scan *scan)
{
	g_autoptr(GArray) last_hits = g_array_new(FALSE, TRUE, sizeof(u64));
	g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(struct address_counts));
	struct collector collector = { scan, all, .last_hits = last_hits };
	GArray *spots = g_array_new(FALSE, FALSE, sizeof(struct address_counts));
	u64 number = 0;

	for (const struct resolved_sample *resolved; (resolved = scan_next(scan));)
		hit_add(&collector, resolved, ++number);
	table_deinit(&collector.spot_ids);
	table_deinit(&collector.function_ids);
	array_for_each(struct address_counts, spot, all)
		if (spot->event == scan_main_event(scan) &&
		    spot->self.samples + spot->calls.samples)
			g_array_append_vals(spots, spot, 1);
	return spots;
}
