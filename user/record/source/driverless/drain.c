// SPDX-License-Identifier: GPL-2.0-only
#include <math.h>

#include "base/clock.h"
#include "record/source/driverless/batch_run.h"
#include "record/source/driverless/drain.h"

/* Space goes back to the kernel in steps, so that a long drain does not hold the whole ring. */
#define RELEASE_STEP (256 * KIB)
#define MAX_SIZE_BESIDE_STACK (2 * KIB)
#define STARVED_DIVISOR 8
#define HURRIED_NS (200 * NS_PER_US)
#define BALANCE_INTERVAL_NS (5 * NS_PER_S)

/* What some samples came to. */
struct intake {
	u64 stored;
	u64 weight;
	u64 idle;
	u64 foreign;
	u64 unstored_weight; /* of the idle and foreign ones */
};

static u64 time_convert(const struct driverless_ring *ring, u64 time_ns)
{
	return ring->batcher ? perf_clock_convert(&ring->batcher->clock, time_ns) : time_ns;
}

static bool may_take_stack(const struct driverless_ring *ring)
{
	return G_LIKELY(!ring->stacks_until_ns) || monotonic_ns() < ring->stacks_until_ns;
}

/* Fills what differs between the samples of a ring. */
static void sample_decode(const struct driverless_ring *ring, const struct cpu_event *cpu_event,
			  const struct perf_sample *record, struct perf_ids ids,
			  struct sample *sample)
{
	const u64 *rest = record->rest + cpu_event_has_weights(cpu_event);

	sample->time_ns = ids.time_ns;
	sample->ip = record->ip;
	sample->pid = ids.pid;
	sample->tid = ids.tid;
	/* A task at the very end of its exit has no IDs any more. */
	if (G_UNLIKELY(ids.tid == UINT32_MAX))
		sample->pid = sample->tid = ids.pid == UINT32_MAX ? 0 : ids.pid;
	sample->mode = perf_sample_mode(record->header.misc);
	sample->exact = record->header.misc & PERF_RECORD_MISC_EXACT_IP;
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

/* Up to this time, the filter's last answer holds and no reading of the coverage is due. */
static u64 decision_end_ns(struct driverless_ring *ring)
{
	u64 due_ns = coverage_due_ns(&ring->coverage);

	return ring->view.filter ? MIN(due_ns, MIN(ring->view.known_ns, ring->view.until_ns - 1)) :
				   due_ns;
}

/* Returns how many it has stored: in a batch, also the samples after @record that are like it. */
static inline u64 sample_store(struct driverless_ring *ring, const struct perf_sample *record,
			       const struct sample *sample, struct sample_sink *sink)
{
	struct batch_run run;

	if (!ring->batcher || sample->mode > MODE_KERNEL || sink->discarding ||
	    ring->cpu_event->may_overlap) {
		sample_sink_add(sink, sample);
		return 1;
	}
	run = batch_run_take(ring->batcher, record, sample, decision_end_ns(ring), sink);
	ring->last_ns = run.last_ns;
	return run.count;
}

static inline void sample_take(struct driverless_ring *ring, struct cpu_event *cpu_event,
			       const struct perf_sample *record, struct perf_ids ids,
			       struct intake *intake, struct sample_sink *sink)
{
	struct sample sample = {
		.weight = cpu_event_has_weights(cpu_event) ? record->rest[0] :
							     cpu_event->attr.sample_period,
		.cpu = (u16)cpu_event->cpu,
		.event = ring->event,
	};
	u64 count;

