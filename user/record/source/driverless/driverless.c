// SPDX-License-Identifier: GPL-2.0-only
#include <stdatomic.h>

#include "base/clock.h"
#include "base/file.h"
#include "linux/cpus.h"
#include "linux/priority.h"
#include "linux/proc.h"
#include "linux/sample_rate.h"
#include "record/sched/switch_perf.h"
#include "record/source/driverless/batching.h"
#include "record/source/driverless/copy_cost.h"
#include "record/source/driverless/counter_fit.h"
#include "record/source/driverless/coverage_meter.h"
#include "record/source/driverless/driverless.h"
#include "record/source/driverless/event_probe.h"
#include "record/source/driverless/period.h"
#include "record/source/driverless/ring_setup.h"
#include "record/source/driverless/standby.h"
#include "record/source/driverless/totals.h"

#define TICKLESS_CPUS "/sys/devices/system/cpu/nohz_full"
#define SAMPLE_COST_NS 1500
#define STACK_COST_NS 2500

/* What a worker is to do when one of the source's descriptors is readable. */
struct duty {
	enum {
		DUTY_SAMPLES,
		DUTY_SWITCH_LOG,
		DUTY_FORKS,
		DUTY_FLUSH
	} kind;
	struct driverless_ring *ring;
};

struct driverless {
	struct source source;
	/*
	 * The request, with a target of its own. Where the rights allow, that gets a PID filter, so
	 * that the events run on whole CPUs: those that follow tasks miss short tasks, and exits.
	 */
	struct source_request request;
	struct target target;
	const struct target *tasks; /* the request's own target, without this source's filter */
	bool owns_filter;

	GPtrArray *samplers; /* of struct cpu_event: by CPU, then by event, like @rings */
	struct driverless_ring *rings;
	struct batching batching;
	GArray *duties; /* of struct duty, one for each of the source's rings */
	/*
	 * These follow @tasks, and take no samples. With a filter, they count events for the
	 * exact totals. Otherwise there is a clock for each CPU, or none: an event that follows
	 * tasks reports as its enabled time what they ran on any CPU, so telling multiplexing needs
	 * a second one that is never held up.
	 */
	GPtrArray *counters;
	GMutex event_lock;
	GPtrArray *standbys; /* like @samplers, or empty */
	bool needs_standbys; /* the standbys stay disabled until this is set */

	struct coverage_meter meter; /* where the samplers follow tasks */
	u64 starters_end_ns;
	int tick_fd; /* see tick_keep() */
	_Atomic bool has_lost_clock;
	bool is_running;
	bool starts_at_exec; /* then the kernel enables the events that follow tasks */
};

#define rings_for_each(ring, self)                         \
	for (struct driverless_ring *ring = (self)->rings; \
	     ring && ring < (self)->rings + (self)->samplers->len; ring++)

static void driverless_close(struct source *source)
{
	struct driverless *self = (struct driverless *)source;

	rings_for_each(ring, self) {
		g_free(ring->stacks);
		coverage_deinit(&ring->coverage);
	}
	batching_deinit(&self->batching);
	g_array_unref(self->duties);
	g_ptr_array_unref(self->standbys);
	g_ptr_array_unref(self->samplers);
	g_ptr_array_unref(self->counters);
	if (self->owns_filter)
		pid_filter_close(self->target.pid_filter);
	coverage_meter_deinit(&self->meter);
	fd_close(&self->tick_fd);
	g_mutex_clear(&self->event_lock);
	g_free(self->rings);
	g_free(source->rings);
	g_free(self);
}

/* Whoever names a number of events for each period wants them counted in the target alone. */
static bool asks_for_counts(const struct event_list *events)
{
	for (u32 i = 0; i < events->count; i++)
		if (!events->events[i].period || events->events[i].is_time)
			return false;
	return true;
}

static bool pid_filter_add(struct driverless *self, GError **error)
{
	if (!perf_follows_tasks(self->tasks) || asks_for_counts(&self->request.events) ||
	    !perf_may_sample_everybody())
		return true;
	self->target.pid_filter = pid_filter_open(self->tasks, error);
	self->owns_filter = self->target.pid_filter;
	return self->owns_filter;
}

/*
 * Nothing is to be had from an idle task, and as an idle CPU has no tick, the kernel would throttle
 * the event there. Inside a PID namespace, only the kernel can tell idling from other tasks.
 */
static bool drops_idle(const struct event *event, const struct target *target)
{
	return event->is_time && (target->pid_filter || (event->in_user && event->in_kernel) ||
				  !proc_is_in_first_namespace());
}

