// SPDX-License-Identifier: GPL-2.0-only
/* Empties the ring of one event on one CPU, with the standby's samples where its own are missing.
 */
#include "base/clock.h"
#include "record/source/driverless/driverless.h"

/* Space goes back to the kernel in steps, so that a long drain does not hold the whole ring. */
#define RELEASE_STEP (256 * KIB)
#define MAX_SIZE_BESIDE_STACK (2 * KIB)
#define STARVED_DIVISOR 8
#define HURRIED_NS (200 * NS_PER_US)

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
	u64 id;
};

static const u8 modes[PERF_RECORD_MISC_CPUMODE_MASK + 1] = {
	[PERF_RECORD_MISC_KERNEL] = MODE_KERNEL,
	[PERF_RECORD_MISC_USER] = MODE_USER,
	[PERF_RECORD_MISC_HYPERVISOR] = MODE_HYPERVISOR,
	[PERF_RECORD_MISC_GUEST_KERNEL] = MODE_GUEST_KERNEL,
	[PERF_RECORD_MISC_GUEST_USER] = MODE_GUEST_USER,
};

/* What a batch of samples came to. */
struct yield {
	u64 stored;
	u64 weight;
	u64 idle;
	u64 strays;
};

static bool may_take_stack(const struct driverless_ring *ring)
{
	return G_LIKELY(!ring->stacks_until_ns) || monotonic_ns() < ring->stacks_until_ns;
}

/* Fills what differs between the samples of a lane. */
static void sample_decode(const struct driverless_ring *ring,
			  const struct perf_cpu_event *cpu_event, const struct perf_sample *record,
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
	if (cpu_event->attr.freq)
		sample->weight = *rest++;
	if (cpu_event->attr.sample_regs_user && may_take_stack(ring))
		perf_stack_decode(ring->stacks, rest, sample);
}

/*
 * A clock runs on while the kernel copies a stack, which would give deep code more than its share.
 * So the sample whose copy completes a period of copying is left out. Where copies take most of the
 * period, the kernel skips periods itself.
 */
static bool sample_is_waived(struct driverless_ring *ring, const struct sample *sample)
{
	u64 cost_ns = ring->stacks->copied * ring->copy_cost_ns / PERF_MAX_STACK_SIZE;

	ring->copying_ns += ring->is_clock ? MIN(cost_ns, sample->weight / 2) : cost_ns;
	if (!ring->is_clock || ring->copying_ns < (ring->waived + 1) * sample->weight)
		return false;
	ring->waived++;
	return true;
}

static inline void sample_take(struct driverless_ring *ring, struct perf_cpu_event *cpu_event,
			       const struct perf_sample *record, struct yield *yield,
			       struct sample_sink *sink)
{
	struct sample sample = {
		.weight = cpu_event->attr.sample_period,
		.cpu = (u16)cpu_event->cpu,
		.event = ring->event,
	};

	if (perf_cpu_event_strays(cpu_event, record->pid, record->time_ns)) {
		yield->strays++;
	} else if (!record->pid && ring->zero_is_idle) {
		yield->idle++;
	} else if (!perf_cpu_event_repeats(cpu_event, record->tid, record->id, record->time_ns)) {
		sample_decode(ring, cpu_event, record, &sample);
		if (sample.stack && sample_is_waived(ring, &sample))
			return;
		sample_sink_add(sink, &sample);
		sink->stackless += ring->stacks && !sample.stack;
		yield->weight += sample.weight;
		yield->stored++;
	}
}

static void yield_add(struct driverless_ring *ring, struct yield yield)
{
	ring->stored += yield.stored;
	ring->weight += yield.weight;
	ring->idle += yield.idle;
	ring->strays += yield.strays;
}

/* Moves past the standby's samples up to @until_ns, and takes those after the ring's own last. */
static void standby_take(struct driverless_ring *ring, u64 until_ns, struct sample_sink *sink)
{
	struct perf_ring *buffer = &ring->standby->ring;
	/* The two events often fire together. */
	u64 since_ns = ring->last_ns + ring->interval_ns / 2;
	const struct perf_event_header *header;
	struct yield yield = {};

	perf_ring_refresh(buffer);
	while ((header = perf_ring_next(buffer))) {
		const struct perf_sample *record = (const void *)header;

		if (header->type != PERF_RECORD_SAMPLE)
			continue;
		if (record->time_ns > until_ns) {
			buffer->tail -= header->size;
			break;
		}
		ring->standby_first_ns = ring->standby_first_ns ?: record->time_ns;
		if (record->time_ns > since_ns) {
			sample_take(ring, ring->standby, record, &yield, sink);
			ring->replaced++;
		}
	}
	if (perf_ring_release_fill(buffer) + MAX_SIZE_BESIDE_STACK > buffer->size)
		ring->standby_full_ns = monotonic_ns();
	yield_add(ring, yield);
}

/* How many of @count samples, lost up to @until_ns, the standby has not made up for. */
static u64 loss_replace(struct driverless_ring *ring, u64 count, u64 until_ns,
			struct sample_sink *sink)
{
	bool was_ready;
	u64 replaced;

	standby_take(ring, until_ns - ring->interval_ns / 2, sink);
	was_ready = ring->standby_first_ns && ring->standby_first_ns <= ring->last_ns &&
		    ring->standby_full_ns < ring->last_ns;
	replaced = ring->replaced;
	ring->replaced = 0;
	/* Two events never have quite the same number. */
	return was_ready ? 0 : count - MIN(count, replaced);
}

static void loss_report(struct driverless_ring *ring, u64 total, u64 until_ns,
			struct sample_sink *sink)
{
	u64 count = total - MIN(total, ring->missed);