	if (pid_filter_rejects(&ring->view, ids.pid, ids.time_ns)) {
		intake->foreign++;
		intake->unstored_weight += sample.weight;
	} else if (!ids.pid && ring->zero_is_idle) {
		intake->idle++;
		intake->unstored_weight += sample.weight;
	} else if (!cpu_event_repeats(cpu_event, ids.tid, ids.id, ids.time_ns)) {
		sample_decode(ring, cpu_event, record, ids, &sample);
		if (sample.stack && sample_is_waived(ring, &sample))
			return;
		count = sample_store(ring, record, &sample, sink);
		sink->stackless += ring->stacks && !sample.stack;
		intake->weight += count * sample.weight;
		intake->stored += count;
	}
}

static void intake_add(struct driverless_ring *ring, struct intake intake)
{
	ring->stored += intake.stored;
	ring->weight += intake.weight;
	ring->stall.weight += intake.weight + intake.unstored_weight;
	ring->idle += intake.idle;
	ring->foreign += intake.foreign;
}

/* Moves past the standby's samples up to @until_ns, and takes those after the ring's own last. */
static void standby_take(struct driverless_ring *ring, u64 until_ns, struct sample_sink *sink)
{
	struct perf_ring *buffer = &ring->standby->ring;
	/* The two events often fire together. */
	u64 since_ns = ring->last_ns + ring->interval_ns / 2;
	const struct perf_event_header *header;
	struct intake intake = {};

	perf_ring_refresh(buffer);
	while ((header = perf_ring_next(buffer))) {
		const struct perf_sample *record = (const void *)header;

		if (header->type != PERF_RECORD_SAMPLE)
			continue;
		if (record->ids.time_ns > until_ns) {
			buffer->tail -= header->size;
			break;
		}
		ring->standby_first_ns = ring->standby_first_ns ?: record->ids.time_ns;
		if (record->ids.time_ns > since_ns) {
			sample_take(ring, ring->standby, record, record->ids, &intake, sink);
			ring->replaced++;
		}
	}
	if (perf_ring_release(buffer) + MAX_SIZE_BESIDE_STACK > buffer->size)
		ring->standby_full_ns = monotonic_ns();
	intake_add(ring, intake);
}

/* Whether a counter of the target's own says how many samples it should have had. */
static bool has_shortfall(const struct driverless_ring *ring)
{
	return ring->counter && (!ring->is_inferred || ring->interval_ns);
}

/* How many samples the target's exact total is worth, beyond those that are accounted for. */
static s64 shortfall_find(const struct driverless_ring *ring)
{
	struct perf_counts own;
	u64 due;

	g_mutex_lock(ring->event_lock);
	own = cpu_event_count(ring->counter);
	g_mutex_unlock(ring->event_lock);
	if (ring->is_inferred || (cpu_event_has_weights(ring->cpu_event) && !ring->stored))
		due = own.running_ns / ring->interval_ns;
	else if (cpu_event_has_weights(ring->cpu_event))
		due = own.count / MAX(ring->weight / ring->stored, 1);
	else
		due = own.count / ring->cpu_event->attr.sample_period;
	return (s64)(due - ring->stored - ring->lost - ring->dropped - ring->waived);
}

static void loss_write(struct driverless_ring *ring, struct sample_sink *sink)
{
	if (ring->loss.count)
		sample_sink_add_loss(sink, RECORD_LOSS, &ring->loss);
	ring->lost += ring->loss.count;
	ring->loss.count = 0;
}

static void loss_add(struct driverless_ring *ring, struct record_loss loss,
		     struct sample_sink *sink)
{
	if (!ring->loss.count)
		ring->loss = (struct record_loss){ .time_ns = MIN(loss.time_ns, loss.until_ns),
						   .cpu = ring->cpu_event->cpu,
						   .cause = loss.cause };
	ring->loss.until_ns = loss.until_ns;
	ring->loss.count += loss.count;
	if (!has_shortfall(ring))
		loss_write(ring, sink);
}

/*
 * An event that samples everybody loses the samples of others too. The target's are those by which
 * its shortfall has grown, with an allowance for chance so that no loss passes for none.
 */
static void loss_settle(struct driverless_ring *ring, bool is_full, struct sample_sink *sink)
{
	u64 now_ns = monotonic_ns();

	if (ring->loss.count) {
		s64 grown = shortfall_find(ring) - ring->shortfall +
			    (s64)ceil(sqrt((double)ring->stored));

		ring->loss.count = (u64)CLAMP(grown, 0, (s64)ring->loss.count);
		loss_write(ring, sink);
	} else if (has_shortfall(ring) && !is_full && ring->first_ns &&
		   now_ns > MAX(ring->balanced_ns, ring->first_ns) + BALANCE_INTERVAL_NS) {
		/* Take a new baseline: it drifts, because exits are sampled and not counted. */
		ring->shortfall = shortfall_find(ring);
		ring->balanced_ns = now_ns;
	}
}

static void throttle_add(struct driverless_ring *ring, u64 since_ns, u64 until_ns, u64 count,
			 struct sample_sink *sink)
{
	sample_sink_add_loss(sink, RECORD_THROTTLE,
			     &(struct record_loss){ since_ns, until_ns, ring->cpu_event->cpu, count,
						    LOSS_KERNEL_THROTTLE });
	ring->throttled += count;
}

static void drop_report(struct driverless_ring *ring, const struct perf_ids *ids,
			struct record_loss drop, struct sample_sink *sink)
{
	if (pid_filter_rejects(&ring->view, ids->pid, ids->time_ns) ||
	    cpu_event_repeats(ring->cpu_event, ids->tid, ids->id, ids->time_ns))
		return;
	drop.cpu = ring->cpu_event->cpu;
	sample_sink_add_loss(sink, RECORD_LOSS, &drop);
	ring->dropped += drop.count;
}

static void throttle_end(struct driverless_ring *ring, struct open_throttle *throttle, u64 until_ns,
			 struct sample_sink *sink)
{
	u64 period_ns = ring->interval_ns * MAX(ring->cpu_event->mix.count, 1);
	u64 since_ns = throttle->since_ns;

