// SPDX-License-Identifier: GPL-2.0-only
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "capture/birthmark.h"
#include "record/sched/switches.h"
#include "record/state.h"
#include "record/target.h"

/* Leaves room for samples under the smallest limit, whatever the shell has expanded. */
#define MAX_COMMAND_TEXT 4096

/* Reads only the first CPU's part: the kernel interrupts each CPU for its own. */
static char *cpuinfo_value(const char *key)
{
	g_autofree char *line = NULL;
	FILE *file = file_open_stream("/proc/cpuinfo");
	char *value = NULL;
	size_t capacity = 0;

	while (file && !value && getline(&line, &capacity, file) > 1)
		if (g_str_has_prefix(line, key) && strchr(line, ':'))
			value = g_strstrip(g_strdup(strchr(line, ':') + 1));
	g_clear_pointer(&file, fclose);
	return value;
}

static char *cpu_model_find(void)
{
	char *name = cpuinfo_value("model name");
	g_autofree char *implementer = name ? NULL : cpuinfo_value("CPU implementer");
	g_autofree char *part = name ? NULL : cpuinfo_value("CPU part");

	if (implementer && part)
		return g_strdup_printf("Arm implementer %s, part %s", implementer, part);
	return name;
}

static void machine_write(struct recording *recording)
{
	g_autofree char *model = cpu_model_find();
	struct utsname system;
	struct record record = {
		.type = RECORD_MACHINE,
		.machine = {
			.elf_machine = ELF_MACHINE,
			.cpu_count = (u32)sysconf(_SC_NPROCESSORS_ONLN),
			.host_name = system.nodename,
			.kernel_release = system.release,
			.cpu_model = model,
			.blip_version = BLIP_VERSION,
		},
	};

	uname(&system);
	recording_submit(recording, &record);
}

/* Otherwise time passes, idle or in the other mode, while the counter stands still. */
static bool event_tells_time(const struct event *event, const struct target *target)
{
	return event_is_cycles(event) && event->in_user && event->in_kernel &&
	       target->scope != SCOPE_SYSTEM;
}

static void events_write(struct recording *recording)
{
	const struct source *source = recording->source;
	struct processor processor;

	processor_detect(&processor);
	for (u32 i = 0; i < source->events.count; i++) {
		const struct event *event = &source->events.events[i];
		u64 period = event->period ?: (event->is_time ? recording->request.interval_ns : 0);
		u64 frequency_hz = source->lowered_hz && !event->is_time ?
					   source->lowered_hz :
					   recording->request.frequency_hz;
		struct record record = {
			.type = RECORD_EVENT,
			.event = {
				.index = i,
				.name = event->name,
				.config = event_config(event, &processor.groups[0].core),
				.period = period,
				.frequency_hz = event->period ? 0 : frequency_hz,
				.flags = (event->is_time ? EVENT_IS_TIME : 0) |
					 (event->in_user ? EVENT_IN_USER : 0) |
					 (event->in_kernel ? EVENT_IN_KERNEL : 0) |
					 (source->precise_events >> i & 1 ? EVENT_IS_PRECISE : 0),
			},
		};

		if (source->inferred_events >> i & 1)
			record.event.flags |= EVENT_TOTAL_IS_INFERRED;
		if (source->is_on_whole_cpus)
			record.event.flags |= EVENT_IS_ON_WHOLE_CPUS;
		if (event_tells_time(event, &recording->target))
			record.event.flags |= EVENT_TELLS_TIME;
		recording_submit(recording, &record);
	}
}

static char *text_shorten(const char *text)
{
	if (text && strlen(text) > MAX_COMMAND_TEXT)
		return g_strdup_printf("%.*s...", MAX_COMMAND_TEXT, text);
	return g_strdup(text);
}

static void setup_write(struct recording *recording)
{
	const struct record_settings *settings = recording->settings;
	g_autofree char *description = target_describe(settings);
	g_autofree char *target = text_shorten(description);
	g_autofree char *command_line = text_shorten(settings->command_line);
	struct record record = {
		.type = RECORD_SETUP,
		.setup = {
			.source = recording->source->ops->name,
			.command_line = command_line,
			.target = target,
			.call_graph = settings->call_graph,
			.stack_size = recording->source->stack_size ?: settings->stack_size,
			.blind_spots = recording->source->blind_spots,
			.owner_uid = recording->owner.uid,
			.birthmark = birthmark_of(recording->file.fd),
		},
	};

	if (!recording->symbolizer.kallsyms && !(record.setup.blind_spots & BLIND_KERNEL))
		record.setup.blind_spots |= BLIND_KERNEL_NAMES;
	record.setup.start_ns = recording->start_ns = monotonic_ns();
	record.setup.start_unix_ns = clock_ns(CLOCK_REALTIME);
	recording_submit(recording, &record);
}

static void analysis_write(struct recording *recording)
{
	struct record record = { .type = RECORD_ANALYSIS,
				 .analysis = recording->settings->analysis };

	if (record.analysis.name || record.analysis.view)
		recording_submit(recording, &record);
}

void preamble_write(struct recording *recording)
{
	machine_write(recording);
	events_write(recording);
	if (recording->tracker.vdso.id.kind)
		recording_submit(recording, &(struct record){ .type = RECORD_IMAGE,
							      .image = recording->tracker.vdso });
	analysis_write(recording);
	metric_probe_write(recording);
	if (recording->source->switches)
		recording_submit(recording,
				 &(struct record){
					 .type = RECORD_SWITCHES,
					 .switches = *switches_fact(recording->source->switches) });
	advice_update(recording);
	setup_write(recording);
	capture_writer_flush(recording->writer, 0);
}
