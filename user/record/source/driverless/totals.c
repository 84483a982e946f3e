// SPDX-License-Identifier: GPL-2.0-only
#include "record/source/driverless/totals.h"

/* Whether the event ran all its enabled time, within 0.5%: the two are not read at one instant. */
static bool is_all_of(u64 running_ns, u64 enabled_ns)
{
	return running_ns >= enabled_ns - enabled_ns / 200;
}

/* @everywhere_ns is what the event has run on all CPUs together. */
static u64 enabled_time(const struct driverless_ring *ring, u64 everywhere_ns)
{
	struct perf_counts counts = ring->counts;
	const struct cpu_event *cpu_event = ring->cpu_event;
	u64 enabled_ns = counts.enabled_ns;

	if (cpu_event->attr.type == PERF_TYPE_SOFTWARE)
		return counts.running_ns;
	/* The clock is only the second choice: it also runs while the counters are switched. */
	if (cpu_event->attr.inherit && is_all_of(everywhere_ns, enabled_ns))
		return counts.running_ns;
	if (ring->clock)
		enabled_ns = cpu_event_count(ring->clock).running_ns;
	else if (cpu_event->attr.inherit) /* As if it had been held up alike on all CPUs. */
		enabled_ns = (u64)((double)enabled_ns * (double)counts.running_ns /
				   (double)MAX(everywhere_ns, 1));
	return is_all_of(counts.running_ns, enabled_ns) ? counts.running_ns : enabled_ns;
}

/* Takes the count and times from the target's counter, but keeps the sampler's running share. */
static void totals_narrow(struct record_totals *totals, const struct driverless_ring *ring)
{
	struct perf_counts own = cpu_event_count(ring->counter);
	double turn = (double)totals->running_ns / (double)MAX(totals->enabled_ns, 1);
	u64 missing = totals->lost + ring->throttled;

	totals->count = own.count;
	if (ring->is_inferred)
		totals->count = ring->weight + missing * (ring->weight / MAX(totals->stored, 1));
	totals->enabled_ns = totals->running_ns = own.running_ns;
	if (turn < 1)
		totals->running_ns = (u64)(turn * (double)own.running_ns);
}

/* Counters stand still while the kernel copies a stack, but no time does. */
static void totals_leave_copying_out(struct record_totals *totals,
				     const struct driverless_ring *ring)
{
	u64 copying_ns = MIN(ring->copying_ns, totals->running_ns / 2);

	totals->running_ns -= copying_ns;
	totals->enabled_ns -= MIN(totals->enabled_ns, copying_ns);
	if (ring->is_clock)
		totals->count -= MIN(totals->count, copying_ns);
}

static struct record_totals ring_totals(const struct driverless_ring *ring, u64 everywhere_ns)
{
	const struct cpu_event *cpu_event = ring->cpu_event;
	struct record_totals totals = {
		.event = ring->event,
		.cpu = cpu_event->cpu,
		.stored = ring->stored,
		.lost = ring->lost + ring->dropped,
		.idle = ring->idle,
		.count = cpu_event->may_overlap || ring->view.filter ? 0 : ring->counts.count,
		.enabled_ns = enabled_time(ring, everywhere_ns),
		.running_ns = ring->counts.running_ns,
	};

	if (ring->counter)
		totals_narrow(&totals, ring);
	totals_leave_copying_out(&totals, ring);
	if (ring->idles_unseen) {
		u64 periods = ring->counts.count / cpu_event->attr.sample_period;

		totals.idle = periods - MIN(periods, totals.stored + totals.lost + ring->throttled +
							     ring->waived);
	}
	/* With a counter the totals are the target's alone, so others' samples are left out. */
	totals.filtered = totals.idle + (ring->counter ? 0 : ring->foreign);
	totals.fired = totals.stored + totals.lost + totals.filtered;
	return totals;
}

void driverless_totals_add(const struct driverless_ring *rings, u32 ring_count, GArray *all)
{
	u64 running_ns[EVENT_LIST_MAX] = {};

	for (u32 i = 0; i < ring_count; i++)
		running_ns[rings[i].event] += rings[i].counts.running_ns;
	for (u32 i = 0; i < ring_count; i++) {
		struct record_totals totals = ring_totals(&rings[i], running_ns[rings[i].event]);

		g_array_append_val(all, totals);
	}
}