	ring->missed += count;
	if (count && ring->standby)
		count = loss_replace(ring, count, until_ns, sink);
	if (count)
		driverless_loss_add(ring, count, until_ns, sink);
}

static void other_take(struct driverless_ring *ring, const struct perf_event_header *header,
		       struct sample_sink *sink)
{
	const struct perf_throttle *throttle = (const void *)header;
	const struct perf_lost *lost = (const void *)header;

	switch (header->type) {
	case PERF_RECORD_LOST:
		ring->announced += lost->count;
		loss_report(ring, ring->announced, lost->ids.time_ns, sink);
		break;
	case PERF_RECORD_LOST_SAMPLES:
		driverless_drop_report(ring, header, sink);
		break;
	case PERF_RECORD_THROTTLE:
	case PERF_RECORD_UNTHROTTLE:
		driverless_throttle_turn(ring, throttle->id, throttle->time_ns,
					 header->type == PERF_RECORD_THROTTLE, sink);
		break;
	default:
		break;
	}
}

static void space_release(struct driverless_ring *ring, struct sample_sink *sink)
{
	struct perf_ring buffer = ring->cpu_event->ring;
	u64 longest = ring->cpu_event->attr.sample_stack_user + MAX_SIZE_BESIDE_STACK;
	u64 fill = perf_ring_release_fill(&buffer);

	sample_sink_note_fill(sink, fill, buffer.size);
	if (fill + longest > buffer.size)
		ring->full_head = buffer.head;
}

static void coverage_catch_up(struct driverless_ring *ring, u64 time_ns, struct sample_sink *sink)
{
	struct coverage_tally tally = { ring->stored, ring->weight,
					ring->lost + ring->dropped + ring->throttled +
						ring->waived };

	coverage_settle(&ring->coverage, time_ns, tally, sink);
}

static void records_take(struct driverless_ring *ring, struct sample_sink *sink)
{
	struct perf_cpu_event *cpu_event = ring->cpu_event;
	u64 end = cpu_event->ring.tail + RELEASE_STEP, due_ns = coverage_due_ns(&ring->coverage);
	u64 starter_end_ns = ring->starter_end_ns;
	const struct perf_event_header *header;
	struct yield yield = {};

	while (cpu_event->ring.tail < end && (header = perf_ring_next(&cpu_event->ring))) {
		const struct perf_sample *record = (const void *)header;

		if (G_UNLIKELY(header->type != PERF_RECORD_SAMPLE)) {
			other_take(ring, header, sink);
			continue;
		}
		if (G_UNLIKELY(record->time_ns > due_ns)) {
			yield_add(ring, yield);
			yield = (struct yield){};
			coverage_catch_up(ring, record->time_ns, sink);
			due_ns = coverage_due_ns(&ring->coverage);
		}
		ring->first_ns = ring->first_ns ?: record->time_ns;
		ring->last_ns = record->time_ns;
		if (G_LIKELY(record->id != cpu_event->starter_id) ||
		    record->time_ns <= starter_end_ns)
			sample_take(ring, cpu_event, record, &yield, sink);
	}
	space_release(ring, sink);
	yield_add(ring, yield);
}

/* Whether no record has been read since the ring was last seen to be full. */
static bool is_still_full(const struct driverless_ring *ring)
{
	return ring->full_head && ring->full_head >= ring->cpu_event->ring.tail;
}

/*
 * What the kernel has counted as lost and not announced. If a record has come since the ring was
 * full, these are periods that the kernel skipped, as new ones count for a timer that is late.
 */
static void remainder_report(struct driverless_ring *ring, u64 total, u64 paused_ns,
			     struct sample_sink *sink)
{
	if (total <= ring->missed + ring->skipped)
		return;
	if (is_still_full(ring)) {
		loss_report(ring, total - ring->skipped, paused_ns, sink);
		return;
	}
	driverless_throttle_add(ring, MIN(ring->first_ns ?: paused_ns, paused_ns), paused_ns,
				total - ring->missed - ring->skipped, sink);
	ring->skipped = total - ring->missed;
	ring->first_ns = 0;
}

/* A worker that has waited long will wait hundreds of times what it runs now, so it hurries. */
static u64 stacks_deadline(const struct driverless_ring *ring, u64 now_ns)
{
	struct perf_ring *spare = ring->standby ? &ring->standby->ring : NULL;

	if (!spare)
		return 0;
	perf_ring_refresh(spare);
	return spare->head - spare->tail > spare->size / STARVED_DIVISOR ? now_ns + HURRIED_NS : 0;
}

void driverless_ring_drain(struct driverless_ring *ring, struct sample_sink *sink)
{
	struct perf_ring *buffer = &ring->cpu_event->ring;
	/* Read first, so that the records from before that time and that pause are all in the ring.
	 */
	u64 now_ns = monotonic_ns();
	u64 lost_by_pause = ring->lost_by_pause;
	u64 paused_ns = ring->paused_ns;

	ring->stacks_until_ns = paused_ns > ring->last_ns ? 0 : stacks_deadline(ring, now_ns);
	for (perf_cpu_event_refresh(ring->cpu_event); buffer->tail < buffer->head;)
		records_take(ring, sink);
	remainder_report(ring, lost_by_pause, paused_ns, sink);
	driverless_loss_settle(ring, is_still_full(ring), sink);
	driverless_throttles_end(ring, paused_ns, sink);
	if (ring->standby)
		standby_take(ring,
			     is_still_full(ring) && ring->full_head == buffer->tail ? now_ns :
										      ring->last_ns,
			     sink);
	/* What a full ring has lost is told with its next record. */
	if (!is_still_full(ring) || paused_ns >= ring->last_ns)
		coverage_catch_up(ring, now_ns, sink);
}
