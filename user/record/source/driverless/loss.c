// SPDX-License-Identifier: GPL-2.0-only
/* Tells of the samples that a ring lacks: those lost to it, dropped by the hardware or throttled.
 */
#include <math.h>

#include "base/clock.h"
#include "record/source/driverless/driverless.h"

#define BALANCE_INTERVAL_NS (5 * NS_PER_S)

struct perf_lost_samples {
	struct perf_event_header header;
	u64 count;
	struct perf_ids ids;
};

static bool has_shortfall(const struct driverless_ring *ring)
{
	return ring->counter && (!ring->is_inferred || ring->interval_ns);
}

/* How many samples the target's exact total is worth, beyond those that are accounted for. */
static s64 shortfall_find(const struct driverless_ring *ring)
{
	struct perf_counts own;
	u64 due;

	g_mutex_lock(ring->counter_lock);
	own = perf_cpu_event_count(ring->counter);
	g_mutex_unlock(ring->counter_lock);
	if (ring->is_inferred || (ring->cpu_event->attr.freq && !ring->stored))
		due = own.running_ns / ring->interval_ns;
	else if (ring->cpu_event->attr.freq)
		due = own.count / MAX(ring->weight / ring->stored, 1);
	else
		due = own.count / ring->cpu_event->attr.sample_period;
	return (s64)(due - ring->stored - ring->lost - ring->dropped - ring->waived);
}

static void loss_tell(struct driverless_ring *ring, struct sample_sink *sink)
{
	if (ring->loss.count)
		sample_sink_add_loss(sink, RECORD_LOSS, &ring->loss);
	ring->lost += ring->loss.count;
	ring->loss.count = 0;
}

void driverless_loss_add(struct driverless_ring *ring, u64 count, u64 until_ns,
			 struct sample_sink *sink)
{
	if (!ring->loss.count)
		ring->loss = (struct record_loss){ .time_ns = MIN(ring->last_ns, until_ns),
						   .cpu = ring->cpu_event->cpu,
						   .cause = LOSS_RING_FULL };
	ring->loss.until_ns = until_ns;
	ring->loss.count += count;
	if (!has_shortfall(ring))
		loss_tell(ring, sink);
}

/*
 * An event that samples everybody loses the samples of others too. The target's are those by which
 * its shortfall has grown, with an allowance for chance so that no loss passes for none.
 */
void driverless_loss_settle(struct driverless_ring *ring, bool is_full, struct sample_sink *sink)
{
	u64 now_ns = monotonic_ns();

	if (ring->loss.count) {
		s64 grown = shortfall_find(ring) - ring->shortfall +
			    (s64)ceil(sqrt((double)ring->stored));

		ring->loss.count = (u64)CLAMP(grown, 0, (s64)ring->loss.count);
		loss_tell(ring, sink);
	} else if (has_shortfall(ring) && !is_full && ring->first_ns &&
		   now_ns > MAX(ring->balanced_ns, ring->first_ns) + BALANCE_INTERVAL_NS) {
		/* It drifts, because exits are sampled and not counted. */
		ring->shortfall = shortfall_find(ring);
		ring->balanced_ns = now_ns;
	}
}

void driverless_throttle_add(struct driverless_ring *ring, u64 since_ns, u64 until_ns, u64 count,
			     struct sample_sink *sink)
{
	sample_sink_add_loss(sink, RECORD_THROTTLE,
			     &(struct record_loss){ since_ns, until_ns, ring->cpu_event->cpu, count,
						    LOSS_KERNEL_THROTTLE });
	ring->throttled += count;
}

void driverless_drop_report(struct driverless_ring *ring, const struct perf_event_header *header,
			    struct sample_sink *sink)
{
	const struct perf_lost_samples *drop = (const void *)header;
	const struct perf_ids *ids = &drop->ids;

	if (perf_cpu_event_strays(ring->cpu_event, ids->pid, ids->time_ns) ||
	    perf_cpu_event_repeats(ring->cpu_event, ids->tid, ids->id, ids->time_ns))
		return;
	sample_sink_add_loss(sink, RECORD_LOSS,
			     &(struct record_loss){ ids->time_ns, ids->time_ns,
						    ring->cpu_event->cpu, drop->count,
						    LOSS_HARDWARE });
	ring->dropped += drop->count;
}

/* The kernel lifts a throttle at the next tick, but says so only when the task runs again. */
static void throttle_end(struct driverless_ring *ring, struct throttle *throttle, u64 until_ns,
			 struct sample_sink *sink)
{
	const u64 longest_tick_ns = 10 * NS_PER_MS;
	u64 period_ns = ring->interval_ns * MAX(ring->cpu_event->mix.count, 1);
	u64 since_ns = throttle->since_ns;

	if (!since_ns || until_ns < since_ns)
		return;
	throttle->since_ns = 0;
	until_ns = MIN(until_ns, since_ns + longest_tick_ns);
	driverless_throttle_add(ring, since_ns, until_ns,
				MAX(period_ns ? (until_ns - since_ns) / period_ns : 0, 1), sink);
}

void driverless_throttle_turn(struct driverless_ring *ring, u64 id, u64 time_ns, bool is_stopped,
			      struct sample_sink *sink)
{
	struct throttle *oldest = ring->throttles;

	for (size_t i = 0; i < G_N_ELEMENTS(ring->throttles); i++) {
		struct throttle *throttle = &ring->throttles[i];

		if (throttle->id == id)
			throttle_end(ring, throttle, time_ns, sink);
		if (throttle->since_ns < oldest->since_ns)
			oldest = throttle;
	}
	if (!is_stopped)
		return;
	throttle_end(ring, oldest, time_ns, sink);
	*oldest = (struct throttle){ id, time_ns };
}

void driverless_throttles_end(struct driverless_ring *ring, u64 until_ns, struct sample_sink *sink)
{
	for (size_t i = 0; i < G_N_ELEMENTS(ring->throttles); i++)
		throttle_end(ring, &ring->throttles[i], until_ns, sink);
}
