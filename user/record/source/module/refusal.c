// SPDX-License-Identifier: GPL-2.0-only
/* Words the module's refusals, each with the remedies that can still help. */
#include <errno.h>

#include "base/error.h"
#include "linux/platform.h"
#include "linux/proc.h"
#include "linux/rights.h"
#include "record/source/module/config.h"

/* Those whose remedy is the same in every situation. */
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

bool module_fail_refused(const struct module_plan *plan, const struct blip_refusal *refusal,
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