static bool events_probe(struct driverless *self, const struct processor *processor,
			 struct perf_event_attr *attrs, GError **error)
{
	struct source *source = &self->source;

	source->events = self->request.events;
	for (u32 i = 0; i < source->events.count; i++) {
		struct event *event = &source->events.events[i];
		bool wants_kernel = event->in_kernel;

		if (!event_probe(event, &self->request, processor, &attrs[i], error))
			return false;
		attrs[i].enable_on_exec = self->starts_at_exec && !self->target.pid_filter;
		attrs[i].exclude_idle = drops_idle(event, &self->target);
		if (attrs[i].freq && attrs[i].sample_freq < self->request.frequency_hz)
			source->lowered_hz = attrs[i].sample_freq;
		if (attrs[i].precise_ip)
			source->precise_events |= 1U << i;
		if (wants_kernel && !event->in_kernel)
			source->blind_spots |= BLIND_KERNEL;
		if (event->in_kernel && source_is_maskable(event))
			source->blind_spots |= BLIND_MASKED_INTERRUPTS;
	}
	return true;
}

static bool samplers_add(struct driverless *self, GError **error)
{
	const struct event_list *events = &self->source.events;
	struct perf_event_attr attrs[EVENT_LIST_MAX];
	struct processor processor;

	processor_detect(&processor);
	if (!events_probe(self, &processor, attrs, error))
		return false;
	cpus_for_each(cpu, &self->target.cpus) {
		for (u32 i = 0; i < events->count; i++) {
			if (!event_to_perf(&events->events[i], processor_core(&processor, cpu),
					   &attrs[i], error))
				return false;
			cpu_events_add(self->samplers, &attrs[i], cpu);
		}
	}
	return true;
}

static void rings_make(struct driverless *self, u64 copy_cost_ns)
{
	const struct record_settings *settings = self->request.settings;
	struct source *source = &self->source;
	u64 interval_ns = source->lowered_hz ? NS_PER_S / source->lowered_hz : source->interval_ns;
	bool zero_is_idle = proc_is_in_first_namespace(), is_intel;
	struct processor processor;

	processor_detect(&processor);
	is_intel = processor.groups[0].core.vendor == PMU_VENDOR_INTEL;
	self->rings = g_new0(struct driverless_ring, self->samplers->len);
	for (u32 i = 0; i < self->samplers->len; i++) {
		struct driverless_ring *ring = &self->rings[i];
		const struct event *event = &source->events.events[i % source->events.count];
		struct cpu_event *cpu_event = self->samplers->pdata[i];

		ring->cpu_event = cpu_event;
		ring->batcher = batching_get(&self->batching, i);
		ring->view.filter = self->target.pid_filter;
		ring->event_lock = &self->event_lock;
		ring->event = (u8)(i % source->events.count);
		ring->zero_is_idle = zero_is_idle;
		ring->is_clock = event->is_time;
		ring->may_stall = is_intel && cpu_event->attr.precise_ip && !cpu_event->attr.freq &&
				  !perf_follows_tasks(&self->target);
		ring->copy_cost_ns = copy_cost_ns;
		ring->idles_unseen =
			cpu_event->attr.exclude_idle && self->target.scope == SCOPE_SYSTEM;
		if (event->is_time)
			ring->interval_ns = cpu_event->attr.sample_period;
		else if (!event->period)
			ring->interval_ns = interval_ns ?: self->request.interval_ns;
		if (settings->call_graph) {
			ring->stacks = perf_stack_new(settings->call_graph,
						      source->stack_size ?: settings->stack_size);
			ring->stacks->leaves_trim = settings->call_graph == CALL_GRAPH_UNWIND;
		}
		/* A clock counts both modes, so its total is no use if the user chose one. */
		if (perf_follows_tasks(&self->target) &&
		    !(event->is_time && event->modes_named && event->in_user != event->in_kernel))
			coverage_init(&ring->coverage, cpu_event->cpu, ring->event,
				      cpu_event->attr.freq ? 0 : cpu_event->attr.sample_period);
	}
}

/* A duty without a ring goes to the worker of the one before. */
static void duty_add(struct driverless *self, struct duty duty, int fd)
{
	struct source *source = &self->source;
	u32 count = source->ring_count++;

	source->rings = g_renew(struct source_ring, source->rings, count + 1);
	source->rings[count] = (struct source_ring){ fd, duty.ring ? duty.ring->cpu_event->cpu :
								     source->rings[count - 1].cpu };
	g_array_append_val(self->duties, duty);
}

