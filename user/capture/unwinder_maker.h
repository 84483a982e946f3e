/* SPDX-License-Identifier: GPL-2.0-only */
/* How the threads that decode a capture have snapshots unwound, which a higher layer does. */
#pragma once

#include "capture/timeline/timeline.h"
#include "capture/types/sample.h"

/* Each thread makes an unwinder of its own. Zeroed, this stands for none. */
struct unwinder_maker {
	void *(*make)(void *context);
	/* The stack that is to replace the sample's, valid until the next call; or NULL. */
	const struct sample_stack *(*unwind)(void *unwinder, const struct sample *sample,
					     const struct process *process);
	void (*free)(void *unwinder);
	void *context;
};
