// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <sys/ioctl.h>

#include "base/error.h"
#include "linux/cpus.h"
#include "linux/platform.h"
#include "linux/proc.h"
#include "linux/rights.h"
#include "record/source/module/config.h"

/* What registers and return addresses take in a sample with a deep stack. */
#define CHAINS_SIZE 1024

static const enum blip_scope scopes[] = {
	[SCOPE_SYSTEM] = BLIP_SCOPE_ALL,
	[SCOPE_CGROUP] = BLIP_SCOPE_CGROUP,
	[SCOPE_PROCESSES] = BLIP_SCOPE_PROCESSES,
	[SCOPE_COMMAND] = BLIP_SCOPE_PROCESSES,
};

/* The refusals whose cause and remedy are the same everywhere. */
static const struct {
	const char *cause;
	const char *remedy;
} plain_refusals[] = {
	[BLIP_REFUSED_UNKNOWN_PMU] = { "only the kernel's driver can program this PMU" },
	[BLIP_REFUSED_FIRMWARE_OWNS] = { "the firmware or another driver is using the PMU",
					 "turn that use off" },
	[BLIP_REFUSED_BLIP_OWNS] = { "another recording holds the PMU", "wait for it to end" },
	[BLIP_REFUSED_NOT_COUNTING] = { "the PMU's counters do not count, or none is free" },
	[BLIP_REFUSED_NO_INTERRUPT] = { "the PMU's overflow interrupt does not arrive" },
	[BLIP_REFUSED_PRECISE] = { "it has no precise samples on this machine", "leave out :p" },
	[BLIP_REFUSED_LOCKDOWN] = { "kernel lockdown forbids sampling the kernel", "use :u" },
	[BLIP_REFUSED_KVM_OWNS] = { "KVM hands the PMU to its guests",
				    "load KVM without enable_mediated_pmu" },
};

static bool fail_kernel_owns(GError **error)
{
	struct remedy boot = remedy_free_pmu();

	return fail_advising(
		error, REMEDIES(boot, { "see in /proc/interrupts who has it", !boot.can_help }),
		platform_lacks_pmu_driver() ? "the kernel holds the PMU's interrupt" :
					      "the kernel's driver holds the PMU");
}

static bool fail_perf_owns(const struct module_plan *plan, GError **error)
{
	if (plan->request->settings->take_pmu || !proc_read_setting("nmi_watchdog", 0))
		return fail(
			error,
			"perf, another recording or a virtual machine holds the PMU; wait for it to end");
	return fail(error, "the NMI watchdog holds the PMU; add --take-pmu%s",
		    rights_are_root() ? "" : ", with sudo");
}

static bool fail_event(const struct module_plan *plan, const struct event *event, GError **error)
{
	if (plan->source == BLIP_SOURCE_TIMER)
		return fail_advising(
			error, REMEDIES({ "leave out -e", plan->request->settings->events.count }),
			"a timer samples only CPU time, not %s", event->name);
	return fail(error, "this machine cannot count %s; `blip list` shows its events",
		    event->name);
}

static bool fail_period(const struct module_plan *plan, const struct event *event, u64 limit,
			GError **error)
{
	u64 period = event->period ?: plan->request->interval_ns;

	return fail(error,
		    "the period of %s is too %s for this source; use sa=%" G_GUINT64_FORMAT
		    " or %s",
		    event->name, period < limit ? "short" : "long", (guint64)limit,
		    period < limit ? "more" : "less");
}

static struct remedy remedy_smaller_rings(const struct module_plan *plan)
{
	return (struct remedy){ "lower --buffer-size", plan->ring_size > BLIP_MIN_RING_SIZE };
}

static bool fail_ring_memory(const struct module_plan *plan, u64 limit, GError **error)
{
	g_autofree char *size = g_format_size_full(plan->ring_size, G_FORMAT_SIZE_IEC_UNITS);
	g_autofree char *most = g_format_size_full(limit, G_FORMAT_SIZE_IEC_UNITS);

	return fail_advising(
		error,
		REMEDIES(remedy_smaller_rings(plan),
			 { "reload the module with a larger ring_memory_mib", true }),
		"rings of %s for each CPU pass the module's limit of %s for all recordings", size,
		most);
}

