// SPDX-License-Identifier: GPL-2.0-only
#include "import/event_name.h"
#include "import/facts.h"
#include "import/perf_advice.h"

G_GNUC_PRINTF(2, 3)
static void note_write(struct translation *translation, const char *format, ...)
{
	g_autofree char *text = NULL;
	va_list args;

	va_start(args, format);
	text = g_strdup_vprintf(format, args);
	va_end(args);
	capture_write(translation->writer,
		      &(struct record){ .type = RECORD_NOTE, .note = { text } });
}

static void event_write(struct capture_writer *writer, const struct perf_event *event)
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

static void notes_write(struct translation *translation, u64 common_fields)
{
	const struct task_log *tasks = &translation->tasks;

	if (!(common_fields & PERF_SAMPLE_CPU))
		note_write(
			translation,
			"perf recorded no CPU numbers, so all samples count for CPU 0; give it --sample-cpu");
	if (!(common_fields & PERF_SAMPLE_TIME))
		note_write(
			translation,
			"perf recorded no times, so only the order of the samples is known; give it -T");
	if (translation->lost_count)
		note_write(
			translation,
			"what perf lost may include mappings, so some names may be missing or out of date; give it a larger -m");
	if (tasks->doubtful_count)
		note_write(
			translation,
			"some mapped files have no build ID in the perf.data and are not here unchanged, so their code has no names; give perf --buildid-mmap, or use --sysroot");
	if (tasks->vouched_count)
		note_write(
			translation,
			"some mapped files have no build ID in the perf.data, and were taken from the sysroot unchecked");
	if (tasks->refused_map_count)
		note_write(
			translation,
			"some JIT code has no names, as its /tmp/perf-PID.map is a link or another user's; put a copy of your own in its place");
	if (tasks->late_count)
		note_write(
			translation,
			"%" PRIu64
			" of perf's records of tasks and mappings came too late to be put in order, so some names may be missing or out of date",
			tasks->late_count);
	if (translation->unreadable_count)
		note_write(translation,
			   "%" PRIu64
			   " of perf's records are damaged or of no known event, and were left out",
			   translation->unreadable_count);
	if (!kernel_write_symbols(&translation->kernel, translation->writer)) {
		const char *remedy = perf_advise_kernel_names(translation);

		note_write(
			translation,
			"a perf.data has no kernel names, and neither /proc/kallsyms nor ~/.debug shows those of the recorded kernel; %s",
			remedy);
	}
}

void import_facts_write(struct translation *translation, const char *flaw)
{
	const struct perf_header *header = &translation->header;
	struct record machine = { .type = RECORD_MACHINE, .machine = header->machine };
	struct record_setup setup = {
		.start_ns = MIN(translation->first_ns, translation->last_ns),
		.source = SOURCE_PERF_DATA,
		.command_line = header->command_line,
		.target = header->command_line ?: TARGET_OF_PERF,
	};
	u64 common_fields = UINT64_MAX;

	pointers_for_each(const struct perf_event, event, header->events) {
		if (event->index < 0)
			continue;
		event_write(translation->writer, event);
		stacks_describe(&setup, &event->attr);
		common_fields &= event->attr.sample_type;
	}
	if (header->unix_offset_ns)
		setup.start_unix_ns = setup.start_ns + header->unix_offset_ns;
	machine.machine.elf_machine = translation->decoder.elf_machine;
	machine.machine.blip_version = BLIP_VERSION;
	capture_write(translation->writer, &machine);
	capture_write(translation->writer,
		      &(struct record){ .type = RECORD_SETUP, .setup = setup });
	if (flaw)
		note_write(translation, "the perf.data ends early: %s", flaw);
	notes_write(translation, common_fields);
	perf_advice_write(translation, &setup);
	kernel_write_modules(&translation->kernel, translation->writer);
}
