// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>

#include "base/error.h"
#include "base/file.h"
#include "linux/cpus.h"
#include "linux/rights.h"
#include "linux/sample_rate.h"
#include "perf/stack.h"
#include "record/source/driverless/event_probe.h"
#include "record/source/driverless/period.h"

static bool is_denied(int errnum)
{
	return errnum == EACCES || errnum == EPERM;
}

static bool is_unsupported(int errnum)
{
	return errnum == ENOENT || errnum == EOPNOTSUPP || errnum == ENODEV || errnum == EINVAL ||
	       errnum == ENODATA;
}

static void default_make_time(struct event *event)
{
	bool in_kernel = event->in_kernel;

	*event = event_default(false);
	event->in_kernel = in_kernel;
}

/* Drops the next property of @event that the user did not ask for. False if none is left. */
static bool event_relax(struct event *event, int errnum)
{
	if (is_denied(errnum) && event->in_kernel && !event->modes_named) {
		event->in_kernel = false;
	} else if (event->precision == PRECISION_PREFERRED) {
		event->precision = PRECISION_ANY;
	} else if (is_unsupported(errnum) && event->is_default && !event->is_time) {
		default_make_time(event);
	} else {
		return false;
	}
	return true;
}

static void rate_set(struct perf_event_attr *attr, const struct event *event,
		     const struct source_request *request)
{
	if (event->period || event->is_time) {
		attr->sample_period = event->period ?: request->interval_ns;
		return;
	}
	/* Only with a frequency: this field makes a fixed-period software event fire every time. */
	attr->sample_type |= PERF_SAMPLE_PERIOD;
	/* The kernel lowers its limit by itself when interrupts take long. */
	attr->sample_freq = MIN(request->frequency_hz, sample_rate_limit_hz());
	attr->freq = 1;
}

static void precision_fit(struct perf_event_attr *attr, const struct core *core)
{
	/* A PEBS record written inside a guest would go to one of the guest's addresses. */
	attr->exclude_guest = core->vendor == PMU_VENDOR_INTEL;
	/* The kernel refuses IBS with exclude_guest, or with a period between two of its units. */
	if (core->vendor == PMU_VENDOR_AMD && !attr->freq)
		attr->sample_period =
			(attr->sample_period + IBS_PERIOD_UNIT - 1) & -IBS_PERIOD_UNIT;
}

static bool attr_fill(struct perf_event_attr *attr, const struct event *event,
		      const struct source_request *request, const struct core *core, GError **error)
{
	const struct record_settings *settings = request->settings;

	*attr = perf_attr_for(request->target);
	if (!event_to_perf(event, core, attr, error))
		return false;
	attr->sample_type = PERF_OWN_FIELDS;
	attr->sample_id_all = 1;
	rate_set(attr, event, request);
	attr->exclude_guest = event_needs_pmu(event) && processor_lends_pmu_to_guests();
	if (attr->precise_ip)
		precision_fit(attr, core);
	perf_stack_request(attr, settings->call_graph, settings->stack_size);
	return true;
}

/* A hypervisor can offer a counter and filter its event, which then silently never happens. */
static bool stands_still(const struct perf_event_attr *cycles)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = cycles->type,
		.config = cycles->config,
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.exclude_guest = 1,
	};
	auto_close int fd = perf_open(&attr, 0, -1, 0);
	struct perf_counts counts = {};

	/* The way from one system call to the next has cycles enough. */
	return fd >= 0 && read(fd, &counts, sizeof(counts)) > 0 && counts.running_ns &&
	       !counts.count;
}

static int event_try(const struct event *event, const struct perf_event_attr *attr,
		     const struct target *target, u32 cpu)
{
	int errnum;

	/* Arm's driver takes the request and ignores it. */
	if (ELF_MACHINE == EM_AARCH64 && attr->precise_ip)
		return EOPNOTSUPP;
	errnum = perf_attr_try(attr, target, cpu);
	return !errnum && event_is_cycles(event) && stands_still(attr) ? ENODATA : errnum;
}

static bool fail_event(const struct event *event, int errnum, const struct target *target,
		       GError **error)
{
	if (is_denied(errnum) && event->in_kernel)
		return fail_advising(
			error, REMEDIES(remedy_sudo(), remedy_perfmon(), { "use only :u", true }),
			"no permission to sample %s in the kernel", event->name);
	if (errnum == EBUSY)
		return fail(error, "another program holds the PMU; stop it, or use -e cpu-clock");
	if (errnum == ENODATA)
		return fail(error, "the PMU's counters do not count %s; use -e cpu-clock",
			    event->name);
	if (!is_unsupported(errnum))
		return fail_perf(error, errnum, target);
	if (event_needs_pmu(event) && !processor_has_perf_pmu())
		return fail(error, "%s needs a PMU, and the kernel has none here; use -e cpu-clock",
			    event->name);
	if (event->precision == PRECISION_REQUIRED)
		return fail(error, "%s cannot be sampled precisely here; leave :p out",
			    event->name);
	return fail(error, "this processor cannot sample %s; 'blip list' shows its events",
		    event->name);
}

/* The first of the target's CPUs that is online and has @core, or CPU_LIMIT. */
static u32 cpu_with(const struct target *target, const struct processor *processor,
		    const struct core *core)
{
	cpus_for_each(cpu, &target->cpus)
		if (cpu_list_has(&target->online, cpu) && processor_core(processor, cpu) == core)
			return cpu;
	return CPU_LIMIT;
}

static bool core_probe(struct event *event, const struct source_request *request,
		       const struct core *core, u32 cpu, struct perf_event_attr *attr,
		       GError **error)
{
	struct perf_event_attr dummy = perf_attr_dummy(request->target);
	int errnum;

	do {
		if (!attr_fill(attr, event, request, core, error))
			return false;
		errnum = event_try(event, attr, request->target, cpu);
	} while (errnum && event_relax(event, errnum));
	/* An error that a dummy event gets too, as in a cgroup without perf, is the target's. */
	if (errnum && perf_attr_try(&dummy, request->target, cpu) == errnum)
		return fail_perf(error, errnum, request->target);
	if (errnum)
		return fail_event(event, errnum, request->target, error);

	perf_attr_count_lost(attr, request->target, cpu);
	return true;
}

bool event_probe(struct event *event, const struct source_request *request,
		 const struct processor *processor, struct perf_event_attr *attr, GError **error)
{
	/* Use the clock, whose slow interrupts do not make the kernel lower its rate limit. */
	if (event->is_default && request->settings->call_graph && sample_rate_is_at_risk())
		default_make_time(event);
	for (u32 i = 0; i < processor->group_count; i++) {
		const struct core *core = &processor->groups[i].core;
		u32 cpu = cpu_with(request->target, processor, core);

		if (cpu < CPU_LIMIT && !core_probe(event, request, core, cpu, attr, error))
			return false;
	}
	return true;
}
