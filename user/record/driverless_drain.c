// SPDX-License-Identifier: GPL-2.0-only
#include "record/driverless.h"

/* Space goes back to the kernel in steps, so that a long drain does not hold the whole ring. */
#define RELEASE_STEP (256 * KIB)
#define MAX_SIZE_BESIDE_STACK (2 * KIB)

struct perf_sample {
	struct perf_event_header header;
	u64 ip;
	u32 pid;
	u32 tid;
	u64 time_ns;
	u64 id;
	u64 rest[]; /* the period if it adapts, then the stack */
};

struct perf_throttle {
	struct perf_event_header header;
	u64 time_ns;
};

struct perf_lost_samples {
	struct perf_event_header header;
	u64 count;
	struct perf_ids ids;
};

static const u8 modes[PERF_RECORD_MISC_CPUMODE_MASK + 1] = {
	[PERF_RECORD_MISC_KERNEL] = MODE_KERNEL,
	[PERF_RECORD_MISC_USER] = MODE_USER,
	[PERF_RECORD_MISC_HYPERVISOR] = MODE_HYPERVISOR,
	[PERF_RECORD_MISC_GUEST_KERNEL] = MODE_GUEST_KERNEL,
	[PERF_RECORD_MISC_GUEST_USER] = MODE_GUEST_USER,
};

static void loss_report(struct driverless_ring *ring, u64 total, u64 until_ns,
			struct intake *intake)
{
	if (total <= ring->lost)
		return;
	intake_loss(intake, RECORD_LOSS,
		    &(struct record_loss){
			    .time_ns = MIN(ring->last_ns, until_ns),
			    .until_ns = until_ns,
			    .cpu = ring->lane->cpu,
			    .count = total - ring->lost,
			    .cause = LOSS_RING_FULL,
		    });
	ring->lost = total;
}

static void drop_report(struct driverless_ring *ring, const struct perf_lost_samples *drop,
			struct intake *intake)
{
	const struct perf_ids *ids = &drop->ids;

	if (perf_lane_strays(ring->lane, ids->pid, ids->time_ns) ||
	    perf_lane_repeats(ring->lane, ids->tid, ids->id, ids->time_ns))
		return;
	intake_loss(intake, RECORD_LOSS,
		    &(struct record_loss){ ids->time_ns, ids->time_ns, ring->lane->cpu, drop->count,
					   LOSS_HARDWARE });
	ring->dropped += drop->count;
}

/* The kernel lifts a throttle at the next tick, but says so only when the task runs again. */
static void throttle_report(struct driverless_ring *ring, u64 until_ns, struct intake *intake)
{
	const u64 longest_tick_ns = 10 * NS_PER_MS;
	u64 since_ns = ring->throttled_ns;

	if (!since_ns || until_ns < since_ns)
		return;
	ring->throttled_ns = 0;
	until_ns = MIN(until_ns, since_ns + longest_tick_ns);
	intake_loss(
		intake, RECORD_THROTTLE,
		&(struct record_loss){
			.time_ns = since_ns,
			.until_ns = until_ns,
			.cpu = ring->lane->cpu,
			.count = MAX(ring->interval_ns ? (until_ns - since_ns) / ring->interval_ns :
							 0,
				     1),
			.cause = LOSS_KERNEL_THROTTLE,
		});
}

static void other_take(struct driverless_ring *ring, const struct perf_event_header *header,
		       struct intake *intake)
{
	const struct perf_throttle *throttle = (const void *)header;
	const struct perf_lost *lost = (const void *)header;

	switch (header->type) {
	case PERF_RECORD_LOST:
		ring->announced += lost->count;
		loss_report(ring, ring->announced, lost->ids.time_ns, intake);
		break;
	case PERF_RECORD_LOST_SAMPLES:
		drop_report(ring, (const void *)header, intake);
		break;
	case PERF_RECORD_THROTTLE:
		throttle_report(ring, throttle->time_ns, intake);
		ring->throttled_ns = throttle->time_ns;
		break;
	case PERF_RECORD_UNTHROTTLE:
		throttle_report(ring, throttle->time_ns, intake);
		break;
	default:
		break;
	}
}

