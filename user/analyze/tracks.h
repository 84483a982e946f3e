/* SPDX-License-Identifier: GPL-2.0-only */
/* Keeps every sample, by thread and event, for the formats that have a time axis. */
#pragma once

#include "analyze/pass.h"
#include "analyze/stacks.h"

struct track_sample {
	u64 time_ns; /* from the start of the earliest capture */
	u64 weight;
	u32 stack;
};

struct track {
	u32 thread;
	u32 event;
	u32 capture; /* of its first sample */
	struct tally tally;
	GArray *samples; /* by time */
};

/* An aggregator whose memory grows with the number of samples. */
struct tracks {
	struct aggregator aggregator;
	struct dataset *data;
	struct stacks stacks;
	GArray *all; /* by event, and then heaviest first, but idle threads last */
	struct table indexes;
	u64 start_unix_ns;
};

struct tracks *tracks_new(struct dataset *data);
void tracks_free(struct tracks *tracks);

typedef struct tracks Tracks;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tracks, tracks_free)

/* Where on the time axis a capture starts. */
u64 tracks_capture_ns(const struct tracks *tracks, u32 capture);
