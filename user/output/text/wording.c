// SPDX-License-Identifier: GPL-2.0-only
#include <elf.h>

#include "output/text/figure.h"
#include "output/text/wording.h"

static const struct wording unknown = { "unknown", "unknown to this version of blip" };

static const struct wording ends[] = {
	[END_NONE] = { "none", "not yet, or it was cut off" },
	[END_TARGET_EXITED] = { "target_exited", "the target exited" },
	[END_INTERRUPTED] = { "interrupted", "by a signal, such as Ctrl-C" },
	[END_DURATION] = { "duration", "--duration was over" },
	[END_DATA_LIMIT] = { "data_limit", "at its --data-limit" },
	[END_DISK_SPACE] = { "disk_space", "the disk was nearly full" },
	[END_CONTROL] = { "control", "by 'blip control stop'" },
	[END_FAILURE] = { "failure", "the recording failed" },
	[END_UNSTATED] = { "unstated", "perf does not say why" },
};

static const struct wording call_graphs[] = {
	[CALL_GRAPH_NONE] = { "none", "no stacks" },
	[CALL_GRAPH_RAW] = { "raw", "whole stacks" },
	[CALL_GRAPH_FP] = { "fp", "frame-pointer stacks" },
};

const struct wording *end_wording(u32 end_reason)
{
	return end_reason < G_N_ELEMENTS(ends) ? &ends[end_reason] : &unknown;
}

const struct wording *call_graph_wording(u32 call_graph)
{
	return call_graph < G_N_ELEMENTS(call_graphs) ? &call_graphs[call_graph] : &unknown;
}

const char *architecture_name(u32 elf_machine)
{
	if (elf_machine == EM_X86_64)
		return "x86_64";
	return elf_machine == EM_AARCH64 ? "arm64" : unknown.key;
}

char *machine_describe(const struct record_machine *machine)
{
	GString *text = g_string_new(NULL);

	if (*machine->cpu_model)
		g_string_append_printf(text, "%s, ", machine->cpu_model);
	if (machine->cpu_count)
		g_string_append_printf(text, "%s, ", figure_plural(machine->cpu_count, "CPU").text);
	g_string_append(text, architecture_name(machine->elf_machine));
	if (*machine->kernel_release)
		g_string_append_printf(text, ", Linux %s", machine->kernel_release);
	return g_string_free(text, FALSE);
}

char *host_describe(const char *host_name)
{
	return g_strconcat(*host_name ? " on " : "", host_name, NULL);
}

char *stacks_describe(const struct record_setup *setup)
{
	if (setup->call_graph == CALL_GRAPH_RAW && setup->stack_size)
		return g_strdup_printf("stacks up to %s", figure_size(setup->stack_size).text);
	return g_strdup(call_graph_wording(setup->call_graph)->text);
}

char *event_describe(const struct event_summary *event)
{
	const struct record_event *record = &event->record;
	u32 modes = record->flags & (EVENT_IN_USER | EVENT_IN_KERNEL);
	GString *text = g_string_new(event->name);

	if (record->period)
		g_string_append_printf(text, " every %s",
				       event_is_time(event) ? figure_time(record->period).text :
							      figure_count(record->period).text);
	else if (record->frequency_hz)
		g_string_append_printf(text, " at %s Hz", figure_count(record->frequency_hz).text);
	if (modes == EVENT_IN_USER || modes == EVENT_IN_KERNEL)
		g_string_append_printf(text, ", %s mode only",
				       modes == EVENT_IN_USER ? "user" : "kernel");
	return g_string_free(text, FALSE);
}

char *span_describe(u64 from_ns, u64 until_ns)
{
	return g_strdup_printf("%s to %s", figure_moment(from_ns).text,
			       figure_moment(until_ns).text);
}
