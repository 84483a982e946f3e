// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <unistd.h>

#include "capture/advice.h"
#include "linux/locked_memory.h"
#include "linux/platform.h"
#include "linux/proc.h"
#include "linux/rights.h"
#include "linux/sample_rate.h"
#include "linux/tracepoint.h"
#include "perf/stack.h"
#include "record/adviser.h"
#include "record/sched/switches.h"
#include "record/source/driverless/driverless.h"
#include "record/source/module/module.h"

/* Advice changes a size or a period by this factor, so that the flaw clearly shrinks. */
#define STEP 4
#define MAX_BUFFER_SIZE GIB
/* Larger rings take no more than the memory divided by this. */
#define MEMORY_SHARE 4
/* A quarter of a shorter stack would hold too few frames to be of use. */
#define LONG_STACK_SIZE (16 * KIB)
/* In frames: more than a copy of 64 KiB holds of most recursions. */
#define DEEP_CHAIN 4096
#define MODULE_MAX_STACK_SIZE (256 * MIB)
#define MODULE_MAX_CPU_PERCENT 75
#define MODULE_PARAMETERS "/sys/module/blip/parameters/"
#define TRACEFS_PATH "/sys/kernel/tracing"

static bool is_driverless(const struct adviser *adviser)
{
	return adviser->source->ops == &driverless_source;
}

static char *size_option_format(u64 size)
{
	return size >= MIB ? g_strdup_printf("%" PRIu64 "M", size / MIB) :
			     g_strdup_printf("%" PRIu64 "K", size / KIB);
}

/* @to_lock is what must be added to the limit on locked memory first, or 0. */
static char *buffer_size_advise(const struct adviser *adviser, u64 size, u64 to_lock)
{
	u64 memory = (u64)sysconf(_SC_PHYS_PAGES) * (u64)getpagesize();
	u64 total = size * adviser->sampler->target.cpu_count;
	g_autofree char *text = size_option_format(size), *first = NULL;

	if (size > MAX_BUFFER_SIZE || total > memory / MEMORY_SHARE)
		return NULL;
	if (to_lock)
		first = locked_memory_advice(to_lock);
	else if (!is_driverless(adviser) && size > adviser->source->most_buffer_size)
		first = g_strdup("reload the module with a larger ring_memory_mib");
	if (first)
		return g_strdup_printf("record with --buffer-size %s (for that, %s)", text, first);
	return g_strdup_printf("record with --buffer-size %s", text);
}

/* --buffer-size also sizes the rings of context switches, so advice starts from the larger size. */
static u64 buffer_size_of(const struct source *source)
{
	return MAX(source->buffer_size, source->switches ? source->switches->buffer_size : 0);
}

static char *larger_rings(const struct adviser *adviser)
{
	const struct source *source = adviser->source;
	u64 size = buffer_size_of(source) * STEP, to_lock = 0;

	if (is_driverless(adviser) && adviser->sampler->target.forwarder)
		return NULL;
	if (size > source->most_buffer_size && size / 2 <= source->most_buffer_size)
		size /= 2;
	/* Twice the size, since the other rings grow with the sample rings. */
	if (is_driverless(adviser) && size > source->most_buffer_size)
		to_lock = 2 * size * adviser->sampler->target.cpu_count;
	if (to_lock && locked_memory_limit() == UINT64_MAX)
		return NULL;
	return buffer_size_advise(adviser, size, to_lock);
}

static char *larger_mapping_rings(const struct adviser *adviser)
{
	const struct sideband *sideband = adviser->sampler->sideband;
	u64 size = MAX(sideband_ring_size(sideband) * STEP, buffer_size_of(adviser->source));
	bool grows = sideband_ring_size_with(&adviser->sampler->request, size) >
		     sideband_ring_size(sideband);

	/* Records are also missed for other reasons, such as a CPU that comes online. */
	if (adviser->sampler->end && !sideband_was_full(sideband))
		return NULL;
	if (adviser->sampler->target.forwarder || (!grows && locked_memory_limit() == UINT64_MAX))
		return NULL;
	return buffer_size_advise(adviser, size,
				  grows ? 0 : 2 * STEP * size * adviser->sampler->target.cpu_count);
}

static char *longer_interval(const struct adviser *adviser, u64 factor)
{
	const char *given = adviser->settings->rate_option;
	u64 interval_ns = adviser->sampler->request.interval_ns * factor;

	if (interval_ns > NS_PER_S)
		return NULL;
	if (!g_strcmp0(given, "--interval"))
		return g_strdup_printf("--interval %" PRIu64 "us", interval_ns / NS_PER_US);
	return g_strdup_printf(
		"-F %" PRIu64 "%s", NS_PER_S / interval_ns,
		g_strcmp0(given, "--expect-duration") ? "" : " in place of --expect-duration");
}

