// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>

#include "base/clock.h"
#include "base/file.h"
#include "capture/advice.h"
#include "linux/rights.h"
#include "record/perf_events/forwarder.h"
#include "record/perf_events/perf_attr.h"
#include "record/sched/switches.h"
#include "record/warnings.h"

#define WARNING_PERCENT 10
/* The timer's cost is measured only above this rate: below, not even a VM's earns a warning. */
#define MEASURE_ABOVE_HZ 5000
#define MEASURE_PERIOD_NS (100 * NS_PER_US)
#define MEASURE_NS (3 * NS_PER_MS)
#define MEASURE_MAX_GAPS 256
/* Between two readings of the clock, more than this was an interrupt. */
#define LEAST_GAP_NS 700

static void kernel_unseen_tell(const struct adviser *adviser)
{
	g_autofree char *advice = adviser_kernel(adviser);

	notice(adviser->output->notices, "sampling user code only%s%s",
	       advice ? "; for the kernel's share, " : ", as a security policy hides the kernel",
	       advice ?: "");
}

static void wakeups_unseen_tell(const struct adviser *adviser)
{
	const char *cause =
		wake_blindness_text(switches_fact(adviser->source->switches)->blind_spots);
	g_autofree char *advice = adviser_wakeups(adviser);

	if (cause)
		notice(adviser->output->notices, "recording no wake-ups, %s%s%s", cause,
		       advice ? "; " : "", advice ?: "");
}

void warn_of_blind_spots(const struct adviser *adviser)
{
	if (adviser->source->lowered_hz)
		notice(adviser->output->notices,
		       "taking %" PRIu64 " samples a second, the most that "
		       "kernel.perf_event_max_sample_rate allows",
		       adviser->source->lowered_hz);
	if (adviser->source->switches)
		wakeups_unseen_tell(adviser);
	if (adviser->source->blind_spots & BLIND_KERNEL)
		kernel_unseen_tell(adviser);
}

static void lost_switches_tell(const struct adviser *adviser, const struct workers_counts *counts)
{
	g_autofree char *time = time_format(counts->lost_switches_ns);
	g_autofree char *advice =
		advice_join(adviser->advice,
			    TOPICS(counts->discarded ? ADVICE_FASTER_OUTPUT : ADVICE_LARGER_RINGS));

	notice(adviser->output->notices,
	       "the context switches of %s were lost, as the %s did not keep up%s%s", time,
	       counts->discarded ? "output" : "collector", advice ? "; " : "", advice ?: "");
}

static void stackless_tell(const struct adviser *adviser, const struct workers_counts *counts)
{
	g_autofree char *less =
		advice_join(adviser->advice, TOPICS(ADVICE_LOWER_RATE, ADVICE_LESS_STACK));
	g_autofree char *advice = remedies_join(REMEDIES(
		remedy_sudo(), { "give blip CAP_SYS_NICE", !rights_have_on_host(CAP_SYS_NICE) },
		{ less, true }));

	capture_output_warn(adviser->output,
			    "%" PRIu64 " of %" PRIu64 " samples were kept without their stacks, "
			    "as other threads kept the collector from running%s%s",
			    counts->stackless, counts->samples, advice ? "; " : "", advice ?: "");
}

void warn_of_losses(const struct adviser *adviser)
{
	struct workers_counts counts = workers_count(adviser->workers);
	struct forwarder *forwarder = adviser->sampler->target.forwarder;
	g_autofree char *missed = forwarder ? forwarder_describe_missed(forwarder) : NULL;

	if (counts.lost_switches_ns)
		lost_switches_tell(adviser, &counts);
	if (counts.stackless)
		stackless_tell(adviser, &counts);
	if (missed)
		capture_output_warn(adviser->output, "warning: %s", missed);
}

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

static bool cost_judge(const struct adviser *adviser, double rate_hz, u64 cost_ns)
{
	double percent = MIN(100 * rate_hz * (double)cost_ns / NS_PER_S, 100);
	const struct record_settings *settings = adviser->settings;
	g_autofree char *lower = NULL;

	if (percent < WARNING_PERCENT)
		return false;
	/* Advise a rate that costs half of WARNING_PERCENT. */
	lower = adviser_lower_rate(
		adviser, (u64)(2 * rate_hz * (double)cost_ns / NS_PER_S * 100 / WARNING_PERCENT));
	capture_output_warn(
		adviser->output,
		"warning: %.0f samples a second at about %.1f us each cost an estimated "
		"%.0f%% of the CPU time, which distorts the run; %s%s",
		rate_hz, (double)cost_ns / NS_PER_US, percent, lower ?: "sample fewer events",
		settings->command && !settings->repeat ? ", and use --repeat for more samples" :
							 "");
	return true;
}

bool warn_of_expected_cost(const struct adviser *adviser)
{
	const struct source *source = adviser->source;
	u64 cost_ns = source->sample_cost_ns;
	bool uses_timer = false;
	double rate_hz = 0;

	for (u32 i = 0; i < source->events.count; i++) {
		const struct event *event = &source->events.events[i];

		uses_timer |= event->is_time;
		if (event->is_time || (event_is_cycles(event) && !event->period))
			rate_hz += (double)NS_PER_S /
				   (double)(event->period ?: adviser->sampler->request.interval_ns);
	}
	if (uses_timer && rate_hz > MEASURE_ABOVE_HZ) {
		u64 timer_ns = timer_cost_measure();

		cost_ns = MAX(cost_ns, timer_ns);
	}
	return cost_judge(adviser, rate_hz, cost_ns);
}

bool warn_of_measured_cost(const struct adviser *adviser, const struct record_totals *sum)
{
	return sum->enabled_ns >= 10 * NS_PER_MS &&
	       cost_judge(adviser, (double)sum->fired * NS_PER_S / (double)sum->enabled_ns,
			  adviser->source->sample_cost_ns);
}
