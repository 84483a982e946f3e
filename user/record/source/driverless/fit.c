// SPDX-License-Identifier: GPL-2.0-only
/* Gives the events their rings, and then the stacks and periods that suit those rings. */
#include "linux/locked_memory.h"
#include "linux/priority.h"
#include "linux/sample_rate.h"
#include "record/perf_events/forwarder.h"
#include "record/source/driverless/cycle_rate.h"
#include "record/source/driverless/driverless.h"
#include "record/source/ring_fit.h"

/* Without the right to run first, a worker can wait seconds for a CPU. */
#define PATIENT_FACTOR 4
#define LEAST_TIMER_PERIOD_NS (10 * NS_PER_US)

static void cpu_events_refit(GPtrArray *cpu_events, struct source *source)
{
	for (guint i = 0; i < cpu_events->len; i++) {
		struct perf_event_attr *attr =
			&((struct perf_cpu_event *)cpu_events->pdata[i])->attr;

		if (source->stack_size)
			attr->sample_stack_user = source->stack_size;
		if (!source->interval_ns || source->events.events[i % source->events.count].period)
			continue;
		if (attr->freq)
			attr->sample_freq = MIN(attr->sample_freq, NS_PER_S / source->interval_ns);
		else
			attr->sample_period = source->interval_ns;
	}
	if (source->lowered_hz * source->interval_ns >= NS_PER_S)
		source->lowered_hz = 0;
}

static bool has_open_rate(const struct event_list *events)
{
	for (u32 i = 0; i < events->count; i++)
		if (!events->events[i].period)
			return true;
	return false;
}

static void fit_tell(const struct source *source, const struct notices *notices, u64 size)
{
	g_autofree char *ring = g_format_size_full(size, G_FORMAT_SIZE_IEC_UNITS);
	g_autofree char *advice = locked_memory_advice(0);
	g_autofree char *rate = source->interval_ns ?
					g_strdup_printf(", at %" PRIu64 " samples a second",
							(u64)(NS_PER_S / source->interval_ns)) :
					NULL;

	notice(notices,
	       "locked memory allows each event rings of only %s, so stacks stop at %u KiB%s; "
	       "choose with --stack-size and -F, or else %s",
	       ring, source->stack_size / (u32)KIB, rate ?: "", advice);
}

/* Makes do with rings of @size, where @asked was the aim. */
static void cpu_events_fit(GPtrArray *cpu_events, struct source *source,
			   const struct source_request *request, u64 size, u64 asked)
{
	const struct record_settings *settings = request->settings;
	u32 stack_size = size < asked ? ring_fit_stack(settings, size) : settings->stack_size;
	u64 samples = size / ring_fit_sample_size(settings->call_graph, stack_size);
	u64 interval_ns = request->interval_ns;
	g_autofree char *text = g_format_size_full(size, G_FORMAT_SIZE_IEC_UNITS);

	if (stack_size != settings->stack_size) {
		source->stack_size = stack_size;
		if (has_open_rate(&source->events))
			interval_ns = ring_fit_interval(request, samples);
		if (interval_ns != request->interval_ns)
			source->interval_ns = interval_ns;
		cpu_events_refit(cpu_events, source);
		fit_tell(source, request->notices, size);
	} else if (size < asked &&
		   (settings->buffer_size || ring_fit_is_short(samples, interval_ns))) {
		g_autofree char *advice = locked_memory_advice(asked * cpu_events->len);

		notice(request->notices,
		       "locked memory allows rings of only %s, so samples may be lost; %s", text,
		       advice);
	}
}

/* The events that follow tasks would have to start all the timers of a mix at every switch. */
static bool may_mix(const GPtrArray *cpu_events, const struct target *target)
{
	return (target->pid_filter || target->scope == SCOPE_SYSTEM) &&
	       perf_files_suffice(cpu_events->len * (u64)(TIMER_MIX_SIZE + 1));
}

/*
 * Cycles stand still in idle. A period that adapts to a frequency would shrink there, and a sleeper
 * would lose part of its weight each time that it grows again.
 */
static void cycles_fix_period(struct perf_event_attr *attr, u64 most_hz)
{
	u64 rate = cycle_rate_find(attr), period = rate / attr->sample_freq;

	if (period < IBS_PERIOD_UNIT)
		return;
	/* At the kernel's limit, any rate that is a little higher would be throttled. */
	period = MAX(period, rate / most_hz * 9 / 8);
	attr->freq = 0;
	attr->sample_period = period;
	attr->sample_type &= ~(u64)PERF_SAMPLE_PERIOD;
}

/* For an event that has a rate, and no period from the user. */
static void event_dither(GPtrArray *cpu_events, const struct event_list *events, u32 index,
			 const struct target *target)
{
	u64 most_hz = sample_rate_limit_hz();
	struct perf_event_attr attr = perf_cpu_event_at(cpu_events, index)->attr;
	struct timer_mix mix = {};

	if (!attr.freq && may_mix(cpu_events, target))
		mix = timer_mix_make(attr.sample_period);
	if (attr.freq && event_is_cycles(&events->events[index]))
		cycles_fix_period(&attr, most_hz);
	if (attr.freq)
		attr.sample_freq = dither_detune(attr.sample_freq, 1, most_hz);
	else if (!events->events[index].is_time)
		attr.sample_period =
			IBS_PERIOD_UNIT *
			dither_detune(attr.sample_period / IBS_PERIOD_UNIT, 1, UINT64_MAX);
	else if (!mix.count)
		attr.sample_period =
			dither_detune(attr.sample_period, LEAST_TIMER_PERIOD_NS, UINT64_MAX);
	for (u32 at = index; at < cpu_events->len; at += events->count) {
		struct perf_cpu_event *cpu_event = perf_cpu_event_at(cpu_events, at);

		cpu_event->mix = mix;
		cpu_event->attr.freq = attr.freq;
		cpu_event->attr.sample_period = attr.sample_period;
		cpu_event->attr.sample_type = attr.sample_type;
	}
}

bool driverless_rings_map(GPtrArray *cpu_events, struct source *source,
			  const struct source_request *request, GError **error)
{
	const struct record_settings *settings = request->settings;
	const struct target *target = request->target;
	u64 sample_size = ring_fit_sample_size(settings->call_graph, settings->stack_size);
	u64 wanted = source_ring_size(request, sample_size);
	u32 event_shift = g_bit_storage(request->events.count) - 1;
	u64 asked = MAX(wanted >> event_shift, (u64)1 << g_bit_storage(2 * sample_size));
	u64 factor = settings->buffer_size || settings->call_graph == CALL_GRAPH_RAW ||
				     priority_may_lead() ?
			     1 :
			     PATIENT_FACTOR;
	u64 size = factor * asked;

	if (!perf_cpu_events_map(cpu_events, target, &size, ring_fit_least_size(settings),
				 factor * wanted / source_watermark(request, wanted), error))
		return false;
	source->buffer_size = size << event_shift;
	source->most_buffer_size =
		(size < asked ? size : MIN(locked_ring_size(cpu_events->len), GIB)) << event_shift;
	if (target->forwarder) {
		size = forwarder_ring_size(target->forwarder);
		if (!ring_fit_check(settings, size, error))
			return false;
		size /= request->events.count;
	}
	cpu_events_fit(cpu_events, source, request, size, asked);
	for (u32 i = 0; i < source->events.count; i++)
		if (!source->events.events[i].period)
			event_dither(cpu_events, &source->events, i, target);
	return true;
}
