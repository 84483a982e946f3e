/* SPDX-License-Identifier: GPL-2.0-only */
/* Spells numbers and the facts of a capture for people. */
#pragma once

#include "analyze/summary.h"

/* Returned by value, so `human_count(n).text` is valid until the end of its full expression. */
struct human_text {
	char text[48];
};

/* What does not fit is cut, so this is not for names. */
struct human_text human_printf(const char *format, ...) G_GNUC_PRINTF(1, 2);
struct human_text human_number(u64 number);
/* 1,234,567 */
struct human_text human_count(u64 count);
/* "1 sample", "1,234 samples" */
struct human_text human_plural(u64 count, const char *noun);
/* 12.34%; a share that is not 0 never shows as 0. */
struct human_text human_share(double share);
struct human_text human_time(u64 ns);
/* Seconds into a recording, to the millisecond. */
struct human_text human_moment(u64 ns);
struct human_text human_size(u64 bytes);
/* 1.25 s or 3.40 G, as suits the event. */
struct human_text human_weight(const struct event_summary *event, u64 weight);

/* What a value of an enum is called in JSON, and in text. */
struct value_names {
	const char *key;
	const char *text;
};

const struct value_names *end_reason_names(u32 end_reason);
const struct value_names *call_graph_names(u32 call_graph);
const char *architecture_name(u32 elf_machine);

/* "Ryzen 7, 16 CPUs, x86_64, Linux 6.1.0". An old perf.data lacks some of these. */
char *machine_describe(const struct record_machine *machine);
/* " on NAME", or "" if the host is not known. */
char *host_describe(const char *host_name);
/* "whole stacks", "raw stacks up to 8.0 KiB" */
struct human_text human_stacks(const struct record_setup *setup);
/* "cycles at 4,000 Hz", "cpu-clock every 20 us, user mode only" */
char *event_describe(const struct event_summary *event);
/* "1.204 s to 1.530 s" */
struct human_text human_span(u64 from_ns, u64 until_ns);