char *adviser_lower_rate(const struct adviser *adviser, u64 factor)
{
	const struct event_list *events = &adviser->source->events;
	g_autofree char *option = longer_interval(adviser, factor);
	u32 fixed = 0;

	/* A rate takes the place of the periods in an analysis, but not of those in -e. */
	for (u32 i = 0; adviser->settings->events.count && i < events->count; i++)
		fixed += events->events[i].period != 0;
	if (!fixed)
		return option ? g_strconcat("record with ", option, NULL) : NULL;
	if (fixed == events->count || !option)
		return g_strdup_printf("record with each sa= %" PRIu64 " times as large", factor);
	return g_strdup_printf("record with %s and each sa= %" PRIu64 " times as large", option,
			       factor);
}

static char *lower_rate(const struct adviser *adviser)
{
	return adviser_lower_rate(adviser, STEP);
}

/* perf's rings hold the whole size for every sample, and the module's only what the stack has. */
static char *shorter_stacks(const struct adviser *adviser)
{
	struct workers_counts counts = workers_count(adviser->workers);
	u32 most = adviser->source->stack_size ?: adviser->settings->stack_size;
	u64 size = is_driverless(adviser) ? MIN(most ?: UINT32_MAX, PERF_MAX_STACK_SIZE) :
					    counts.snapshot_size / MAX(counts.samples, 1);

	if (!call_graph_takes_snapshots(adviser->settings->call_graph) || size < LONG_STACK_SIZE)
		return NULL;
	return g_strdup_printf("record with %s%" PRIu64 "K", stack_limit_option(adviser->settings),
			       MIN(size / STEP, LONG_STACK_SIZE) / (4 * KIB) * 4);
}

static char *shorter_stored_stacks(const struct adviser *adviser)
{
	return adviser->settings->call_graph == CALL_GRAPH_RAW ? shorter_stacks(adviser) : NULL;
}

static char *shorter_unwound_stacks(const struct adviser *adviser)
{
	return adviser->settings->call_graph == CALL_GRAPH_UNWIND ? shorter_stacks(adviser) : NULL;
}

static char *faster_output(const struct adviser *adviser)
{
	return g_strdup(adviser->output->file.is_file ? "record to a faster disk" :
							"record to a file");
}

/* No advice for a clock well below the limit: it misses periods by being late, not throttled. */
static char *kernel_rate_limit(const struct adviser *adviser)
{
	const struct event_list *events = &adviser->source->events;
	u64 limit_hz = sample_rate_limit_hz();
	bool may_reach = false;

	for (u32 i = 0; i < events->count; i++) {
		const struct event *event = &events->events[i];

		may_reach |= (event->period && !event->is_time) ||
			     NS_PER_S / (event->period ?: adviser->sampler->request.interval_ns) >=
				     limit_hz / 2;
	}
	if (!may_reach || adviser->source->ops == &module_pmu_source ||
	    adviser->source->ops == &module_timer_source)
		return NULL;
	return g_strdup_printf("run `%ssysctl kernel.perf_event_max_sample_rate=%" PRIu64 "`",
			       rights_sudo(),
			       MAX(limit_hz, 2 * adviser->sampler->request.frequency_hz) * STEP);
}

static char *module_cost_limit(const struct adviser *adviser)
{
	if (is_driverless(adviser) ||
	    proc_read_number(0, MODULE_PARAMETERS "max_cpu_percent") >= MODULE_MAX_CPU_PERCENT)
		return NULL;
	return g_strdup_printf("reload the module with max_cpu_percent=%d", MODULE_MAX_CPU_PERCENT);
}

static char *longer_stacks(const struct adviser *adviser)
{
	if (!call_graph_takes_snapshots(adviser->settings->call_graph))
		return NULL;
	if (adviser->source->stack_size || !adviser->settings->stack_size)
		return locked_memory_advice(0);
	return g_strdup_printf("record with %s0, which takes the whole stack",
			       stack_limit_option(adviser->settings));
}

/* How to use the module in place of driverless. NULL if it cannot be had, or has refused. */
static char *module_advise(const struct adviser *adviser)
{
	const char *unnamed = adviser->settings->source ? " and leave out --source" : "";
	bool lacks_rights = !rights_are_privileged();

	if (lacks_rights && !remedy_sudo().can_help)
		return NULL;
	if (platform_has_module() && !lacks_rights)
		return *unnamed ? g_strdup("leave out --source, to record with the module") : NULL;
	if (platform_has_module())
		return g_strdup_printf("use sudo%s, to record with the module", unnamed);
	if (!platform_takes_modules())
		return NULL;
	return g_strdup_printf("load the module with `%sblip-load`%s%s", rights_sudo(),
			       lacks_rights ? ", then record with sudo" : "", unnamed);
}

