/* SPDX-License-Identifier: GPL-2.0-only */
/* Measures the accuracy, cost and skid of a source on loops whose profile is known. */
#pragma once

#include "doctor/probe.h"

struct skid {
	char *absence; /* why there is no figure, or NULL */
	u32 median;    /* in instructions */
	u32 percentile_90;
};

/* What sampling the built-in workload through one source gave. */
struct selftest {
	const char *source;
	struct event event;
	char *failure; /* NULL if it passed */
	u64 samples;
	u64 lost;
	double heavy_share;
	double tolerance; /* how far @heavy_share may be from the right share */
	double exact_share;
	u64 cost_ns; /* 0 if it could not be told */
	struct skid skid;
	struct skid precise_skid; /* with :p */
};

/* @probe has no refusal. Takes a second or two. */
void selftest_run(struct selftest *selftest, const struct probe *probe);
void selftest_deinit(struct selftest *selftest);

/* Fills in the figures of @skid from @distances, a GArray of u32, which it sorts. */
void skid_summarize(struct skid *skid, GArray *distances);
