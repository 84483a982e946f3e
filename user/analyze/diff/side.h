/* SPDX-License-Identifier: GPL-2.0-only */
/* One of the two captures that a comparison reads. */
#pragma once

#include "analyze/profile.h"
#include "analyze/trust/trust.h"

enum diff_side_index {
	DIFF_BEFORE,
	DIFF_AFTER,
	DIFF_SIDES
};

struct diff_side {
	struct dataset *data;
	const struct diff_side *other;
	u32 event;
	struct profile *profile; /* with stacks, runs and origins, of @event alone */
	bool has_stacks;
	struct trust trust;
};

static inline const struct event_summary *side_event(const struct diff_side *side)
{
	return summary_event(&side->data->summary, side->event);
}

static inline const struct capture_summary *side_capture(const struct diff_side *side)
{
	return summary_capture(&side->data->summary, 0);
}

/* The modes that the side's samples could see, as EVENT_IN_USER and EVENT_IN_KERNEL. */
static inline u32 side_modes(const struct diff_side *side)
{
	u32 kernel = side_capture(side)->setup.blind_spots & BLIND_KERNEL ? 0 : EVENT_IN_KERNEL;

	return side_event(side)->record.flags & (EVENT_IN_USER | kernel);
}
