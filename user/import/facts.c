// SPDX-License-Identifier: GPL-2.0-only
#include "capture/advice.h"
#include "event/builtin.h"
#include "import/facts.h"
#include "linux/proc.h"
#include "linux/rights.h"
#include "perf/stack.h"

#define USUAL_STACK_SIZE (8 * KIB)
#define CHAINS "build with frame pointers and give perf --call-graph fp"

static const char *advise(struct capture_writer *writer, enum advice_topic topic, const char *text)
{
	capture_write(writer, &(struct record){ .type = RECORD_ADVICE, .advice = { topic, text } });
	return text;
}

static bool has_frequency(const struct perf_info *info)
{
	pointers_for_each(const struct recorded_event, event, info->events)
		if (event->index >= 0 && event->attr.freq)
			return true;
	return false;
}

/* The remedies that a report may print, in the terms of perf's options. */
static void advice_write(struct capture_writer *writer, const struct perf_info *info,
			 const struct record_setup *setup)
{
	bool is_raw = setup->call_graph == CALL_GRAPH_RAW;

	advise(writer, ADVICE_LARGER_RINGS, "give perf a larger -m");
	advise(writer, ADVICE_LOWER_RATE,
	       has_frequency(info) ? "give perf a lower -F" : "give perf a larger -c");
	advise(writer, ADVICE_SHORTER_STACKS,
	       setup->stack_size > USUAL_STACK_SIZE ? "give perf --call-graph dwarf,8192" : "");
	advise(writer, ADVICE_LONGER_STACKS,
	       setup->stack_size < PERF_MAX_STACK_SIZE ? "give perf --call-graph dwarf,65528" :
							 CHAINS);
	advise(writer, ADVICE_SOURCE_STACK_LIMIT,
	       is_raw ? CHAINS : "raise kernel.perf_event_max_stack where perf records");
	advise(writer, ADVICE_FRAME_POINTERS, is_raw ? CHAINS : "");
	advise(writer, ADVICE_FILE_IDENTITY, "give perf --buildid-mmap");
}

static const char *kernel_names_advise(struct capture_writer *writer,
				       struct recorded_kernel *kernel)
{
	const char *text = "read it on the recorded machine, as root and under the same kernel";

	if (!kernel->text.file_offset)
		text = "perf did not see where the kernel is, so record as root and with kernel.kptr_restrict below 2";
	else if (kernel_is_running(kernel) && proc_read_setting("kptr_restrict", 0) >= 2)
		text = "set kernel.kptr_restrict to 1, and read it as root";
	else if (kernel_is_running(kernel))
		text = rights_are_root() ? "give blip CAP_SYSLOG" : "read it as root";
	return advise(writer, ADVICE_KERNEL_NAMES, text);
}

G_GNUC_PRINTF(2, 3)
static void note_write(struct capture_writer *writer, const char *format, ...)
{
	g_autofree char *text = NULL;
	va_list args;

	va_start(args, format);
	text = g_strdup_vprintf(format, args);
	va_end(args);
	capture_write(writer, &(struct record){ .type = RECORD_NOTE, .note = { text } });
}

/* The software events that blip cannot record, or knows under another name. */
static const char *const software_names[] = {
	[PERF_COUNT_SW_TASK_CLOCK] = "task-clock",
	[PERF_COUNT_SW_BPF_OUTPUT] = "bpf-output",
	[PERF_COUNT_SW_CGROUP_SWITCHES] = "cgroup-switches",
};

static char *cache_event_name(u64 config)
{
	static const char *const caches[] = { "L1-dcache", "L1-icache", "LLC", "dTLB",
					      "iTLB",	   "branch",	"node" };
	static const char *const results[][PERF_COUNT_HW_CACHE_RESULT_MAX] = {
		{ "loads", "load-misses" },
		{ "stores", "store-misses" },
		{ "prefetches", "prefetch-misses" },
	};
	u8 cache = (u8)config, operation = (u8)(config >> 8);
	u64 result = config >> 16;

	if (cache >= G_N_ELEMENTS(caches) || operation >= G_N_ELEMENTS(results) ||
	    result >= G_N_ELEMENTS(*results))
		return NULL;
	return g_strdup_printf("%s-%s", caches[cache], results[operation][result]);
}

static char *generic_name(u32 type, u64 config)
{
	if (type == PERF_TYPE_HW_CACHE)
		return cache_event_name(config);
	if (type == PERF_TYPE_SOFTWARE && config < G_N_ELEMENTS(software_names) &&
	    software_names[config])
		return g_strdup(software_names[config]);
	for (const struct builtin *builtin = generic_builtins; builtin->name; builtin++)
		if (builtin->perf_type == type && builtin->config == config)
			return g_strdup(builtin->name);
	return NULL;
}

/* Names an event as perf would, for a perf.data without names: an old stream, or a cut file. */
static char *event_name_make(const struct perf_event_attr *attr)
{
	/* On a hybrid processor, the upper half of such a config is the kind of core. */
	bool has_core = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
	u64 config = attr->config;

	if (attr->type == PERF_TYPE_RAW)
		return g_strdup_printf("r%" PRIx64, config);
	return generic_name(attr->type, has_core ? (u32)config : config) ?:
		       g_strdup_printf("type=%u,config=0x%" PRIx64, attr->type, config);
}