/* Fills what differs between the samples of a ring. */
static void sample_decode(const struct driverless_ring *ring, const struct perf_sample *record,
			  struct sample *sample)
{
	const u64 *rest = record->rest;

	sample->time_ns = record->time_ns;
	sample->ip = record->ip;
	sample->pid = record->pid;
	sample->tid = record->tid;
	/* A task at the very end of its exit has no IDs any more. */
	if (G_UNLIKELY(record->tid == UINT32_MAX))
		sample->pid = sample->tid = record->pid == UINT32_MAX ? 0 : record->pid;
	sample->mode = modes[record->header.misc & PERF_RECORD_MISC_CPUMODE_MASK];
	sample->exact = record->header.misc & PERF_RECORD_MISC_EXACT_IP;
	if (ring->lane->attr.freq)
		sample->weight = *rest++;
	if (ring->stacks)
		perf_stack_decode(ring->stacks, rest, sample);
}

static void space_release(struct driverless_ring *ring)
{
	struct perf_ring buffer = ring->lane->ring;
	u64 longest = ring->lane->attr.sample_stack_user + MAX_SIZE_BESIDE_STACK;

	if (perf_ring_release_fill(&buffer) + longest > buffer.size)
		ring->full_head = buffer.head;
}

static void records_take(struct driverless_ring *ring, struct intake *intake)
{
	struct perf_lane *lane = ring->lane;
	struct sample sample = {
		.weight = lane->attr.sample_period,
		.cpu = (u16)lane->cpu,
		.event = ring->event,
	};
	u64 end = lane->ring.tail + RELEASE_STEP;
	const struct perf_event_header *header;
	u64 stored = 0, idle = 0, strays = 0;

	while (lane->ring.tail < end && (header = perf_ring_next(&lane->ring))) {
		const struct perf_sample *record = (const void *)header;

		if (G_UNLIKELY(header->type != PERF_RECORD_SAMPLE)) {
			other_take(ring, header, intake);
			continue;
		}
		ring->first_ns = ring->first_ns ?: record->time_ns;
		ring->last_ns = record->time_ns;
		if (perf_lane_strays(lane, record->pid, record->time_ns)) {
			strays++;
		} else if (!record->pid && ring->zero_is_idle) {
			idle++;
		} else if (!perf_lane_repeats(lane, record->tid, record->id, record->time_ns)) {
			sample_decode(ring, record, &sample);
			intake_sample(intake, &sample);
			stored++;
		}
	}
	space_release(ring);
	ring->stored += stored;
	ring->idle += idle;
	ring->strays += strays;
}

/*
 * What the kernel has counted as lost and not announced. If a record has come since the ring was
 * full, these are periods that the kernel skipped, as new ones count for a timer that is late.
 */
static void remainder_report(struct driverless_ring *ring, u64 total, u64 paused_ns,
			     struct intake *intake)
{
	if (total <= ring->lost + ring->skipped)
		return;
	if (ring->full_head && ring->full_head >= ring->lane->ring.tail) {
		loss_report(ring, total - ring->skipped, paused_ns, intake);
		return;
	}
	intake_loss(intake, RECORD_THROTTLE,
		    &(struct record_loss){
			    .time_ns = MIN(ring->first_ns ?: paused_ns, paused_ns),
			    .until_ns = paused_ns,
			    .cpu = ring->lane->cpu,
			    .count = total - ring->lost - ring->skipped,
			    .cause = LOSS_KERNEL_THROTTLE,
		    });
	ring->skipped = total - ring->lost;
	ring->first_ns = 0;
}

void driverless_ring_drain(struct driverless_ring *ring, struct intake *intake)
{
	struct perf_ring *buffer = &ring->lane->ring;
	/* Read first, so that the records from before that pause are all in the ring. */
	u64 lost_by_pause = ring->lost_by_pause;
	u64 paused_ns = ring->paused_ns;

	for (perf_lane_refresh(ring->lane); buffer->tail < buffer->head;)
		records_take(ring, intake);
	remainder_report(ring, lost_by_pause, paused_ns, intake);
	throttle_report(ring, paused_ns, intake);
}