	if (!since_ns || until_ns < since_ns)
		return;
	throttle->since_ns = 0;
	until_ns = MIN(until_ns, since_ns + PERF_LONGEST_THROTTLE_NS);
	throttle_add(ring, since_ns, until_ns,
		     MAX(period_ns ? (until_ns - since_ns) / period_ns : 0, 1), sink);
}

/* The event @id is stopped, or runs again. */
static void throttle_change(struct driverless_ring *ring, u64 id, u64 time_ns, bool is_stopped,
			    struct sample_sink *sink)
{
	struct open_throttle *oldest = ring->throttles;

	for (size_t i = 0; i < G_N_ELEMENTS(ring->throttles); i++) {
		struct open_throttle *throttle = &ring->throttles[i];

		if (throttle->id == id)
			throttle_end(ring, throttle, time_ns, sink);
		if (throttle->since_ns < oldest->since_ns)
			oldest = throttle;
	}
	if (!is_stopped)
		return;
	throttle_end(ring, oldest, time_ns, sink);
	*oldest = (struct open_throttle){ id, time_ns };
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
	/* A standby that ran throughout has replaced all, though its count differs a little. */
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
		loss_add(ring,
			 (struct record_loss){ ring->last_ns, until_ns, .count = count,
					       .cause = LOSS_RING_FULL },
			 sink);
}

/* Out of line, to leave the registers to the loop over samples. */
G_GNUC_NO_INLINE static void sideband_take(struct driverless_ring *ring,
					   const struct perf_event_header *header,
					   struct sample_sink *sink)
{
	struct perf_ids ids = *perf_own_ids(header, 0);
	struct perf_sideband parsed;

