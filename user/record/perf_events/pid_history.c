// SPDX-License-Identifier: GPL-2.0-only
#include "linux/proc.h"
#include "record/perf_events/pid_history.h"

void pid_history_deinit(struct pid_history *history)
{
	table_deinit(&history->from_ns);
	table_deinit(&history->until_ns);
	table_deinit(&history->seen_ns);
	table_deinit(&history->gone);
}

bool pid_history_has(const struct pid_history *history, u32 pid)
{
	return table_get(&history->until_ns, pid) == PID_HISTORY_FOREVER;
}

void pid_history_add(struct pid_history *history, u32 pid, u64 from_ns, u64 seen_ns)
{
	table_put(&history->seen_ns, pid, seen_ns);
	if (pid_history_has(history, pid))
		return;
	table_put(&history->from_ns, pid, MAX(from_ns, 1));
	table_put(&history->until_ns, pid, PID_HISTORY_FOREVER);
}

void pid_history_sweep(struct pid_history *history, u64 now_ns)
{
	struct pid_history kept = { .swept_ns = now_ns };

	if (now_ns < history->swept_ns + PID_HISTORY_SWEEP_INTERVAL_NS)
		return;
	for (size_t i = 0; i < history->until_ns.capacity; i++) {
		/* Shuffled, since in their own order the keys would cluster in smaller tables. */
		struct table_slot until =
			history->until_ns.slots[hash_u64(i) & (history->until_ns.capacity - 1)];
		u64 seen_ns = table_get(&history->seen_ns, until.key);

		/* If the PID has been seen since the last sweep, another member has it now. */
		if (!until.value || table_get(&history->gone, until.key) == seen_ns)
			continue;
		table_put(&kept.from_ns, until.key, table_get(&history->from_ns, until.key));
		table_put(&kept.until_ns, until.key, until.value);
		table_put(&kept.seen_ns, until.key, seen_ns);
		if (until.value != PID_HISTORY_FOREVER || process_has_ended((u32)until.key))
			table_put(&kept.gone, until.key, seen_ns);
	}
	pid_history_deinit(history);
	*history = kept;
}
