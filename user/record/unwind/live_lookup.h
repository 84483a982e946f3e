/* SPDX-License-Identifier: GPL-2.0-only */
/* Answers a worker's stack walks from the mappings and rules at hand, and notes what
 * they lacked. */
#pragma once

#include "record/rules/rule_client.h"
#include "record/unwind/live_code.h"
#include "unwind/prune.h"

#define LOOKUP_SPAN_BITS 6
#define LOOKUP_MAPPING_BITS 8

/* What a walk has met. With any but the first, its result is not the reader's. */
enum lookup_miss {
	MISS_MAPPING = 1 << 0,	 /* an address outside all known code */
	MISS_PENDING = 1 << 1,	 /* a rule that has been asked for */
	MISS_FINAL = 1 << 2,	 /* a rule that only the reader can find */
	MISS_GENERATED = 1 << 3, /* the pending rule is for generated code */
};

struct known_span {
	u32 pid;
	struct live_span span;
	struct live_process *process; /* held; NULL without a runtime or generated code */
};

struct known_mapping {
	u64 tag; /* 0 in a free entry */
	u64 addr;
	u64 end_addr;
	u64 bias;		/* from an address to its file offset */
	struct rule_file *file; /* NULL without an identity */
	bool is_anonymous;
};

struct live_lookup {
	struct live_code *code;
	struct rule_client *rules;

	/* Of the sample. */
	struct pc_lookup walk;
	const struct sample *sample;
	struct live_process *process; /* as in its span */
	u32 pid;
	u64 time_ns;
	u64 tag;		 /* the stamp, or else a number that this sample alone has */
	u32 work;		 /* what its look-ups have cost */
	u8 misses;		 /* enum lookup_miss */
	bool has_left_generated; /* by means that the reader lacks */

	s64 credit; /* for the work of costly samples */
	u64 credited_ns;
	u64 last_own_tag;
	u64 listed_tag; /* of @listed */
	struct code_set listed;
	struct known_span spans[1 << LOOKUP_SPAN_BITS];
	struct known_mapping mappings[1 << LOOKUP_MAPPING_BITS];
};

void live_lookup_init(struct live_lookup *lookup, struct live_code *code);
void live_lookup_deinit(struct live_lookup *lookup);

/* The slow path of live_lookup_begin(). */
void live_lookup_find_span(struct live_lookup *lookup, struct known_span *known);

/* Makes @lookup->walk answer for @sample. */
static inline void live_lookup_begin(struct live_lookup *lookup, const struct sample *sample)
{
	struct known_span *known = &lookup->spans[sample->pid % G_N_ELEMENTS(lookup->spans)];

	lookup->sample = sample;
	lookup->process = known->process;
	lookup->pid = sample->pid;
	lookup->time_ns = sample->time_ns;
	lookup->work = 0;
	lookup->misses = 0;
	lookup->has_left_generated = false;
	lookup->tag = lookup->walk.stamp = known->span.stamp;
	if (G_UNLIKELY(known->pid != sample->pid || sample->time_ns < known->span.since_ns ||
		       sample->time_ns > known->span.until_ns || !known->span.stamp))
		live_lookup_find_span(lookup, known);
}

/* All the code of that sample's process. */
const struct code_set *live_lookup_code(struct live_lookup *lookup);

/*
 * Asks for the rule of each word in that sample's @stack that could be a return address. False if
 * the answers may show more such words.
 */
bool live_lookup_guess(struct live_lookup *lookup, const struct sample_stack *stack);

/* Between walks: forgets what a late record may have changed, and keeps the memory bounded. */
void live_lookup_refresh(struct live_lookup *lookup);