/* Says why, with the remedies that can still help. */
static bool fail_refused(const struct module_plan *plan, const struct blip_refusal *refusal,
			 int errnum, GError **error)
{
	const struct event *event = &plan->events.events[MAX(refusal->event, 0)];

	/* With the boot option that frees the PMU, the kernel has no driver for it. */
	if (refusal->reason == BLIP_REFUSED_NO_PMU && plan->source == BLIP_SOURCE_SHARED)
		return fail(error, "the kernel's perf driver has no PMU");
	if (refusal->reason < G_N_ELEMENTS(plain_refusals) && plain_refusals[refusal->reason].cause)
		return fail_advising(error,
				     REMEDIES({ plain_refusals[refusal->reason].remedy, true }),
				     "%s", plain_refusals[refusal->reason].cause);

	switch (refusal->reason) {
	case BLIP_REFUSED_NO_PMU:
		return fail_advising(error,
				     REMEDIES({ "enable the hypervisor's virtual PMU",
						platform_detect() != PLATFORM_METAL }),
				     "this machine offers no PMU");
	case BLIP_REFUSED_KERNEL_OWNS:
		return fail_kernel_owns(error);
	case BLIP_REFUSED_PERF_OWNS:
		return fail_perf_owns(plan, error);
	case BLIP_REFUSED_EVENT:
		return fail_event(plan, event, error);
	case BLIP_REFUSED_NO_COUNTER:
		return fail(error, "CPU %d has no counter for %s; choose another event",
			    refusal->cpu, event->name);
	case BLIP_REFUSED_PERIOD:
		return fail_period(plan, event, refusal->limit, error);
	case BLIP_REFUSED_RING_MEMORY:
		return fail_ring_memory(plan, refusal->limit, error);
	default:
		break;
	}
	if (errnum == ENOMEM)
		return fail_advising(error, REMEDIES(remedy_smaller_rings(plan)),
				     "the kernel is out of memory");
	if (errnum == EBADF && plan->request->target->scope == SCOPE_CGROUP)
		return fail(error, "the module follows only cgroups of version 2");
	return fail_errno(error, errnum, "the module refused the recording");
}

static bool encode_direct(const struct event *event, const struct core *core,
			  struct blip_event *encoded, GError **error)
{
	struct event_code code;

	if (!event_needs_pmu(event))
		return fail(error, "%s is no hardware event", event->name);
	if (!event_to_direct(event, core, &code, error))
		return false;
	encoded->type = PERF_TYPE_RAW;
	encoded->config = code.selector;
	encoded->counters = code.general | (u64)code.fixed << BLIP_FIXED_COUNTER(0);
	return true;
}

static bool encode_for_perf(const struct event *event, const struct core *core,
			    struct blip_event *encoded, GError **error)
{
	struct perf_event_attr attr = {};

	if (!event_to_perf(event, core, &attr, error))
		return false;
	encoded->type = attr.type;
	encoded->config = attr.config;
	encoded->config1 = attr.config1;
	return true;
}

static bool encode_event(const struct module_plan *plan, u32 index, const struct core *core,
			 struct blip_event *encoded, GError **error)
{
	const struct event *event = &plan->events.events[index];

	*encoded = (struct blip_event){
		.size = sizeof(*encoded),
		.flags = (event->in_user ? BLIP_EVENT_USER : 0) |
			 (event->in_kernel ? BLIP_EVENT_KERNEL : 0) |
			 (plan->precise_events >> index & 1 ? BLIP_EVENT_PRECISE : 0) |
			 (event->period ? 0 : BLIP_EVENT_DITHER) |
			 (event_is_cycles(event) ? BLIP_EVENT_CYCLES : 0) |
			 (plan->leaves_guests_out && event_needs_pmu(event) ? BLIP_EVENT_NO_GUEST :
									      0),
		.period = event->period,
	};
	if (!event->period && event->is_time)
		encoded->period = MIN(plan->request->interval_ns, BLIP_MAX_PERIOD);
	else if (!event->period)
		encoded->frequency = MIN(plan->request->frequency_hz, BLIP_MAX_FREQUENCY);

	if (plan->source == BLIP_SOURCE_PMU)
		return encode_direct(event, core, encoded, error);
	return encode_for_perf(event, core, encoded, error);
}

/* @events has room for every CPU's list. */
static bool describe_cpus(const struct module_plan *plan, struct blip_cpu *cpus,
			  struct blip_event *events, GError **error)
{
	struct processor processor;

	processor_detect(&processor);
	cpus_for_each(cpu, &plan->request->target->cpus) {
		*cpus++ = (struct blip_cpu){
			.size = sizeof(*cpus),
			.cpu = cpu,
			.events = (uintptr_t)events,
		};
		for (u32 i = 0; i < plan->events.count; i++) {
			if (!encode_event(plan, i, processor_core(&processor, cpu), events++,
					  error))
				return false;
		}
	}
	return true;
}

static struct blip_config describe_recording(const struct module_plan *plan)
{
	const struct record_settings *settings = plan->request->settings;
	const struct target *target = plan->request->target;
	struct blip_config config = {
		.size = sizeof(config),
		.abi_version = BLIP_ABI_VERSION,
		.source = plan->source,
		.flags = BLIP_CONFIG_MARK_MAIN_STACK |
			 (target->follows_children ? BLIP_CONFIG_CHILDREN : 0),
		.scope = scopes[target->scope],
		.cgroup_fd = target->cgroup_fd,
		.event_count = plan->events.count,
		.cpu_count = target->cpu_count,
		.ring_size = plan->ring_size,
		.watermark =
			MIN(source_watermark(plan->request, plan->ring_size), plan->ring_size / 2),
	};

