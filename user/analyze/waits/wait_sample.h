/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "analyze/scan.h"

/* The part of a scan that makes hits of stints. */

extern const char *const wait_kind_names[]; /* "running", "lock", "io" and so on */
/* For people: "I/O" and so on. */
extern const char *const wait_kind_titles[];
/* All kinds, in the order in which they are shown. */
extern const enum wait_kind wait_kind_order[WAIT_KIND_COUNT];

/* After the survey. With the option "wall", fails if a capture has no context switches. */
bool wait_hits_prepare(struct scan *scan, GError **error);
/* Names the first capture that has no context switches, if there is one. */
bool summary_check_switches(const struct summary *summary, GError **error);

/*
 * Gives the hit of a stint its kind, waker and frames. The leaf is a frame of no module that names
 * the kind, as in "[waiting for a lock]", and where the waker is known, the one before names that.
 * False if the module filter leaves nothing of the stack.
 */
bool wait_hit_resolve(struct scan *scan, struct resolved_sample *resolved);

/* The event whose samples best stand for running time: the chosen one, or one of time. */
u32 scan_running_event(const struct scan *scan);
u64 event_running_ns(const struct event_summary *event, u64 weight);
u64 hit_running_ns(const struct scan *scan, const struct resolved_sample *resolved);

/* Makes a resolved hit one of wall time. False if it has no part in that. */
bool wall_hit_convert(struct scan *scan, struct resolved_sample *resolved);
