/* SPDX-License-Identifier: GPL-2.0-only */
/* Runs machine code on symbolic values, along each way through its branches. */
#pragma once

#include "base/table.h"
#include "unwind/isa.h"

#define MAX_PATH_STORES 24
#define GOAL_RETURN UINT64_MAX

/*
 * An offset from an origin, a number that is not known. The first origins are what the registers
 * held where the search began.
 */
struct value {
	u32 origin;
	u32 offset;
};

struct value_origin {
	bool is_load; /* from @addr, as memory was at the beginning; otherwise anything */
	struct value addr;
};

struct store {
	struct value addr;
	struct value value;
};

/* The last call on a path. If it never returns, the path has strayed into the next function. */
struct crossed_call {
	bool is_known;
	bool is_before_start; /* what follows it may be the start of a function */
	u64 target;
	struct value sp;
};

/* One way through the code, and the state that it has reached. */
struct path {
	u64 addr;
	u32 cost;
	u32 store_count;
	bool after_call;
	bool has_called;
	bool has_guessed;      /* the target of an indirect jump */
	bool may_have_strayed; /* at any of its calls */
	struct crossed_call call;
	struct value registers[ISA_MAX_REGISTERS];
	struct store stores[MAX_PATH_STORES];
};

struct path_search {
	const struct code_span *code;
	const struct isa *isa;
	u64 start_addr; /* paths stay within these */
	u64 end_addr;
	u64 goal_addr;
	bool is_incomplete; /* a path ended at bytes that are missing or unknown, or at a limit */
	GArray *origins;
	GQueue paths; /* waiting, cheapest first */
	struct table visited;
	struct table callees; /* what is known of each, by its address */
	u32 callee_steps;
};

/* Begins at @addr, which is a return address if @after_call. The work is bounded. */
void path_search_begin(struct path_search *search, u64 addr, bool after_call);
void path_search_deinit(struct path_search *search);
typedef struct path_search PathSearch;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PathSearch, path_search_deinit)

/* The next cheapest path that gets to the goal, by the instruction @last; or NULL. For g_free(). */
struct path *path_search_next(struct path_search *search, struct instruction *last);

/* Whether @path has run into another function, given a value that is aligned if it has not. */
bool path_has_strayed(struct path_search *search, const struct path *path, struct value aligned);
struct value path_load(struct path_search *search, struct path *path, struct value addr);

static inline struct value value_plus(struct value value, s32 offset)
{
	return (struct value){ value.origin, value.offset + (u32)offset };
}

static inline bool value_equal(struct value a, struct value b)
{
	return a.origin == b.origin && a.offset == b.offset;
}

static inline s32 value_distance(struct value from, struct value to)
{
	return (s32)(to.offset - from.offset);
}

static inline const struct value_origin *value_origin(const struct path_search *search,
						      struct value value)
{
	return &g_array_index(search->origins, struct value_origin, value.origin);
}
