// SPDX-License-Identifier: GPL-2.0-only
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "capture/advice.h"
#include "capture/inode_hash.h"
#include "record/sched/switches.h"
#include "record/start_facts.h"

/* Longer command lines are cut, to leave room for samples under the smallest size limit. */
#define MAX_COMMAND_TEXT 4096

/* Stops after the first CPU, since the kernel interrupts each CPU to describe it. */
static char *cpu_model_find(void)
{
	g_autofree char *line = NULL, *implementer = NULL;
	FILE *file = file_open_stream("/proc/cpuinfo");
	char *model = NULL;
	size_t capacity = 0;

	while (file && !model && getline(&line, &capacity, file) > 1) {
		char *colon = strchr(line, ':');
		const char *value = colon ? g_strstrip(colon + 1) : "";

		if (g_str_has_prefix(line, "model name"))
			model = g_strdup(value);
		else if (g_str_has_prefix(line, "CPU implementer") && !implementer)
			implementer = g_strdup(value);
		else if (g_str_has_prefix(line, "CPU part") && implementer)
			model = g_strdup_printf("Arm implementer %s, part %s", implementer, value);
	}
	g_clear_pointer(&file, fclose);
	return model;
}

static void machine_write(struct capture_output *output)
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
	capture_output_add(output, &record);
}

/* Whether the count measures time. Cycles stand still in idle, and in a mode that is left out. */
static bool event_tells_time(const struct event *event, const struct target *target)
{
	return event_is_cycles(event) && event->in_user && event->in_kernel &&
	       target->scope != SCOPE_SYSTEM;
}

static void events_write(struct capture_output *output, const struct sampler *sampler)
{
	const struct source *source = sampler->source;
	struct processor processor;

	processor_detect(&processor);
	for (u32 i = 0; i < source->events.count; i++) {
		const struct event *event = &source->events.events[i];
		u64 period = event->period ?: (event->is_time ? sampler->request.interval_ns : 0);
		u64 frequency_hz = source->lowered_hz && !event->is_time ?
					   source->lowered_hz :
					   sampler->request.frequency_hz;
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
		if (event_tells_time(event, &sampler->target))
			record.event.flags |= EVENT_TELLS_TIME;
		capture_output_add(output, &record);
	}
}

void start_facts_write(struct capture_output *output, const struct sampler *sampler,
		       const struct record_image *vdso, const GArray *metrics)
{
	const struct record_analysis *analysis = &sampler->request.settings->analysis;
	const struct source *switches = sampler->source->switches;
	g_auto(GStrv) obstacles = metric_obstacles_describe(metrics);

	machine_write(output);
	events_write(output, sampler);
	if (vdso->id.kind)
		capture_output_add(output, &(struct record){ RECORD_IMAGE, .image = *vdso });
	if (analysis->name || analysis->view)
		capture_output_add(output,
				   &(struct record){ RECORD_ANALYSIS, .analysis = *analysis });
	array_for_each(const struct record_metric, metric, metrics)
		capture_output_add(output, &(struct record){ RECORD_METRIC, .metric = *metric });
	for (char **obstacle = obstacles; *obstacle; obstacle++)
		notice(output->notices, "cannot measure %s", *obstacle);
	if (switches)
		capture_output_add(
			output,
			&(struct record){ RECORD_SWITCHES, .switches = *switches_fact(switches) });
}

static char *text_shorten(const char *text)
{
	if (text && strlen(text) > MAX_COMMAND_TEXT)
		return g_strdup_printf("%.*s...", MAX_COMMAND_TEXT, text);
	return g_strdup(text);
}

u64 start_facts_write_setup(struct capture_output *output, const struct sampler *sampler,
			    uid_t owner, bool has_kernel_names)
{
	const struct record_settings *settings = sampler->request.settings;
	g_autofree char *description = target_describe(settings);
	g_autofree char *target = text_shorten(description);
	g_autofree char *command_line = text_shorten(settings->command_line);
	struct record record = {
		.type = RECORD_SETUP,
		.setup = {
			.source = sampler->source->ops->name,
			.command_line = command_line,
			.target = target,
			.call_graph = settings->call_graph,
			.stack_size = sampler->source->stack_size ?: settings->stack_size,
			.blind_spots = sampler->source->blind_spots,
			.owner_uid = owner,
			.inode_hash = inode_hash_of(output->file.fd),
		},
	};

	if (!has_kernel_names && !(record.setup.blind_spots & BLIND_KERNEL))
		record.setup.blind_spots |= BLIND_KERNEL_NAMES;
	record.setup.start_ns = monotonic_ns();
	record.setup.start_unix_ns = clock_ns(CLOCK_REALTIME);
	capture_output_add(output, &record);
	capture_writer_flush(output->writer, 0);
	return record.setup.start_ns;
}
