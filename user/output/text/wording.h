/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "analyze/summary.h"

/* What the views call the facts of a capture. */

struct wording {
	const char *key;
	const char *text;
};

const struct wording *end_wording(u32 end_reason);
const struct wording *call_graph_wording(u32 call_graph);
const char *architecture_name(u32 elf_machine);

/* "Ryzen 7, 16 CPUs, x86_64, Linux 6.1.0". An old perf.data lacks some of these. */
char *machine_describe(const struct record_machine *machine);
/* " on NAME", or "" if the host is not known. */
char *host_describe(const char *host_name);
/* "whole stacks", "stacks up to 8.0 KiB" */
char *stacks_describe(const struct record_setup *setup);
/* "cycles at 4,000 Hz", "cpu-clock every 20 us, user mode only" */
char *event_describe(const struct event_summary *event);
/* "1.204 s to 1.530 s" */
char *span_describe(u64 from_ns, u64 until_ns);
