// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>

#include "base/clock.h"
#include "base/file.h"
#include "record/perf_events/perf_attr.h"
#include "record/state.h"

#define WARNING_PERCENT 10
/* Up to this rate, even a virtual machine's timer stays under the warning. */
#define MEASURE_ABOVE_HZ 5000
#define MEASURE_PERIOD_NS (100 * NS_PER_US)
#define MEASURE_NS (3 * NS_PER_MS)
#define MEASURE_MAX_GAPS 256
/* Between two readings of the clock, more than this was an interrupt. */
#define LEAST_GAP_NS 700

static int time_compare(const void *a, const void *b)
{
	return COMPARE(*(const u64 *)a, *(const u64 *)b);
}

/* What a timer interrupt takes from a spinning thread: many times more in a virtual machine. */
static u64 timer_cost_measure(void)
{
	struct perf_event_attr attr = perf_attr_dummy(&(struct target){ .scope = SCOPE_SYSTEM });
	u64 gaps[MEASURE_MAX_GAPS], start_ns, last_ns;
	auto_close int fd = -1;
	size_t count = 0;

	attr.config = PERF_COUNT_SW_CPU_CLOCK;
	attr.sample_period = MEASURE_PERIOD_NS;
	attr.disabled = 0;
	fd = perf_open(&attr, 0, -1, 0);
	start_ns = last_ns = monotonic_ns();
	while (fd >= 0 && last_ns - start_ns < MEASURE_NS && count < MEASURE_MAX_GAPS) {
		u64 now_ns = monotonic_ns();

		if (now_ns - last_ns > LEAST_GAP_NS)
			gaps[count++] = now_ns - last_ns;
		last_ns = now_ns;
	}
	qsort(gaps, count, sizeof(*gaps), time_compare);
	return count ? gaps[count / 2] : 0;
}

static void cost_judge(struct recording *recording, double rate_hz, u64 cost_ns)
{
	double percent = MIN(100 * rate_hz * (double)cost_ns / NS_PER_S, 100);
	const struct record_settings *settings = recording->settings;
	g_autofree char *lower = NULL;

	if (percent < WARNING_PERCENT || recording->warned_of_cost)
		return;
	recording->warned_of_cost = true;
	/* Aims at half of what gets a warning. */
	lower = advice_lower_rate(
		recording, (u64)(2 * rate_hz * (double)cost_ns / NS_PER_S * 100 / WARNING_PERCENT));
	recording_warn(
		recording,
		"warning: %.0f samples a second at about %.1f us each cost an estimated "
		"%.0f%% of the CPU time, which distorts the run; %s%s",
		rate_hz, (double)cost_ns / NS_PER_US, percent, lower ?: "sample fewer events",
		settings->command && !settings->repeat ? ", and use --repeat for more samples" :
							 "");
}

void distortion_foresee(struct recording *recording)
{
	const struct source *source = recording->source;
	u64 cost_ns = source->sample_cost_ns;
	bool uses_timer = false;
	double rate_hz = 0;

	for (u32 i = 0; i < source->events.count; i++) {
		const struct event *event = &source->events.events[i];

		uses_timer |= event->is_time;
		if (event->is_time || (event_is_cycles(event) && !event->period))
			rate_hz += (double)NS_PER_S /
				   (double)(event->period ?: recording->request.interval_ns);
	}
	if (uses_timer && rate_hz > MEASURE_ABOVE_HZ) {
		u64 timer_ns = timer_cost_measure();

		cost_ns = MAX(cost_ns, timer_ns);
	}
	cost_judge(recording, rate_hz, cost_ns);
}

/* The rate of an event with a fixed period shows only as it runs. */
void distortion_review(struct recording *recording, const GArray *all)
{
	u64 fired = 0, enabled_ns = 0;

	array_for_each(const struct record_totals, totals, all) {
		fired += totals->fired;
		enabled_ns += totals->event ? 0 : totals->enabled_ns;
	}
	if (enabled_ns >= 10 * NS_PER_MS)
		cost_judge(recording, (double)fired * NS_PER_S / (double)enabled_ns,
			   recording->source->sample_cost_ns);
}
