// SPDX-License-Identifier: GPL-2.0-only
#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "record/driverless.h"
#include "record/forwarder.h"
#include "record/locked_memory.h"
#include "record/proc.h"
#include "record/ring_fit.h"
#include "record/switches.h"

#define TICKLESS_CPUS "/sys/devices/system/cpu/nohz_full"
#define SAMPLE_COST_NS 1500
#define STACK_COST_NS 2500

struct driverless {
	struct source source;
	const struct source_request *request;
	GPtrArray *lanes; /* by CPU, then by event, like @rings */
	/*
	 * One for each CPU, or none. An event that follows tasks reports as its enabled time what
	 * they ran on any CPU, so telling multiplexing needs a second one that is never held up.
	 */
	GPtrArray *clocks;
	struct driverless_ring *rings;
	int tick_fd; /* see tick_keep() */
	bool is_running;
	bool starts_at_exec;
};

static void driverless_close(struct source *source)
{
	struct driverless *self = (struct driverless *)source;

	for (u32 i = 0; i < source->ring_count; i++)
		g_free(self->rings[i].stacks);
	g_ptr_array_unref(self->lanes);
	g_ptr_array_unref(self->clocks);
	fd_close(&self->tick_fd);
	g_free(self->rings);
	g_free(source->rings);
	g_free(self);
}

static bool events_settle(struct driverless *self, const struct processor *processor,
			  struct perf_event_attr *attrs, GError **error)
{
	struct source *source = &self->source;
	const struct target *target = self->request->target;

	source->events = self->request->events;
	for (u32 i = 0; i < source->events.count; i++) {
		struct event *event = &source->events.events[i];
		bool wants_kernel = event->in_kernel;

		if (!driverless_event_settle(event, self->request, processor, &attrs[i], error))
			return false;
		attrs[i].enable_on_exec = self->starts_at_exec;
		/* Inside a PID namespace, only the kernel can tell idling from other tasks. */
		attrs[i].exclude_idle =
			event->is_time && (target->family || !proc_is_in_first_namespace());
		if (attrs[i].freq && attrs[i].sample_freq < self->request->frequency_hz)
			source->lowered_hz = attrs[i].sample_freq;
		if (attrs[i].precise_ip)
			source->precise_events |= 1U << i;
		if (wants_kernel && !event->in_kernel)
			source->blind_spots |= BLIND_KERNEL;
#ifdef __x86_64__
		if (!event->is_time)
			continue;
#endif
		if (event->in_kernel)
			source->blind_spots |= BLIND_MASKED_INTERRUPTS;
	}
	return true;
}

static bool lanes_add(struct driverless *self, GError **error)
{
	const struct event_list *events = &self->source.events;
	const struct target *target = self->request->target;
	struct perf_event_attr attrs[EVENT_LIST_MAX], clock = perf_attr_dummy(target);
	struct processor processor;

	processor_detect(&processor);
	if (!events_settle(self, &processor, attrs, error))
		return false;
	clock.enable_on_exec = self->starts_at_exec;
	for (u32 cpu = 0; cpu < CPU_LIMIT; cpu++) {
		bool uses_pmu = false;

		for (u32 i = 0; i < events->count && cpu_list_has(&target->cpus, cpu); i++) {
			if (!event_to_perf(&events->events[i], processor_core(&processor, cpu),
					   &attrs[i], error))
				return false;
			perf_lanes_add(self->lanes, &attrs[i], cpu);
			uses_pmu |= event_needs_pmu(&events->events[i]);
		}
		if (uses_pmu && clock.inherit && !target->lacks_files)
			perf_lanes_add(self->clocks, &clock, cpu);
	}
	return true;
}

