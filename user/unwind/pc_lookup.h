/* SPDX-License-Identifier: GPL-2.0-only */
/* How a stack walk asks its caller about the code at an address, and where it puts the frames. */
#pragma once

#include <string.h>

#include "unwind/rule.h"
#include "unwind/stack_end.h"

enum pc_kind {
	PC_RETURN,	/* a return address */
	PC_INTERRUPTED, /* the next instruction to run */
	PC_MISSTATED,	/* the same, for a second opinion where the rule has led to no caller */
	PC_MISSTATED_RETURN,
	PC_KIND_COUNT,
};

/* A return address is looked up by the byte before it, since a call may be the last instruction. */
static inline u64 pc_bias(enum pc_kind kind)
{
	return kind == PC_RETURN || kind == PC_MISSTATED_RETURN;
}

/* In a chain that a walk has made, this stands for callers that are missing from its middle. */
#define CHAIN_UNKNOWN_CALLERS ((u64)1 << 61)

struct pc_info {
	const struct frame_rule *rule; /* NULL outside executable memory */
	u32 location; /* the resolver's number for the address; a walk only passes it on */
};

/* Locations, leaf first. Zero it to start. */
struct backtrace {
	u32 *locations;
	u64 *addrs; /* as in an unwound chain; only of the callers that a walk has just added */
	u64 *sps;   /* of each frame, the leaf too; only of a walk whose look-up wants them */
	u32 depth;
	u32 capacity;
};

/* A frame of generated code, which its runtime may know how to leave. */
struct generated_frame {
	const struct sample_stack *stack;
	struct snapshot *snapshot;
	struct unwind_frame *frame;
	struct backtrace *backtrace; /* ends with @frame */
	enum stack_end end;
	const struct frame_rule
		*rule; /* with GENERATED_UNKNOWN: what its instructions say, or NULL */
};

enum generated_step {
	GENERATED_UNKNOWN, /* nothing was changed; the walk tries its own means */
	GENERATED_LEFT,	   /* the frame is now its caller's */
	GENERATED_STOPPED, /* @end says why */
};

/* The code of the sampled process. */
struct pc_lookup {
	struct pc_info (*find)(void *context, u64 pc, enum pc_kind kind);
	enum call_kind (*call_before)(void *context, u64 addr);
	void *context;
	u64 stamp; /* equal for look-ups that give equal answers; 0 turns the cache off */
	struct rule_cache *rule_cache; /* needed only with a stamp */
	/* May be NULL. Asked at each RULE_JIT, and may add the language's frames in any case. */
	enum generated_step (*leave_generated)(void *context, struct generated_frame *generated);
	bool wants_sps;
	u32 unknown_callers; /* the location of CHAIN_UNKNOWN_CALLERS */
};

static inline void backtrace_deinit(struct backtrace *backtrace)
{
	g_free(backtrace->locations);
	g_free(backtrace->addrs);
	g_free(backtrace->sps);
}

static inline void backtrace_reserve(struct backtrace *backtrace, u32 count)
{
	if (G_LIKELY(backtrace->capacity - backtrace->depth >= count))
		return;
	backtrace->capacity = MAX(256, 2 * (backtrace->depth + count));
	backtrace->locations = g_renew(u32, backtrace->locations, backtrace->capacity);
	backtrace->addrs = g_renew(u64, backtrace->addrs, backtrace->capacity);
	backtrace->sps = g_renew(u64, backtrace->sps, backtrace->capacity);
}

static inline void backtrace_add(struct backtrace *backtrace, u32 location)
{
	backtrace_reserve(backtrace, 1);
	backtrace->locations[backtrace->depth++] = location;
}

/* Adds the caller at @pc, of which a look-up of @kind has said @found. */
static inline void backtrace_add_caller(struct backtrace *backtrace, u64 pc, enum pc_kind kind,
					struct pc_info found)
{
	bool is_call = kind == PC_RETURN && !rule_is_trampoline(found.rule);

	backtrace_add(backtrace, found.location);
	backtrace->addrs[backtrace->depth - 1] = is_call ? pc : pc | CHAIN_NOT_A_CALL;
}

/* Adds a frame of a language, or a gap, to a chain that the collector is making. */
static inline void backtrace_add_runtime(struct backtrace *backtrace, u32 id)
{
	backtrace_add(backtrace, 0);
	backtrace->addrs[backtrace->depth - 1] = CHAIN_RUNTIME | id;
}

/* Replaces the @removed locations from @index on with @added ones, for the caller to set. */
static inline void backtrace_splice(struct backtrace *backtrace, u32 index, u32 removed, u32 added)
{
	u32 rest = backtrace->depth - index - removed;

	for (u32 i = removed; i < added; i++)
		backtrace_add(backtrace, 0);
	memmove(backtrace->locations + index + added, backtrace->locations + index + removed,
		rest * sizeof(u32));
	backtrace->depth = index + added + rest;
}