static void event_write(struct capture_writer *writer, const struct recorded_event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	bool is_time = attr->type == PERF_TYPE_SOFTWARE && attr->config <= PERF_COUNT_SW_TASK_CLOCK;
	g_autofree char *made_name = event_name_make(attr);
	struct record_event described = {
		.index = (u32)event->index,
		.name = event->name ?: made_name,
		.config = attr->config,
		.period = attr->freq ? 0 : attr->sample_period,
		.frequency_hz = attr->freq ? attr->sample_freq : 0,
		.flags = (is_time ? EVENT_IS_TIME : 0) | (attr->exclude_user ? 0 : EVENT_IN_USER) |
			 (attr->exclude_kernel ? 0 : EVENT_IN_KERNEL) |
			 (attr->precise_ip && attr->type != PERF_TYPE_SOFTWARE ? EVENT_IS_PRECISE :
										 0),
	};
	struct record_totals totals = {
		.event = described.index,
		.fired = event->stored + event->lost + event->dropped + event->filtered,
		.stored = event->stored,
		.lost = event->lost + event->dropped,
		.filtered = event->filtered,
	};

	capture_write(writer, &(struct record){ .type = RECORD_EVENT, .event = described });
	capture_write(writer, &(struct record){ .type = RECORD_TOTALS, .totals = totals });
}

static void stacks_describe(struct record_setup *setup, const struct perf_event_attr *attr)
{
	if (attr->sample_type & PERF_SAMPLE_STACK_USER) {
		setup->call_graph = CALL_GRAPH_RAW;
		setup->stack_size = MAX(setup->stack_size, attr->sample_stack_user);
	} else if (attr->sample_type & PERF_SAMPLE_CALLCHAIN && !setup->call_graph) {
		setup->call_graph = CALL_GRAPH_FP;
	}
}

static void notes_write(const struct task_log *tasks, const struct import_facts *facts,
			u64 common_fields)
{
	struct capture_writer *writer = tasks->writer;

	if (facts->flaw)
		note_write(writer, "the perf.data ends early: %s", facts->flaw);
	if (!(common_fields & PERF_SAMPLE_CPU))
		note_write(
			writer,
			"perf recorded no CPU numbers, so all samples count for CPU 0; give it --sample-cpu");
	if (!(common_fields & PERF_SAMPLE_TIME))
		note_write(
			writer,
			"perf recorded no times, so only the order of the samples is known; give it -T");
	if (facts->lost_count)
		note_write(
			writer,
			"what perf lost may include mappings, so some names may be missing or out of date; give it a larger -m");
	if (tasks->unidentified_count)
		note_write(
			writer,
			"some mapped files have no build ID in the perf.data and are not here unchanged, so their code has no names; give perf --buildid-mmap, or use --sysroot");
	if (tasks->vouched_count)
		note_write(
			writer,
			"some mapped files have no build ID in the perf.data, and were taken from the sysroot unchecked");
	if (tasks->refused_map_count)
		note_write(
			writer,
			"some JIT code has no names, as its /tmp/perf-PID.map is a link or another user's; put a copy of your own in its place");
	if (tasks->late_count)
		note_write(
			writer,
			"%" PRIu64
			" of perf's records of tasks and mappings came too late to be put in order, so some names may be missing or out of date",
			tasks->late_count);
	if (facts->unreadable_count)
		note_write(writer,
			   "%" PRIu64
			   " of perf's records are damaged or of no known event, and were left out",
			   facts->unreadable_count);
	if (!kernel_write_symbols(tasks->kernel, writer))
		note_write(
			writer,
			"a perf.data has no kernel names, and neither /proc/kallsyms nor ~/.debug shows those of the recorded kernel; %s",
			kernel_names_advise(writer, tasks->kernel));
}

void import_facts_write(const struct task_log *tasks, const struct import_facts *facts)
{
	const struct perf_info *info = tasks->info;
	struct capture_writer *writer = tasks->writer;
	struct record machine = { .type = RECORD_MACHINE, .machine = info->machine };
	struct record_setup setup = {
		.start_ns = facts->start_ns,
		.source = SOURCE_PERF_DATA,
		.command_line = info->command_line,
		.target = info->command_line ?: TARGET_OF_PERF,
	};
	u64 common_fields = UINT64_MAX;

	pointers_for_each(const struct recorded_event, event, info->events) {
		if (event->index < 0)
			continue;
		event_write(writer, event);
		stacks_describe(&setup, &event->attr);
		common_fields &= event->attr.sample_type;
	}
	if (info->unix_offset_ns)
		setup.start_unix_ns = setup.start_ns + info->unix_offset_ns;
	machine.machine.blip_version = BLIP_VERSION;
	capture_write(writer, &machine);
	capture_write(writer, &(struct record){ .type = RECORD_SETUP, .setup = setup });
	notes_write(tasks, facts, common_fields);
	advice_write(writer, info, &setup);
	kernel_write_modules(tasks->kernel, writer);
}
