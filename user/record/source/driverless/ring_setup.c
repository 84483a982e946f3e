// SPDX-License-Identifier: GPL-2.0-only
#include "base/error.h"
#include "linux/locked_memory.h"
#include "linux/priority.h"
#include "record/perf_events/cpu_event.h"
#include "record/perf_events/forwarder.h"
#include "record/perf_events/ring_fit.h"
#include "record/source/driverless/ring_setup.h"

/* Rings are this much larger without the right to run first: a worker can then wait seconds. */
#define PATIENT_FACTOR 4
/* How long an ordinary user's worker may have to wait for a CPU. */
#define LEAST_SPAN_NS (8 * NS_PER_MS)
/* A ring that lasts this long has time to spare, and wakes its worker only when a third full. */
#define AMPLE_SPAN_NS (96 * NS_PER_MS)
#define AMPLE_WAKE_DIVISOR 3

static void samplers_refit(GPtrArray *samplers, struct source *source)
{
	for (guint i = 0; i < samplers->len; i++) {
		struct perf_event_attr *attr = &cpu_events_get(samplers, i)->attr;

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

/* Slows the rate, unless the user chose it, until the worker has time to come for @samples. */
static u64 interval_fit(const struct source_request *request, u64 samples)
{
	u64 interval_ns = request->interval_ns;

	while (!request->settings->interval_ns && MAX(samples, 1) * interval_ns < LEAST_SPAN_NS)
		interval_ns *= 2;
	return interval_ns;
}

/* Makes do with rings of @size, where @asked was the aim. */
static void samplers_fit(GPtrArray *samplers, struct source *source,
			 const struct source_request *request, u64 size, u64 asked)
{
	const struct record_settings *settings = request->settings;
	u32 stack_size = size < asked ? ring_fit_stack(settings, size) : settings->stack_size;
	u64 samples = size / ring_fit_sample_size(settings->call_graph, stack_size);
	u64 interval_ns = interval_fit(request, samples);
	g_autofree char *text = g_format_size_full(size, G_FORMAT_SIZE_IEC_UNITS);
	g_autofree char *advice = NULL, *rate = NULL;

	if (stack_size != settings->stack_size) {
		source->stack_size = stack_size;
		if (has_open_rate(&source->events) && interval_ns != request->interval_ns) {
			source->interval_ns = interval_ns;
			rate = g_strdup_printf(", at %" PRIu64 " samples a second",
					       NS_PER_S / interval_ns);
		}
		samplers_refit(samplers, source);
		advice = locked_memory_advice(0);
		notice(request->notices,
		       "locked memory allows each event rings of only %s, so stacks stop at %u KiB%s; "
		       "choose with %sBYTES and -F, or else %s",
		       text, stack_size / (u32)KIB, rate ?: "", stack_limit_option(settings),
		       advice);
	} else if (size < asked &&
		   (settings->buffer_size || samples * request->interval_ns < LEAST_SPAN_NS)) {
		advice = locked_memory_advice(asked * samplers->len);
		notice(request->notices,
		       "locked memory allows rings of only %s, so samples may be lost; %s", text,
		       advice);
	}
}

/* A wake-up costs as much as unwinding dozens of samples, and 4 MiB hold only 64 with stacks. */
static bool rings_are_ample(const struct source_request *request, guint count, u64 wanted,
			    u64 sample_size)
{
	return !request->target->forwarder && priority_may_raise() &&
	       locked_ring_size(count) >= wanted &&
	       wanted / sample_size * NS_PER_S / source_rate_estimate(request) >= AMPLE_SPAN_NS;
}

bool driverless_rings_map(GPtrArray *samplers, struct source *source,
			  const struct source_request *request, const struct batch_plan *plan,
			  GError **error)
{
	const struct record_settings *settings = request->settings;
	const struct target *target = request->target;
	u64 sample_size = ring_fit_sample_size(settings->call_graph, settings->stack_size);
	u64 wanted = source_ring_size(request, sample_size);
	u32 event_shift = g_bit_storage(request->events.count) - 1;
	u64 asked = MAX(wanted >> event_shift, (u64)1 << g_bit_storage(2 * sample_size));
	bool is_as_asked =
		settings->buffer_size || call_graph_takes_snapshots(settings->call_graph);
	/* At a fixed period, a burst of an event goes on until the worker has come. */
	u64 factor = is_as_asked || (priority_may_raise() && !plan->adapts) ? 1 : PATIENT_FACTOR;
	u64 size = MAX(factor * asked, settings->buffer_size ? 0 : plan->least_ring_size);
	u64 wake_divisor = factor * wanted / source_watermark(request, wanted);

	if (factor == 1 && rings_are_ample(request, samplers->len, wanted, sample_size))
		wake_divisor = MIN(wake_divisor, AMPLE_WAKE_DIVISOR);
	if (!cpu_events_map(samplers, target, &size, ring_fit_least_size(settings), wake_divisor,
			    error))
		return false;
	source->buffer_size = size << event_shift;
	source->most_buffer_size = (size < asked ? size : MIN(locked_ring_size(samplers->len), GIB))
				   << event_shift;
	if (target->forwarder) {
		size = forwarder_ring_size(target->forwarder);
		if (ring_fit_sample_size(settings->call_graph, ring_fit_stack(settings, size)) >=
		    size)
			return fail(
				error,
				"locked memory allows each thread a ring of only %" PRIu64
				" KiB, too little for such stacks; give less than %s%u, or no size",
				size / KIB, stack_limit_option(settings), settings->stack_size);
		size /= request->events.count;
	}
	samplers_fit(samplers, source, request, size, asked);
	return true;
}