static void duties_list(struct driverless *self)
{
	rings_for_each(ring, self) {
		duty_add(self, (struct duty){ DUTY_SAMPLES, ring }, ring->cpu_event->ring_fd);
		if (ring->batcher && ring->batcher->log.cpu_event)
			duty_add(self, (struct duty){ DUTY_SWITCH_LOG, ring },
				 ring->batcher->log.cpu_event->ring_fd);
	}
	if (self->owns_filter)
		pointers_for_each(const struct cpu_event, forks,
				  pid_filter_cpu_events(self->target.pid_filter))
			duty_add(self, (struct duty){ DUTY_FORKS }, forks->ring_fd);
	if (self->batching.timer.fd >= 0)
		duty_add(self, (struct duty){ DUTY_FLUSH }, self->batching.timer.fd);
}

static struct cpu_event *counter_add(struct driverless *self, struct perf_event_attr attr, u32 cpu)
{
	attr.enable_on_exec = self->starts_at_exec;
	return cpu_events_add(self->counters, &attr, cpu);
}

static void clocks_add(struct driverless *self)
{
	const struct event_list *events = &self->source.events;
	struct perf_event_attr clock = perf_attr_dummy(self->tasks);
	bool uses_pmu = false;

	for (u32 i = 0; i < events->count; i++)
		uses_pmu |= event_needs_pmu(&events->events[i]);
	if (!uses_pmu || !clock.inherit || self->tasks->lacks_files)
		return;
	rings_for_each(ring, self)
		ring->clock = ring->event ? ring[-1].clock :
					    counter_add(self, clock, ring->cpu_event->cpu);
}

static void counters_add(struct driverless *self)
{
	struct perf_event_attr clock = perf_attr_dummy(self->tasks);
	/*
	 * A counter that follows tasks stops the whole PMU at each switch. QEMU's Arm PMU then
	 * forgets a pending interrupt, and the event on the whole CPU would never fire again.
	 */
	bool has_room = ELF_MACHINE != EM_AARCH64 &&
			counters_fit_twice(self->samplers, &self->source.events, &self->target);

	rings_for_each(ring, self) {
		struct perf_event_attr own = perf_attr_counter(&ring->cpu_event->attr, self->tasks);

		ring->is_inferred = !has_room && own.type != PERF_TYPE_SOFTWARE;
		self->source.inferred_events |= (u32)ring->is_inferred << ring->event;
		ring->counter =
			counter_add(self, ring->is_inferred ? clock : own, ring->cpu_event->cpu);
	}
}

static bool events_attach(struct driverless *self, GError **error)
{
	if (!cpu_events_attach(self->samplers, &self->target, error))
		return false;
	if (!self->owns_filter)
		clocks_add(self);
	else if (perf_files_suffice(self->samplers->len * target_count_threads(self->tasks)))
		counters_add(self);
	if (!cpu_events_attach(self->counters, self->tasks, error))
		return false;
	if (call_graph_takes_snapshots(self->request.settings->call_graph) && !priority_may_raise())
		standbys_open(self->standbys, self->samplers, &self->source.events, &self->target);
	for (u32 i = 0; i < self->standbys->len; i++)
		self->rings[i].standby = cpu_events_get(self->standbys, i);
	return true;
}

/*
 * Keeps the scheduler's tick running on tickless CPUs, where any rate would be throttled, as the
 * kernel limits the samples between two ticks. Any event with a frequency does that, even disabled.
 */
static void tick_keep(struct driverless *self)
{
	struct perf_event_attr attr = perf_attr_dummy(&everybody);
	g_autofree char *text = proc_read_text(TICKLESS_CPUS);
	struct cpu_list tickless = {};

	if (!text || !cpu_list_parse(text, &tickless, NULL))
		return;
	attr.freq = 1;
	attr.sample_freq = 1;
	cpus_for_each(cpu, &tickless)
		if (self->tick_fd < 0 && cpu_list_has(&self->target.cpus, cpu))
			self->tick_fd = perf_open(&attr, 0, -1, 0);
}

