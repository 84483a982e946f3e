/* SPDX-License-Identifier: GPL-2.0-only */
/* Writes the facts with which a capture begins: the machine, the events and the set-up. */
#pragma once

#include "record/sampler.h"

/* @metrics has a struct record_metric for each. The user is told of those with an obstacle. */
void start_facts_write(struct capture_output *output, const struct sampler *sampler,
		       const struct record_image *vdso, const GArray *metrics);
/* The last of them, and a flush. Returns the time at which the recording starts. */
u64 start_facts_write_setup(struct capture_output *output, const struct sampler *sampler,
			    uid_t owner, bool has_kernel_names);