static char *frame_pointers(const struct adviser *adviser)
{
	if (adviser->settings->call_graph == CALL_GRAPH_FP)
		return NULL;
	return g_strdup_printf(
		"build with frame pointers and record with --call-graph fp%s",
		adviser->settings->has_stack_size_option ? " in place of --stack-size" : "");
}

static char *source_stack_limit(const struct adviser *adviser)
{
	s64 depth = proc_read_setting("perf_event_max_stack", PERF_MAX_STACK_DEPTH);
	u64 size = (u64)proc_read_number(0, MODULE_PARAMETERS "max_stack_size");
	bool takes_chains = adviser->settings->call_graph == CALL_GRAPH_FP;
	g_autofree char *deeper =
		g_strdup_printf("run `%ssysctl kernel.perf_event_max_stack=%" PRId64 "`",
				rights_sudo(), MAX(depth * STEP, takes_chains ? 0 : DEEP_CHAIN));

	if (!is_driverless(adviser) && size >= MODULE_MAX_STACK_SIZE)
		return NULL;
	if (!is_driverless(adviser))
		return g_strdup_printf("reload the module with max_stack_size=%" PRIu64,
				       MIN(size * STEP, MODULE_MAX_STACK_SIZE));
	if (takes_chains)
		return g_steal_pointer(&deeper);
	/* -g carries on along the frame pointers, so it keeps at least what --call-graph
	 * fp would. */
	return module_advise(adviser) ?:
		       g_strdup_printf("build with frame pointers%s%s, and for more than %" PRId64
				       " frames %s",
				       adviser->settings->call_graph == CALL_GRAPH_RAW ?
					       ", record with --call-graph unwind" :
					       "",
				       adviser->settings->has_stack_size_option ?
					       " in place of --stack-size" :
					       "",
				       depth, deeper);
}

static char *past_absent_pages(const struct adviser *adviser)
{
	return is_driverless(adviser) ? module_advise(adviser) : NULL;
}

static char *other_stacks(const struct adviser *adviser)
{
	g_autofree char *module = past_absent_pages(adviser);

	if (adviser->settings->call_graph == CALL_GRAPH_UNWIND)
		return g_steal_pointer(&module);
	return g_strconcat("record with -g", module ? ", and " : NULL, module, NULL);
}

static char *resident_stacks(const struct adviser *adviser)
{
	g_autofree char *balancing =
		g_strdup_printf("run `%ssysctl kernel.numa_balancing=0`", rights_sudo());

	return remedies_join(REMEDIES({ "keep the program out of swap", platform_is_swapping() },
				      { balancing, proc_read_setting("numa_balancing", 0) }));
}

char *adviser_kernel(const struct adviser *adviser)
{
	if (!(adviser->source->blind_spots & BLIND_KERNEL))
		return NULL;
	if (!is_driverless(adviser))
		return g_strdup(
			"record with --source driverless, as lockdown keeps the module from the kernel");
	return rights_advise_sampling(1);
}

static char *kernel_names(const struct adviser *adviser)
{
	return adviser->has_kernel_names ? NULL : rights_advise_kernel_names();
}

static char *fewer_events(const struct adviser *adviser)
{
	const struct event_list *events = &adviser->source->events;
	u32 count = 0;

	for (u32 i = 0; i < events->count; i++)
		count += event_needs_pmu(&events->events[i]);
	if (count < 2)
		return g_strdup("record when nothing else uses the PMU");
	return g_strdup(adviser->settings->events.count ? "record fewer events at once" :
							  "choose fewer events with -e");
}

/* The default event is precise wherever its source can do that, and no Arm core has
 * such samples. */
static char *precise(const struct adviser *adviser)
{
	const struct event_list *events = &adviser->settings->events;

	for (u32 i = 0; ELF_MACHINE == EM_X86_64 && i < events->count; i++)
		if (event_needs_pmu(&events->events[i]) && !events->events[i].is_default &&
		    events->events[i].precision == PRECISION_ANY)
			return g_strdup(
				"add :p to the event, if 'blip doctor' finds precise events");
	if (ELF_MACHINE == EM_X86_64 && !g_strcmp0(adviser->settings->source, "pmu") &&
	    adviser->source->events.events[0].is_default && !adviser->source->precise_events)
		return g_strdup("leave out --source, if 'blip doctor' finds precise events");
	return NULL;
}

