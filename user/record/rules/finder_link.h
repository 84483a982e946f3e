/* SPDX-License-Identifier: GPL-2.0-only */
/* Puts questions to a rule finder, hands it the file, and ends it if it takes too long. */
#pragma once

#include "base/cursor.h"
#include "record/rules/finder_spawner.h"
#include "record/rules/rule_finder.h"

/* For one thread. The finder starts with the first question, and again after a failure. */
struct finder_link {
	struct finder_spawner *spawner;
	enum finder_kind kind;
	int socket;
	clockid_t cpu_clock;
	u64 charged_ns; /* of that clock */
	u8 *reply;
};

enum finder_result {
	FINDER_ANSWERED,
	FINDER_LACKS_FILE, /* no path leads to the file any more */
	FINDER_FAILED,	   /* it has crashed, or run out of memory or time */
};

struct finder_job {
	struct record_mapping mapping;
	GBytes *code; /* generated code, which takes the place of the mapped file; or NULL */
	struct finder_request request;
	size_t count;
	s64 credit_ns; /* the CPU time that the finder may take; what it takes is deducted */
	u64 stamp;     /* of the file that the answers are from */
	struct cursor answers; /* unchecked; valid until the next job */
};

void finder_link_init(struct finder_link *link, struct finder_spawner *spawner,
		      enum finder_kind kind);
void finder_link_deinit(struct finder_link *link);

enum finder_result finder_link_ask(struct finder_link *link, struct finder_job *job);
/* Ends a finder that is no longer to be trusted. */
void finder_link_reset(struct finder_link *link);