	ids.time_ns = time_convert(ring, ids.time_ns);
	parsed = perf_sideband_parse(perf_record_of(header), ids.time_ns);
	if (header->type == PERF_RECORD_LOST) {
		ring->announced += parsed.record.loss.count;
		loss_report(ring, ring->announced, ids.time_ns, sink);
	} else if (header->type == PERF_RECORD_LOST_SAMPLES) {
		drop_report(ring, &ids, parsed.record.loss, sink);
	} else if (parsed.record.type == RECORD_THROTTLE) {
		throttle_change(ring, parsed.id, time_convert(ring, parsed.record.time_ns),
				!parsed.is_over, sink);
	}
}

static void space_release(struct driverless_ring *ring, struct sample_sink *sink)
{
	struct perf_ring buffer = ring->cpu_event->ring;
	u64 longest = ring->cpu_event->attr.sample_stack_user + MAX_SIZE_BESIDE_STACK;
	u64 fill = perf_ring_release(&buffer);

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
	struct cpu_event *cpu_event = ring->cpu_event;
	u64 end = cpu_event->ring.tail + RELEASE_STEP, due_ns = coverage_due_ns(&ring->coverage);
	u64 starter_end_ns = ring->starter_end_ns;
	const struct perf_event_header *header;
	struct batcher *batcher = ring->batcher;
	struct intake intake = {};

	/* After the ring of samples, so that the log reaches at least as far. */
	if (batcher && batcher->log.cpu_event)
		perf_ring_refresh(&batcher->log.cpu_event->ring);
	while (cpu_event->ring.tail < end && (header = perf_ring_next(&cpu_event->ring))) {
		const struct perf_sample *record = (const void *)header;
		struct perf_ids ids;

		if (G_UNLIKELY(header->type != PERF_RECORD_SAMPLE)) {
			sideband_take(ring, header, sink);
			continue;
		}
		if (header->size > PERF_RING_FETCH_SIZE)
			perf_ring_fetch_ahead(&cpu_event->ring, header->size);
		ids = batcher ? batcher_take(batcher, record) : record->ids;
		if (G_UNLIKELY(ids.time_ns > due_ns)) {
			intake_add(ring, intake);
			intake = (struct intake){};
			coverage_catch_up(ring, ids.time_ns, sink);
			due_ns = coverage_due_ns(&ring->coverage);
		}
		ring->first_ns = ring->first_ns ?: ids.time_ns;
		ring->last_ns = ids.time_ns;
		if (G_LIKELY(ids.id != cpu_event->starter_id) || ids.time_ns <= starter_end_ns)
			sample_take(ring, cpu_event, record, ids, &intake, sink);
	}
	space_release(ring, sink);
	intake_add(ring, intake);
}

/* Whether no record has been read since the ring was last seen to be full. */
static bool is_still_full(const struct driverless_ring *ring)
{
	return ring->full_head && ring->full_head >= ring->cpu_event->ring.tail;
}

/*
 * Reports what the kernel has counted as lost and not announced. If a record has come since the
 * ring was full, these are skipped periods, which newer kernels count as lost if a timer is late.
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
	throttle_add(ring, MIN(ring->first_ns ?: paused_ns, paused_ns), paused_ns,
		     total - ring->missed - ring->skipped, sink);
	ring->skipped = total - ring->missed;
	ring->first_ns = 0;
}

/*
 * Until when this drain takes stacks, or 0 for all of it. A worker that has waited long for a CPU
 * will next wait hundreds of times as long as it runs now, so it had better be brief.
 */
static u64 stacks_deadline(const struct driverless_ring *ring, u64 now_ns)
{
	struct perf_ring *spare = ring->standby ? &ring->standby->ring : NULL;

	if (!spare)
		return 0;
	perf_ring_refresh(spare);
	return spare->head - spare->tail > spare->size / STARVED_DIVISOR ? now_ns + HURRIED_NS : 0;
}

/* Brings all samples so far into the ring. Returns the event's count, if the drain needs that. */
static u64 ring_prepare(struct driverless_ring *ring)
{
	u64 count = 0;

	if (ring->batcher) {
		batcher_flush(ring->batcher);
		count = ring->batcher->flushed.count;
	} else if (ring->may_stall) {
		g_mutex_lock(ring->event_lock);
		count = cpu_event_count(ring->cpu_event).count;
		g_mutex_unlock(ring->event_lock);
	}
	return count;
}

static void stall_mend(struct driverless_ring *ring, u64 count, u64 now_ns,
		       struct sample_sink *sink)
{
	struct cpu_event *cpu_event = ring->cpu_event;
	bool is_judged =
		!is_still_full(ring) && !(cpu_event->uses_alternate && cpu_event->alternate.freq);
	struct record_loss loss = { ring->stall.checked_ns ?:
					    ring->first_ns ?:
							     now_ns,
				    now_ns, .cause = LOSS_HARDWARE };

	loss.count = stall_watch_check(
		&ring->stall, count, is_judged ? cpu_event->attr.sample_period : 0,
		ring->missed + ring->dropped + ring->throttled + ring->full_head);
	ring->stall.checked_ns = now_ns;
	if (!loss.count)
		return;
	g_mutex_lock(ring->event_lock);
	cpu_event_restart(cpu_event);
	g_mutex_unlock(ring->event_lock);
	loss_add(ring, loss, sink);
}

void driverless_ring_drain(struct driverless_ring *ring, struct sample_sink *sink)
{
	struct perf_ring *buffer = &ring->cpu_event->ring;
	/* Read first, so that all records from before that time and that pause are in the ring. */
	u64 now_ns = monotonic_ns();
	u64 lost_by_pause = ring->lost_by_pause;
	u64 paused_ns = ring->paused_ns;
	u64 count = ring_prepare(ring);

	ring->stacks_until_ns = paused_ns > ring->last_ns ? 0 : stacks_deadline(ring, now_ns);
	for (cpu_event_refresh(ring->cpu_event); buffer->tail < buffer->head;)
		records_take(ring, sink);
	if (ring->may_stall)
		stall_mend(ring, count, now_ns, sink);
	if (ring->batcher)
		batcher_steer(ring->batcher);
	remainder_report(ring, lost_by_pause, paused_ns, sink);
	loss_settle(ring, is_still_full(ring), sink);
	for (size_t i = 0; i < G_N_ELEMENTS(ring->throttles); i++)
		throttle_end(ring, &ring->throttles[i], paused_ns, sink);
	if (ring->standby)
		standby_take(ring,
			     is_still_full(ring) && ring->full_head == buffer->tail ? now_ns :
										      ring->last_ns,
			     sink);
	/* What a full ring has lost is told with its next record. */
	if (!is_still_full(ring) || paused_ns >= ring->last_ns)
		coverage_catch_up(ring, now_ns, sink);
}
