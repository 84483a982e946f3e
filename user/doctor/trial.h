/* SPDX-License-Identifier: GPL-2.0-only */
/* Records a function in a forked child, and reads the samples back from the capture. */
#pragma once

#include "capture/types/sample.h"
#include "event/event.h"

struct trial {
	const char *source;
	const struct event *event;   /* NULL for the default */
	void (*work)(void *context); /* in the child, once sampling has begun */
	void (*sampled)(void *context, const struct sample *sample);
	void *context;

	u64 lost;
	bool was_interrupted;
};

bool trial_run(struct trial *trial, GError **error);