static bool sampling_open(struct driverless *self, const struct source_request *request,
			  GError **error)
{
	u64 copy_cost_ns =
		call_graph_takes_snapshots(request->settings->call_graph) ? copy_cost_measure() : 0;

	if (!pid_filter_add(self, error) || !samplers_add(self, error))
		return false;
	/* Before the samples' rings, which may use up the memory that a user can lock. */
	if (request->settings->context_switches) {
		self->source.switches = perf_switches_open(request, error);
		if (!self->source.switches)
			return false;
	}
	batching_choose(&self->batching, self->samplers, &self->source, &self->request);
	if (!driverless_rings_map(self->samplers, &self->source, &self->request,
				  &self->batching.plan, error))
		return false;
	periods_dither(self->samplers, &self->source.events, &self->target,
		       self->batching.ignores_limit ? INT64_MAX : sample_rate_limit_hz());
	if (!batching_open(&self->batching, self->samplers, &self->source, &self->request,
			   &self->event_lock, error))
		return false;
	self->source.is_on_whole_cpus = !perf_follows_tasks(&self->target);
	self->source.stops_at_absent_pages = true;
	rings_make(self, copy_cost_ns);
	duties_list(self);
	tick_keep(self);
	return events_attach(self, error);
}

static struct source *driverless_open(const struct source_ops *ops,
				      const struct source_request *request, GError **error)
{
	struct driverless *self = g_new0(struct driverless, 1);

	self->source.ops = ops;
	self->source.sample_cost_ns =
		SAMPLE_COST_NS + (request->settings->call_graph ? STACK_COST_NS : 0);
	self->tasks = request->target;
	self->target = *request->target;
	self->request = *request;
	self->request.target = &self->target;
	self->tick_fd = -1;
	coverage_meter_init(&self->meter, self->tasks);
	g_mutex_init(&self->event_lock);
	self->samplers = cpu_events_new();
	self->counters = cpu_events_new();
	self->standbys = cpu_events_new();
	self->duties = g_array_new(FALSE, FALSE, sizeof(struct duty));
	batching_init(&self->batching);
	self->starts_at_exec = source_starts_at_exec(request);
	if (sampling_open(self, request, error))
		return &self->source;
	source_close(&self->source);
	return NULL;
}

static void counts_read(struct driverless *self)
{
	rings_for_each(ring, self)
		ring->counts = cpu_event_count(ring->cpu_event);
}

static void coverage_read(struct driverless *self)
{
	if (perf_follows_tasks(&self->target))
		coverage_meter_read(&self->meter, self->tasks, &self->source, self->rings,
				    self->samplers->len);
}

static bool driverless_add_command(struct source *source, u32 pid, GError **error)
{
	struct driverless *self = (struct driverless *)source;
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->event_lock);

	if (!cpu_events_move(self->counters, pid, self->is_running, error))
		return false;
	if (self->owns_filter) {
		pid_filter_await_exec(self->target.pid_filter, pid);
		return true;
	}
	if (self->is_running) {
		counts_read(self);
		coverage_read(self);
	}
	return cpu_events_move(self->samplers, pid, self->is_running, error) &&
	       cpu_events_move(self->standbys, pid, self->needs_standbys && self->is_running,
			       error);
}

static bool samplers_enable(struct driverless *self, GError **error)
{
	rings_for_each(ring, self) {
		bool has_starter = ring->cpu_event->starter_fd >= 0;

		if (has_starter)
			ring->starter_end_ns = UINT64_MAX;
		if (!cpu_event_enable(ring->cpu_event, true, error))
			return false;
		if (has_starter) {
			ring->starter_end_ns =
				monotonic_ns() + timer_mix_starter_span(ring->interval_ns);
			self->starters_end_ns = MAX(self->starters_end_ns, ring->starter_end_ns);
		}
	}
	return true;
}

static void starters_end(struct driverless *self)
{
	pointers_for_each(struct cpu_event, cpu_event, self->samplers)
		fd_close(&cpu_event->starter_fd);
	self->starters_end_ns = 0;
}

static bool events_start(struct driverless *self, bool awaits_exec, GError **error)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->event_lock);

	return batching_resume(&self->batching, error) &&
	       (!self->needs_standbys || cpu_events_enable(self->standbys, true, error)) &&
	       ((awaits_exec && !self->owns_filter) || samplers_enable(self, error)) &&
	       (awaits_exec || cpu_events_enable(self->counters, true, error));
}

static bool events_stop(struct driverless *self, GError **error)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->event_lock);

	flush_timer_run(&self->batching.timer, false);
	return cpu_events_enable(self->counters, false, error) &&
	       cpu_events_enable(self->samplers, false, error) &&
	       (!self->needs_standbys || cpu_events_enable(self->standbys, false, error));
}

