// SPDX-License-Identifier: GPL-2.0-only
/* Adds the target's processes, and forgets those that have long gone. */
#include "linux/proc.h"
#include "record/perf_events/roster.h"

void roster_deinit(struct roster *roster)
{
	table_deinit(&roster->from_ns);
	table_deinit(&roster->until_ns);
	table_deinit(&roster->seen_ns);
	table_deinit(&roster->gone);
}

bool roster_has(const struct roster *roster, u32 pid)
{
	return table_get(&roster->until_ns, pid) == ROSTER_FOREVER;
}

void roster_add(struct roster *roster, u32 pid, u64 from_ns, u64 seen_ns)
{
	table_put(&roster->seen_ns, pid, seen_ns);
	if (roster_has(roster, pid))
		return;
	table_put(&roster->from_ns, pid, MAX(from_ns, 1));
	table_put(&roster->until_ns, pid, ROSTER_FOREVER);
}

void roster_sweep(struct roster *roster, u64 now_ns)
{
	struct roster kept = { .swept_ns = now_ns };

	if (now_ns < roster->swept_ns + ROSTER_SWEEP_INTERVAL_NS)
		return;
	for (size_t i = 0; i < roster->until_ns.capacity; i++) {
		/* In their own order, the keys would pile up in the smaller tables. */
		struct table_slot until =
			roster->until_ns.slots[hash_u64(i) & (roster->until_ns.capacity - 1)];
		u64 seen_ns = table_get(&roster->seen_ns, until.key);

		/* If it has been seen since, another member has the PID now. */
		if (!until.value || table_get(&roster->gone, until.key) == seen_ns)
			continue;
		table_put(&kept.from_ns, until.key, table_get(&roster->from_ns, until.key));
		table_put(&kept.until_ns, until.key, until.value);
		table_put(&kept.seen_ns, until.key, seen_ns);
		if (until.value != ROSTER_FOREVER || process_has_ended((u32)until.key))
			table_put(&kept.gone, until.key, seen_ns);
	}
	roster_deinit(roster);
	*roster = kept;
}
