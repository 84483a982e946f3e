/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "analyze/scan.h"
#include "analyze/stacks.h"

struct track_sample {
	u64 time_ns; /* from the start of the earliest capture */
	u64 weight;
	u32 stack;
};

/* The hits of one event in one thread. */
struct track {
	u32 thread; /* in the cast */
	u32 event;
	u32 capture; /* of its first hit */
	struct tally tally;
	GArray *samples; /* by time */
};

/* Every hit of a scan, for the formats that have a time axis. Its size follows the samples. */
struct tracks {
	struct scan *scan;
	struct stacks stacks;
	GArray *all; /* by event, and then heaviest first */
	u64 start_unix_ns;
};

/* Reads @scan to its end. */
void tracks_init(struct tracks *tracks, struct scan *scan);
void tracks_deinit(struct tracks *tracks);

typedef struct tracks Tracks;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Tracks, tracks_deinit)

/* Where on the time axis a capture starts. */
u64 tracks_capture_ns(const struct tracks *tracks, u32 capture);
