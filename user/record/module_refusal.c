// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>

#include "base/error.h"
#include "record/module_config.h"

static const char *const pmu_causes[] = {
	[BLIP_REFUSED_NO_PMU] = "this machine offers no PMU; use --source timer, or in a virtual "
				"machine enable the virtual PMU",
	[BLIP_REFUSED_UNKNOWN_PMU] = "only the kernel's driver can program this PMU; "
				     "use --source shared",
	[BLIP_REFUSED_KERNEL_OWNS] = "the kernel's driver holds the PMU; use --source shared, or "
				     "boot with initcall_blacklist=armv8_pmu_driver_init",
	[BLIP_REFUSED_PERF_OWNS] = "the NMI watchdog or perf holds the PMU; use --source shared, "
				   "or end any perf session and add --take-pmu",
	[BLIP_REFUSED_FIRMWARE_OWNS] = "the firmware or another driver is using the PMU; use "
				       "--source shared, or turn that use off",
	[BLIP_REFUSED_BLIP_OWNS] = "another recording holds the PMU; wait for it to end, or use "
				   "--source timer",
	[BLIP_REFUSED_NOT_COUNTING] = "the PMU's counters do not count, or none is free; "
				      "use --source timer",
	[BLIP_REFUSED_NO_INTERRUPT] = "the PMU's overflow interrupt does not arrive; use --source "
				      "timer",
};

static bool fail_event(const struct module_plan *plan, const struct event *event, GError **error)
{
	if (plan->source == BLIP_SOURCE_TIMER)
		return fail(error,
			    "a timer samples only CPU time, not %s; leave out -e, or choose "
			    "another source",
			    event->name);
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

static bool fail_ring_memory(const struct module_plan *plan, u64 limit, GError **error)
{
	g_autofree char *size = g_format_size_full(plan->ring_size, G_FORMAT_SIZE_IEC_UNITS);
	g_autofree char *most = g_format_size_full(limit, G_FORMAT_SIZE_IEC_UNITS);

	return fail(error,
		    "rings of %s for each CPU pass the module's limit of %s for all recordings; "
		    "lower --buffer-size, or load the module with a larger ring_memory_mib",
		    size, most);
}

bool module_fail_refused(const struct module_plan *plan, const struct blip_refusal *refusal,
			 int errnum, GError **error)
{
	const struct event *event = &plan->events.events[MAX(refusal->event, 0)];

	/* With the boot option that frees the PMU, the kernel has no driver for it. */
	if (refusal->reason == BLIP_REFUSED_NO_PMU && plan->source == BLIP_SOURCE_SHARED)
		return fail(error, "the kernel's perf driver has no PMU; use --source timer");
	if (refusal->reason < G_N_ELEMENTS(pmu_causes) && pmu_causes[refusal->reason])
		return fail(error, "%s", pmu_causes[refusal->reason]);

	switch (refusal->reason) {
	case BLIP_REFUSED_EVENT:
		return fail_event(plan, event, error);
	case BLIP_REFUSED_NO_COUNTER:
		return fail(error, "CPU %d has no counter for %s; choose another event",
			    refusal->cpu, event->name);
	case BLIP_REFUSED_PRECISE:
		return fail(error, "it has no precise samples on this machine; leave out :p");
	case BLIP_REFUSED_PERIOD:
		return fail_period(plan, event, refusal->limit, error);
	case BLIP_REFUSED_LOCKDOWN:
		return fail(error, "kernel lockdown forbids sampling the kernel; use :u");
	case BLIP_REFUSED_RING_MEMORY:
		return fail_ring_memory(plan, refusal->limit, error);
	default:
		break;
	}
	if (errnum == ENOMEM)
		return fail(error, "the kernel is out of memory; lower --buffer-size");
	if (errnum == EBADF && plan->request->target->scope == SCOPE_CGROUP)
		return fail(error, "the module follows only cgroups of version 2; use --source "
				   "driverless");
	return fail_errno(error, errnum, "the module refused the recording");
}