static bool driverless_resume(struct source *source, GError **error)
{
	struct driverless *self = (struct driverless *)source;
	bool awaits_exec = self->starts_at_exec;
	u64 since_ns = monotonic_ns();

	self->is_running = true;
	self->starts_at_exec = false;
	if (!events_start(self, awaits_exec, error))
		return false;
	/* This comes last, as it takes long and a program that has resumed does not wait. */
	if (perf_follows_tasks(&self->target))
		coverage_meter_resume(&self->meter, self->tasks, since_ns, awaits_exec);
	return true;
}

static bool driverless_pause(struct source *source, GError **error)
{
	struct driverless *self = (struct driverless *)source;

	self->is_running = false;
	starters_end(self);
	if (!events_stop(self, error))
		return false;
	counts_read(self);
	rings_for_each(ring, self) {
		ring->paused_ns = monotonic_ns();
		ring->lost_by_pause = ring->counts.lost;
	}
	coverage_read(self);
	return true;
}

static bool driverless_rejoin(struct source *source, const struct cpu_list *cpus, GError **error)
{
	struct driverless *self = (struct driverless *)source;
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->event_lock);
	struct processor processor;

	/* A core's kind is known only while it is online. */
	processor_detect(&processor);
	rings_for_each(ring, self) {
		struct perf_event_attr *attr = &ring->cpu_event->attr;

		if (!cpu_list_has(cpus, ring->cpu_event->cpu))
			continue;
		if (!event_to_perf(&source->events.events[ring->event],
				   processor_core(&processor, ring->cpu_event->cpu), attr, error))
			return false;
		if (ring->counter && !ring->is_inferred)
			perf_attr_copy_code(&ring->counter->attr, attr);
		if (ring->standby)
			perf_attr_copy_code(&ring->standby->attr, attr);
	}
	return (!self->owns_filter || pid_filter_rejoin(self->target.pid_filter, cpus, error)) &&
	       cpu_events_rejoin(self->batching.logs, &self->target, cpus, error) &&
	       cpu_events_rejoin(self->samplers, &self->target, cpus, error) &&
	       cpu_events_rejoin(self->counters, self->tasks, cpus, error) &&
	       cpu_events_rejoin(self->standbys, &self->target, cpus, error);
}

static bool has_lost(const struct driverless *self)
{
	rings_for_each(ring, self)
		if (ring->lost)
			return true;
	return false;
}

static u64 driverless_tend(struct source *source, bool is_crowded)
{
	struct driverless *self = (struct driverless *)source;

	if (self->standbys->len && !self->needs_standbys && (is_crowded || has_lost(self))) {
		self->needs_standbys = true;
		/* If this fails, the samples stay lost and are counted as that. */
		cpu_events_enable(self->standbys, self->is_running, NULL);
	}
	if (self->starters_end_ns && monotonic_ns() >= self->starters_end_ns)
		starters_end(self);
	return self->starters_end_ns ?: UINT64_MAX;
}

static void samples_drain(struct driverless *self, struct driverless_ring *ring,
			  struct sample_sink *sink)
{
	driverless_ring_drain(ring, sink);
	if (ring->batcher && batcher_has_lost_clock(ring->batcher) &&
	    !atomic_exchange(&self->has_lost_clock, true))
		notice(self->request.notices,
		       "the kernel has stopped trusting the TSC, so the times of samples may drift, "
		       "and with them the names of code that is replaced; record again");
}

static void driverless_drain(struct source *source, u32 index, struct sample_sink *sink)
{
	struct driverless *self = (struct driverless *)source;
	struct duty duty = g_array_index(self->duties, struct duty, index);

	if (duty.kind == DUTY_FORKS)
		pid_filter_catch_up(self->target.pid_filter);
	else if (duty.kind == DUTY_FLUSH)
		flush_timer_expire(&self->batching.timer, self->batching.batchers,
				   self->batching.count);
	else if (duty.kind == DUTY_SAMPLES || switch_log_is_filling(&duty.ring->batcher->log))
		samples_drain(self, duty.ring, sink);
}

static void driverless_totals(struct source *source, GArray *all)
{
	struct driverless *self = (struct driverless *)source;

	counts_read(self);
	driverless_totals_add(self->rings, self->samplers->len, all);
	/* Not with a forwarder, whose samples may still be on their way. */
	if (self->is_running && !self->target.forwarder)
		coverage_read(self);
}

const struct source_ops driverless_source = {
	.name = "driverless",
	.open = driverless_open,
	.close = driverless_close,
	.add_command = driverless_add_command,
	.resume = driverless_resume,
	.pause = driverless_pause,
	.rejoin = driverless_rejoin,
	.tend = driverless_tend,
	.drain = driverless_drain,
	.totals = driverless_totals,
};