static void lanes_refit(struct driverless *self)
{
	struct source *source = &self->source;

	for (guint i = 0; i < self->lanes->len; i++) {
		struct perf_event_attr *attr = &((struct perf_lane *)self->lanes->pdata[i])->attr;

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

static void fit_tell(const struct driverless *self, u64 size)
{
	const struct source *source = &self->source;
	g_autofree char *ring = g_format_size_full(size, G_FORMAT_SIZE_IEC_UNITS);
	g_autofree char *advice = locked_memory_advice(0);
	g_autofree char *rate = source->interval_ns ?
					g_strdup_printf(", at %" PRIu64 " samples a second",
							(u64)(NS_PER_S / source->interval_ns)) :
					NULL;

	notice(self->request->notices,
	       "locked memory allows each event rings of only %s, so stacks stop at %u KiB%s; "
	       "choose with --stack-size and -F, or else %s",
	       ring, source->stack_size / (u32)KIB, rate ?: "", advice);
}

/* Makes do with rings of @size, where @asked was the aim. */
static void lanes_fit(struct driverless *self, u64 size, u64 asked)
{
	const struct source_request *request = self->request;
	const struct record_settings *settings = request->settings;
	u32 stack_size = size < asked ? ring_fit_stack(settings, size) : settings->stack_size;
	u64 samples = size / ring_fit_sample_size(settings->call_graph, stack_size);
	u64 interval_ns = request->interval_ns;
	g_autofree char *text = g_format_size_full(size, G_FORMAT_SIZE_IEC_UNITS);

	if (stack_size != settings->stack_size) {
		self->source.stack_size = stack_size;
		if (has_open_rate(&self->source.events))
			interval_ns = ring_fit_interval(request, samples);
		if (interval_ns != request->interval_ns)
			self->source.interval_ns = interval_ns;
		lanes_refit(self);
		fit_tell(self, size);
	} else if (size < asked &&
		   (settings->buffer_size || ring_fit_is_short(samples, interval_ns))) {
		notice(request->notices,
		       "locked memory allows rings of only %s, so samples may be lost; raise "
		       "ulimit -l, or lower -F or --stack-size",
		       text);
	}
}

static bool lanes_map(struct driverless *self, GError **error)
{
	const struct source_request *request = self->request;
	const struct record_settings *settings = request->settings;
	const struct target *target = request->target;
	u64 sample_size = ring_fit_sample_size(settings->call_graph, settings->stack_size);
	u64 wanted = source_ring_size(request, sample_size);
	u64 asked = MAX(wanted >> (g_bit_storage(request->events.count) - 1),
			(u64)1 << g_bit_storage(2 * sample_size));
	u64 size = asked;

	if (!perf_lanes_map(self->lanes, target, &size, ring_fit_least_size(settings),
			    wanted / source_watermark(request, wanted), error))
		return false;
	if (target->forwarder) {
		size = forwarder_ring_size(target->forwarder);
		if (!ring_fit_check(settings, size, error))
			return false;
		size /= request->events.count;
	}
	lanes_fit(self, size, asked);
	return true;
}

static void rings_make(struct driverless *self)
{
	const struct record_settings *settings = self->request->settings;
	struct source *source = &self->source;
	bool zero_is_idle = proc_is_in_first_namespace();

	source->ring_count = self->lanes->len;
	source->rings = g_new0(struct source_ring, source->ring_count);
	self->rings = g_new0(struct driverless_ring, source->ring_count);
	for (u32 i = 0; i < source->ring_count; i++) {
		struct driverless_ring *ring = &self->rings[i];
		const struct event *event = &source->events.events[i % source->events.count];

		ring->lane = self->lanes->pdata[i];
		ring->event = (u8)(i % source->events.count);
		ring->zero_is_idle = zero_is_idle;
		if (!event->period || event->is_time)
			ring->interval_ns = event->period		?:
						    source->interval_ns ?:
									  self->request->interval_ns;
		if (settings->call_graph)
			ring->stacks = perf_stack_new(settings->call_graph,
						      source->stack_size ?: settings->stack_size);
		source->rings[i] = (struct source_ring){ ring->lane->ring_fd, ring->lane->cpu };
	}
}

/* Before the samples' rings, which may use up the memory that a user can lock. */
static bool switches_add(struct driverless *self, GError **error)
{
	struct switch_feed *feed;

	if (!self->request->settings->context_switches)
		return true;
	feed = perf_switch_feed_open(self->request, error);
	if (feed)
		self->source.switches = switches_open(feed, self->request);
	return feed;
}

/*
 * The kernel limits the samples between two ticks, so on a CPU that has none any rate is throttled.
 * It keeps the tick while any event has a frequency, also one that is never enabled.
 */
static void tick_keep(struct driverless *self)
{
	struct perf_event_attr attr = perf_attr_dummy(&(struct target){ .scope = SCOPE_SYSTEM });
	const struct target *target = self->request->target;
	g_autofree char *text = NULL;
	struct cpu_list tickless;

	if (!file_read_whole(TICKLESS_CPUS, &text, NULL) ||
	    !cpu_list_parse(g_strstrip(text), &tickless, NULL))
		return;
	attr.freq = 1;
	attr.sample_freq = 1;
	for (u32 cpu = 0; cpu < CPU_LIMIT && self->tick_fd < 0; cpu++) {
		if (cpu_list_has(&tickless, cpu) && cpu_list_has(&target->cpus, cpu))
			self->tick_fd = perf_open(&attr, 0, -1, 0);
	}
}

static struct source *driverless_open(const struct source_ops *ops,
				      const struct source_request *request, GError **error)
{
	const struct target *target = request->target;
	struct driverless *self = g_new0(struct driverless, 1);

	self->source.ops = ops;
	self->request = request;
	self->tick_fd = -1;
	self->lanes = perf_lanes_new();
	self->clocks = perf_lanes_new();
	self->starts_at_exec = target->scope == SCOPE_COMMAND && !request->settings->start_paused;
	self->source.sample_cost_ns =
		SAMPLE_COST_NS + (request->settings->call_graph ? STACK_COST_NS : 0);
	if (!lanes_add(self, error) || !switches_add(self, error) || !lanes_map(self, error) ||
	    !perf_lanes_attach(self->lanes, target, error) ||
	    !perf_lanes_attach(self->clocks, target, error)) {
		source_close(&self->source);
		return NULL;
	}
	rings_make(self);
	tick_keep(self);
	return &self->source;
}

static bool driverless_add_command(struct source *source, u32 pid, GError **error)
{
	struct driverless *self = (struct driverless *)source;

	return perf_lanes_move(self->lanes, pid, self->is_running, error) &&
	       perf_lanes_move(self->clocks, pid, self->is_running, error);
}

static bool driverless_resume(struct source *source, GError **error)
{
	struct driverless *self = (struct driverless *)source;

	self->is_running = true;
	if (self->starts_at_exec) {
		self->starts_at_exec = false;
		return true;
	}
	return perf_lanes_enable(self->lanes, true, error) &&
	       perf_lanes_enable(self->clocks, true, error);
}

static bool driverless_pause(struct source *source, GError **error)
{
	struct driverless *self = (struct driverless *)source;

	self->is_running = false;
	if (!perf_lanes_enable(self->clocks, false, error) ||
	    !perf_lanes_enable(self->lanes, false, error))
		return false;
	for (u32 i = 0; i < source->ring_count; i++) {
		self->rings[i].paused_ns = monotonic_ns();
		self->rings[i].lost_by_pause = perf_lane_count(self->rings[i].lane).lost;
	}
	return true;
}

static void driverless_drain(struct source *source, u32 ring, struct intake *intake)
{
	driverless_ring_drain(&((struct driverless *)source)->rings[ring], intake);
}

/* The two are not read at one instant. */
static bool is_all_of(u64 running_ns, u64 enabled_ns)
{
	return running_ns >= enabled_ns - enabled_ns / 200;
}

/* @everywhere_ns is what the event has run on all CPUs together. */
static u64 enabled_time(const struct driverless *self, u32 ring, struct perf_counts counts,
			u64 everywhere_ns)
{
	const struct perf_lane *lane = self->rings[ring].lane;
	u64 enabled_ns = counts.enabled_ns;

	if (lane->attr.type == PERF_TYPE_SOFTWARE)
		return counts.running_ns;
	/* The clock is only the second choice: it also runs while the counters are switched. */
	if (lane->attr.inherit && is_all_of(everywhere_ns, enabled_ns))
		return counts.running_ns;
	if (self->clocks->len)
		enabled_ns = perf_lane_count(self->clocks->pdata[ring / self->source.events.count])
				     .running_ns;
	else if (lane->attr.inherit) /* As if it had been held up alike on all CPUs. */
		enabled_ns = (u64)((double)enabled_ns * (double)counts.running_ns /
				   (double)MAX(everywhere_ns, 1));
	return is_all_of(counts.running_ns, enabled_ns) ? counts.running_ns : enabled_ns;
}

static struct record_totals ring_totals(const struct driverless *self, u32 index,
					struct perf_counts counts, u64 everywhere_ns)
{
	const struct driverless_ring *ring = &self->rings[index];
	const struct perf_lane *lane = ring->lane;
	struct record_totals totals = {
		.event = ring->event,
		.cpu = lane->cpu,
		.stored = ring->stored,
		.lost = ring->lost + ring->dropped,
		.idle = ring->idle,
		.count = lane->may_overlap || lane->family.family ? 0 : counts.count,
		.enabled_ns = enabled_time(self, index, counts, everywhere_ns),
		.running_ns = counts.running_ns,
	};

	if (lane->attr.exclude_idle && self->request->target->scope == SCOPE_SYSTEM) {
		u64 periods = counts.count / lane->attr.sample_period;

		totals.idle = periods - MIN(periods, totals.stored + totals.lost);
	}
	totals.filtered = totals.idle + ring->strays;
	totals.fired = totals.stored + totals.lost + totals.filtered;
	return totals;
}

static void driverless_totals(struct source *source, GArray *all)
{
	const struct driverless *self = (struct driverless *)source;
	g_autofree struct perf_counts *counts = g_new(struct perf_counts, source->ring_count);
	u64 running_ns[EVENT_LIST_MAX] = {};

	for (u32 i = 0; i < source->ring_count; i++) {
		counts[i] = perf_lane_count(self->rings[i].lane);
		running_ns[self->rings[i].event] += counts[i].running_ns;
	}
	for (u32 i = 0; i < source->ring_count; i++) {
		struct record_totals totals =
			ring_totals(self, i, counts[i], running_ns[self->rings[i].event]);

		g_array_append_val(all, totals);
	}
}

const struct source_ops driverless_source = {
	.name = "driverless",
	.open = driverless_open,
	.close = driverless_close,
	.add_command = driverless_add_command,
	.resume = driverless_resume,
	.pause = driverless_pause,
	.drain = driverless_drain,
	.totals = driverless_totals,
};
