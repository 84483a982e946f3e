/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Tells the workers what code each process had mapped at the time of a sample. The capture's own
 * timeline is too late for that, so this one gets the same records without their wait.
 */
#pragma once

#include "base/ranges.h"
#include "capture/timeline/timeline.h"
#include "record/loop.h"
#include "record/rules/rule_service.h"
#include "record/runtimes/process_set.h"

struct live_code;

struct live_horizon {
	u64 known_ns;	 /* the mappings up to here are in */
	u64 complete_ns; /* and up to here, no more will turn up */
};

/* Where the records come from. */
struct live_feed {
	struct live_horizon (*horizon)(void *context); /* from any thread */
	void (*drain)(void *context); /* from the loop, when a worker waits for records */
	void *context;
	bool stops_at_absent_pages; /* as in struct source */
};

/* These are for the recording's thread. The arguments must outlive the result. */
struct live_code *live_code_new(const struct record_image *vdso, struct process_set *processes,
				const struct notices *notices);
void live_code_free(struct live_code *code);
/* Before the workers start. */
bool live_code_start(struct live_code *code, struct live_feed feed, struct loop *loop);
void live_code_add_record(struct live_code *code, const struct record *record);
/* The workers are done with all that their rings held at @flushed_ns. */
void live_code_forget(struct live_code *code, u64 flushed_ns);

/* The rest is for any thread. */

struct live_horizon live_code_update(struct live_code *code);
/* Asks the recording's thread to move the horizon up to now. */
void live_code_hurry(struct live_code *code);

bool live_code_stops_at_absent_pages(const struct live_code *code);
struct rule_service *live_code_rules(const struct live_code *code);
/* They are known as far as the mappings are. */
struct process_set *live_code_processes(const struct live_code *code);

/* A span of time in which a process's mappings are the same. */
struct live_span {
	u64 stamp; /* as address_space_stamp() gives it */
	u64 since_ns;
	u64 until_ns;
};

/* What is known of a mapping outside the lock. */
struct live_mapping {
	struct record_mapping record;
	bool is_anonymous;
	char path[PATH_MAX];
};

struct live_span live_code_span(struct live_code *code, u32 pid, u64 time_ns);
bool live_code_find(struct live_code *code, u32 pid, u64 time_ns, u64 addr,
		    struct live_mapping *mapping);
/* Replaces @ranges with all the addresses of code, in ascending order. */
void live_code_list(struct live_code *code, u32 pid, u64 time_ns, struct ranges *ranges);
