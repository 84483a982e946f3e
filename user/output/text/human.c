// SPDX-License-Identifier: GPL-2.0-only
#include <elf.h>
#include <string.h>

#include "base/buffer.h"
#include "base/quantity.h"
#include "output/text/human.h"

struct human_text human_printf(const char *format, ...)
{
	struct human_text human;
	va_list args;

	va_start(args, format);
	g_vsnprintf(human.text, sizeof(human.text), format, args);
	va_end(args);
	return human;
}

struct human_text human_number(u64 number)
{
	struct human_text human;

	*put_decimal((u8 *)human.text, number) = '\0';
	return human;
}

struct human_text human_count(u64 count)
{
	struct human_text digits = human_number(count), human = {};
	size_t left = strlen(digits.text), length = 0;

	for (const char *digit = digits.text; *digit; digit++) {
		human.text[length++] = *digit;
		if (--left && left % 3 == 0)
			human.text[length++] = ',';
	}
	return human;
}

struct human_text human_plural(u64 count, const char *noun)
{
	return human_printf("%s %s%s", human_count(count).text, noun, count == 1 ? "" : "s");
}

struct human_text human_share(double share)
{
	if (share > 0 && share < 0.00005)
		return human_printf("<0.01%%");
	return human_printf("%.2f%%", 100 * share);
}

/* Scales @number to one of @units, with three digits, so that a column of them reads evenly. */
static struct human_text human_scaled(u64 number, const char *const *units)
{
	double value = (double)number;

	if (number < 1000)
		return human_printf("%" PRIu64 "%s", number, *units);
	for (; value >= 999.5 && units[1]; units++)
		value /= 1000;
	return human_printf("%.*f%s", (value < 99.95) + (value < 9.995), value, *units);
}

struct human_text human_time(u64 ns)
{
	g_autofree char *text = time_format(ns);

	return human_printf("%s", text);
}

struct human_text human_moment(u64 ns)
{
	return human_printf("%.3f s", (double)ns / 1e9);
}

struct human_text human_size(u64 bytes)
{
	if (bytes < KIB)
		return human_plural(bytes, "byte");
	if (bytes < MIB)
		return human_printf("%.1f KiB", share_of(bytes, KIB));
	return bytes < GIB ? human_printf("%.1f MiB", share_of(bytes, MIB)) :
			     human_printf("%.1f GiB", share_of(bytes, GIB));
}

struct human_text human_weight(const struct event_summary *event, u64 weight)
{
	static const char *const times[] = { " ns", " us", " ms", " s", NULL };
	static const char *const counts[] = { "", " k", " M", " G", " T", " P", NULL };

	return human_scaled(weight, event_is_time(event) ? times : counts);
}

static const struct value_names unknown = { "unknown", "unknown to this version of blip" };

static const struct value_names ends[] = {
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

static const struct value_names call_graphs[] = {
	[CALL_GRAPH_NONE] = { "none", "no stacks" },
	[CALL_GRAPH_RAW] = { "raw", "whole raw stacks" },
	[CALL_GRAPH_FP] = { "fp", "frame-pointer stacks" },
	[CALL_GRAPH_UNWIND] = { "unwind", "whole stacks" },
};

const struct value_names *end_reason_names(u32 end_reason)
{
	return end_reason < G_N_ELEMENTS(ends) ? &ends[end_reason] : &unknown;
}

const struct value_names *call_graph_names(u32 call_graph)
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
		g_string_append_printf(text, "%s, ", human_plural(machine->cpu_count, "CPU").text);
	g_string_append(text, architecture_name(machine->elf_machine));
	if (*machine->kernel_release)
		g_string_append_printf(text, ", Linux %s", machine->kernel_release);
	return g_string_free(text, FALSE);
}

char *host_describe(const char *host_name)
{
	return g_strconcat(*host_name ? " on " : "", host_name, NULL);
}

struct human_text human_stacks(const struct record_setup *setup)
{
	if (call_graph_takes_snapshots(setup->call_graph) && setup->stack_size)
		return human_printf("%sstacks up to %s",
				    setup->call_graph == CALL_GRAPH_RAW ? "raw " : "",
				    human_size(setup->stack_size).text);
	return human_printf("%s", call_graph_names(setup->call_graph)->text);
}

char *event_describe(const struct event_summary *event)
{
	const struct record_event *record = &event->record;
	u32 modes = record->flags & (EVENT_IN_USER | EVENT_IN_KERNEL);
	GString *text = g_string_new(event->name);

	if (record->period)
		g_string_append_printf(text, " every %s",
				       event_is_time(event) ? human_time(record->period).text :
							      human_count(record->period).text);
	else if (record->frequency_hz)
		g_string_append_printf(text, " at %s Hz", human_count(record->frequency_hz).text);
	if (modes == EVENT_IN_USER || modes == EVENT_IN_KERNEL)
		g_string_append_printf(text, ", %s mode only",
				       modes == EVENT_IN_USER ? "user" : "kernel");
	return g_string_free(text, FALSE);
}

struct human_text human_span(u64 from_ns, u64 until_ns)
{
	return human_printf("%s to %s", human_moment(from_ns).text, human_moment(until_ns).text);
}
