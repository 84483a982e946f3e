// SPDX-License-Identifier: GPL-2.0-only
#include "record/source/driverless/coverage.h"

/* Less than 1/LEAST_DIVISOR of a span, or than LEAST_PERIODS, is the rounding of any sampling. */
#define LEAST_DIVISOR 100
#define LEAST_PERIODS 2

void coverage_init(struct coverage *coverage, u32 cpu, u8 event, u64 period)
{
	*coverage = (struct coverage){
		.readings = g_async_queue_new_full(g_free),
		.stand_in = { .weight = period,
			      .cpu = (u16)cpu,
			      .event = event,
			      .mode = MODE_NOT_SAMPLED },
	};
}

void coverage_deinit(struct coverage *coverage)
{
	g_clear_pointer(&coverage->readings, g_async_queue_unref);
	g_free(coverage->next);
}

void coverage_submit(struct coverage *coverage, struct coverage_reading reading)
{
	g_async_queue_push(coverage->readings, g_memdup2(&reading, sizeof(reading)));
}

u64 coverage_due_ns(struct coverage *coverage)
{
	if (coverage->readings && !coverage->next)
		coverage->next = g_async_queue_try_pop(coverage->readings);
	return coverage->next ? coverage->next->until_ns : UINT64_MAX;
}

static void reading_settle(struct coverage *coverage, const struct coverage_reading *reading,
			   struct coverage_tally tally, struct sample_sink *sink)
{
	struct sample sample = coverage->stand_in;
	u64 span_ns = reading->until_ns - reading->since_ns, covered, rest, added, paused, count;

	sample.weight = sample.weight ?: MAX(reading->total / MAX(reading->expected_samples, 1), 1);
	covered = tally.weight +
		  tally.missing * (tally.samples ? tally.weight / tally.samples : sample.weight);
	rest = reading->total - MIN(reading->total, covered + coverage->settled);
	added = reading->total - MIN(reading->total, coverage->settled_total);
	/* All of a pause may have gone unsampled. */
	paused = MIN(rest, (u64)(reading->paused_share * (double)added));
	coverage->settled += paused;
	rest -= paused;
	count = rest / sample.weight;
	if (rest && count < LEAST_PERIODS)
		return;
	/* Write a small rest off for good, or the rounding of hours would land in one span. */
	if (rest < added / LEAST_DIVISOR) {
		coverage->settled += rest;
		count = 0;
	}
	coverage->settled_total = reading->total;
	for (u64 i = 0; i < count && !sink->discarding; i++) {
		sample.time_ns = reading->since_ns + span_ns / count * i + span_ns / count / 2;
		capture_stream_sample(sink->stream, &sample);
		coverage->settled += sample.weight;
	}
}

void coverage_settle(struct coverage *coverage, u64 time_ns, struct coverage_tally tally,
		     struct sample_sink *sink)
{
	while (coverage_due_ns(coverage) < time_ns) {
		reading_settle(coverage, coverage->next, tally, sink);
		g_clear_pointer(&coverage->next, g_free);
	}
}
