/* SPDX-License-Identifier: GPL-2.0-only */
/* Writes the facts with which a capture begins: the machine, the events and the set-up. */
#pragma once

#include "record/sampler.h"

/* @metrics is of struct record_metric. The user is told of each metric that has an obstacle. */
void start_facts_write(struct capture_output *output, const struct sampler *sampler,
		       const struct record_image *vdso, const GArray *metrics);
/* Writes the last of these facts, RECORD_SETUP, and flushes. Returns the recording's start time. */
u64 start_facts_write_setup(struct capture_output *output, const struct sampler *sampler,
			    uid_t owner, bool has_kernel_names);
