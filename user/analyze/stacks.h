/* SPDX-License-Identifier: GPL-2.0-only */
/* Numbers distinct stacks, and keeps them as a tree in which they share their callers. */
#pragma once

#include "base/table.h"

/* The empty stack, and so the parent of every outermost frame. */
#define STACK_EMPTY 0

struct stack_node {
	u32 parent;
	u32 frame;
};

/* What a stack is known to have in common with the one before it in a series. */
struct likeness {
	u64 number; /* in the series, from 1 */
	u32 shared; /* frames, from the root on */
};

/* A stack's id is its innermost node's, and exceeds its parent's. */
struct stacks {
	GArray *nodes;
	u32 *index; /* a hash table of node ids, with STACK_EMPTY in free slots */
	unsigned int index_bits;
	u32 index_count;
	GArray *last_path; /* the ids along the stack that was added last, outermost first */
	u64 last_number;   /* its number in a series, or 0 */
};

void stacks_init(struct stacks *stacks);
void stacks_deinit(struct stacks *stacks);

/* Finds or adds the stack in which the leaf of @parent calls @frame. */
u32 stacks_child(struct stacks *stacks, u32 parent, u32 frame);
/* @frames are leaf first. */
u32 stacks_add(struct stacks *stacks, const u32 *frames, u32 depth);
/* The same, but quicker if the stack before it in its series was the last to be added. */
u32 stacks_add_like(struct stacks *stacks, const u32 *frames, u32 depth, struct likeness likeness);
/* Fills @frames, an array of u32, leaf first. */
void stacks_read(const struct stacks *stacks, u32 id, GArray *frames);

static inline struct stack_node stacks_node(const struct stacks *stacks, u32 id)
{
	return g_array_index(stacks->nodes, struct stack_node, id);
}

/* Of the stacks that were added whole. */
static inline u32 stacks_most_depth(const struct stacks *stacks)
{
	return stacks->last_path->len;
}