static char *whole_cpus(const struct adviser *adviser)
{
	if (!is_driverless(adviser) || adviser->source->is_on_whole_cpus)
		return NULL;
	return rights_advise_sampling(0);
}

/* Tracepoints take both root and tracefs, and the lack of one hides that of the other. */
static char *tracepoints_advise(void)
{
	struct tracepoint_field field;
	bool lacks_tracefs = tracepoint_field_find(&field, "sched/sched_waking", "pid") == ENOENT;
	bool may_mount = rights_are_privileged() && rights_have(CAP_SYS_ADMIN);
	bool needs_sudo = remedy_sudo().can_help;

	if (!needs_sudo && !may_mount)
		return g_strdup("record as root outside the container or sandbox");
	if (!lacks_tracefs)
		return needs_sudo ? g_strdup(remedy_sudo().text) : NULL;
	if (access(TRACEFS_PATH, F_OK))
		return NULL;
	return g_strdup_printf("run `%smount -t tracefs nodev " TRACEFS_PATH "`%s", rights_sudo(),
			       needs_sudo ? ", then record with sudo" : "");
}

char *adviser_wakeups(const struct adviser *adviser)
{
	const struct source *switches = adviser->source->switches;
	g_autofree char *tracepoints = NULL, *module = NULL;

	if (!switches || !wake_blindness_text(switches_fact(switches)->blind_spots))
		return NULL;
	tracepoints = tracepoints_advise();
	module = module_advise(adviser);
	if (!tracepoints || !module)
		return g_strdup(tracepoints ?: module);
	return g_strconcat(tracepoints, ", or ", module, NULL);
}

/* With the right to take stacks at a switch, only waits from before the recording lack them. */
static char *switch_stacks(const struct adviser *adviser)
{
	const struct source *switches = adviser->source->switches;

	if (!switches)
		return NULL;
	if (switches_fact(switches)->blind_spots & SWITCHES_NO_PERMISSION)
		return rights_advise_sampling(1);
	if (adviser->sampler->target.scope == SCOPE_COMMAND && !adviser->settings->start_paused)
		return NULL;
	return g_strdup("start recording before those waits begin");
}

static char *(*const topic_advisers[ADVICE_TOPIC_COUNT])(const struct adviser *adviser) = {
	[ADVICE_LARGER_RINGS] = larger_rings,
	[ADVICE_LARGER_MAPPING_RINGS] = larger_mapping_rings,
	[ADVICE_LOWER_RATE] = lower_rate,
	[ADVICE_SHORTER_STACKS] = shorter_stored_stacks,
	[ADVICE_FASTER_OUTPUT] = faster_output,
	[ADVICE_KERNEL_RATE_LIMIT] = kernel_rate_limit,
	[ADVICE_MODULE_COST_LIMIT] = module_cost_limit,
	[ADVICE_LONGER_STACKS] = longer_stacks,
	[ADVICE_SOURCE_STACK_LIMIT] = source_stack_limit,
	[ADVICE_PAST_ABSENT_PAGES] = past_absent_pages,
	[ADVICE_RESIDENT_STACKS] = resident_stacks,
	[ADVICE_FRAME_POINTERS] = frame_pointers,
	[ADVICE_KERNEL] = adviser_kernel,
	[ADVICE_KERNEL_NAMES] = kernel_names,
	[ADVICE_FEWER_EVENTS] = fewer_events,
	[ADVICE_PRECISE] = precise,
	[ADVICE_WHOLE_CPUS] = whole_cpus,
	[ADVICE_WAKEUPS] = adviser_wakeups,
	[ADVICE_SWITCH_STACKS] = switch_stacks,
	[ADVICE_SHORTER_COPIES] = shorter_unwound_stacks,
	[ADVICE_OTHER_STACKS] = other_stacks,
};

void adviser_update(struct adviser *adviser)
{
	for (enum advice_topic topic = 0; topic < ADVICE_TOPIC_COUNT; topic++) {
		g_autofree char *text =
			topic_advisers[topic] ? topic_advisers[topic](adviser) : NULL;
		g_autofree char *before = advice_join(adviser->advice, TOPICS(topic));
		struct record record = { .type = RECORD_ADVICE };

		if (!topic_advisers[topic] || !g_strcmp0(text, before))
			continue;
		record.advice = (struct record_advice){ topic, g_intern_string(text ?: "") };
		g_array_append_val(adviser->advice, record.advice);
		capture_output_add(adviser->output, &record);
	}
}