	if (settings->context_switches)
		config.switch_ring_size = plan->ring_size;
	if (settings->context_switches && !(plan->blind_spots & BLIND_KERNEL))
		config.flags |= BLIP_CONFIG_SWITCH_CHAIN;
	if (settings->call_graph != CALL_GRAPH_NONE)
		config.flags |= BLIP_CONFIG_KERNEL_CHAIN | BLIP_CONFIG_SHOW_SKID;
	if (settings->call_graph == CALL_GRAPH_FP)
		config.flags |= BLIP_CONFIG_USER_CHAIN;
	if (call_graph_takes_snapshots(settings->call_graph))
		config.stack_size = settings->stack_size ?: UINT32_MAX;
	return config;
}

static u64 choose_ring_size(const struct module_plan *plan)
{
	const struct record_settings *settings = plan->request->settings;
	u64 sample_size = sizeof(struct blip_sample), size;

	if (settings->call_graph != CALL_GRAPH_NONE || settings->context_switches)
		sample_size += CHAINS_SIZE;
	if (call_graph_takes_snapshots(settings->call_graph))
		sample_size += MIN(settings->stack_size ?: UINT32_MAX, plan->info.max_stack_size);
	size = source_ring_size(plan->request, sample_size);
	/* However many CPUs share the memory, the largest snapshot must fit. */
	while (!settings->buffer_size && size < sample_size * 3 / 2)
		size *= 2;
	return CLAMP(size, BLIP_MIN_RING_SIZE, BLIP_MAX_RING_SIZE);
}

static bool use_cpu_time(struct module_plan *plan)
{
	struct event *event = &plan->events.events[0];

	if (!event->is_default || event->is_time)
		return false;
	*event = event_default(false);
	event->in_kernel = !(plan->blind_spots & BLIND_KERNEL);
	plan->precise_events = 0;
	return true;
}

static bool leave_kernel_out(struct module_plan *plan)
{
	for (u32 i = 0; i < plan->events.count; i++) {
		if (plan->events.events[i].in_kernel && plan->events.events[i].modes_named)
			return false;
	}
	if (plan->blind_spots & BLIND_KERNEL)
		return false;
	for (u32 i = 0; i < plan->events.count; i++)
		plan->events.events[i].in_kernel = false;
	plan->blind_spots |= BLIND_KERNEL;
	return true;
}

static bool shrink_rings(struct module_plan *plan)
{
	if (plan->request->settings->buffer_size || plan->ring_size == BLIP_MIN_RING_SIZE)
		return false;
	plan->ring_size /= 2;
	return true;
}

/* Returns whether there is a lesser plan that still does what the user asked for. */
static bool give_way(struct module_plan *plan, const struct blip_refusal *refusal)
{
	u32 optional = plan->precise_events & events_with(&plan->events, PRECISION_PREFERRED);

	if (refusal->reason == BLIP_REFUSED_RING_MEMORY)
		return shrink_rings(plan);
	if (refusal->reason == BLIP_REFUSED_LOCKDOWN)
		return leave_kernel_out(plan);
	if (optional) {
		plan->precise_events &= ~optional;
		return true;
	}
	/* Under auto, the timer is the better way to sample CPU time. */
	return refusal->reason == BLIP_REFUSED_NO_PMU && plan->source == BLIP_SOURCE_SHARED &&
	       !g_strcmp0(plan->request->settings->source, "shared") && use_cpu_time(plan);
}

bool module_configure(int device, struct module_plan *plan, GError **error)
{
	u32 cpu_count = plan->request->target->cpu_count;
	g_autofree struct blip_cpu *cpus = g_new(struct blip_cpu, cpu_count);
	g_autofree struct blip_event *events =
		g_new(struct blip_event, (size_t)cpu_count * plan->events.count);

	plan->precise_events = events_with(&plan->events, PRECISION_REQUIRED);
	if (!(plan->info.imprecise_sources >> plan->source & 1))
		plan->precise_events |= events_with(&plan->events, PRECISION_PREFERRED);
	if (plan->source == BLIP_SOURCE_TIMER)
		use_cpu_time(plan);
	plan->ring_size = choose_ring_size(plan);
	plan->leaves_guests_out = processor_lends_pmu_to_guests();
	/* Refuse even if no guest runs now, since none could start during the recording. */
	if (plan->leaves_guests_out && plan->source == BLIP_SOURCE_PMU)
		return fail_refused(plan, &(struct blip_refusal){ BLIP_REFUSED_KVM_OWNS }, EBUSY,
				    error);

	for (;;) {
		struct blip_config config = describe_recording(plan);
		int errnum;

		if (!describe_cpus(plan, cpus, events, error))
			return false;
		config.cpus = (uintptr_t)cpus;
		if (!ioctl(device, BLIP_IOC_CONFIGURE, &config)) {
			plan->interrupt_ns = config.interrupt_ns;
			plan->overflow_ns = config.overflow_ns;
			plan->batches = config.batching;
			return true;
		}
		errnum = errno;
		if (!give_way(plan, &config.refusal))
			return fail_refused(plan, &config.refusal, errnum, error);
	}
}
