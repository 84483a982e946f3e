/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "analyze/summary.h"

/* A number for people. Returned by value, so `figure_count(n).text` lasts to the end of a call. */
struct figure {
	char text[48];
};

/* 1,234,567 */
struct figure figure_count(u64 count);
/* "1 sample", "1,234 samples" */
struct figure figure_plural(u64 count, const char *noun);
/* 12.34%; a share that is not 0 never shows as 0. */
struct figure figure_share(double share);
struct figure figure_time(u64 ns);
/* Seconds into a recording, to the millisecond. */
struct figure figure_moment(u64 ns);
struct figure figure_size(u64 bytes);
/* 1.25 s or 3.40 G, as suits the event. */
struct figure figure_weight(const struct event_summary *event, u64 weight);
