/* SPDX-License-Identifier: GPL-2.0-only */
/* The options of `blip record`, each parsed and checked by itself. */
#pragma once

#include "cli/count_calls.h"

/* The settings as typed, with what they point to. */
struct record_options {
	struct record_settings settings;
	struct cpu_list cpus;
	u64 frequency_hz;
	u64 expected_ns;
	bool wants_stacks;
	bool has_call_graph_size;
	u32 call_graph_size; /* after the comma */
	bool has_min_wait;
	const char *analysis;
	struct preset *preset;
	struct metric_plan *metrics;
	GPtrArray *counted; /* each --count-calls */
	struct call_sites call_sites;
	char *source;
	char *output;
	char *command_line;
};

/* Call record_options_deinit() even after a failure. */
bool record_options_parse(struct record_options *options, char **argv, GError **error);
void record_options_deinit(struct record_options *options);

/* Sets the option @name, which must be one of those that --help lists under "Samples". */
bool record_option_set(struct record_options *options, const char *name, const char *value,
		       GError **error);
