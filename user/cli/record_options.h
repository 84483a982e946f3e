/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "record/settings.h"

/* The settings as typed, with what they point to. */
struct record_options {
	struct record_settings settings;
	struct cpu_list cpus;
	u64 frequency_hz;
	u64 expected_ns;
	bool wants_stacks;
	bool has_stack_size;
	char *source;
	char *output;
	char *command_line;
};

/* Deinit follows a failure too. */
bool record_options_parse(struct record_options *options, int argc, char **argv, GError **error);
void record_options_deinit(struct record_options *options);

/* Checks the options against each other, and completes the settings. */
bool record_options_settle(struct record_options *options, GError **error);
