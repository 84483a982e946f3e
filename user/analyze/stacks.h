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

/* A node with its id. */
struct stack_fork {
	struct stack_node node;
	u32 id;
};

#define NODE_IS_FORK (1U << 31)

/*
 * A stack's id is its innermost node's, and exceeds its parent's. Most nodes directly follow their
 * parent, and are kept as just their frame. Any other is a fork.
 */
struct stacks {
	GArray *nodes; /* of u32: the frame, or NODE_IS_FORK with an index in @forks */
	GArray *forks;
	u32 *index; /* a hash table of those indexes, with 0 in free slots */
	unsigned int index_bits;
	GArray *last_path; /* the nodes of the stack that was added last, outermost first */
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
	u32 word = g_array_index(stacks->nodes, u32, id);

	if (word & NODE_IS_FORK)
		return g_array_index(stacks->forks, struct stack_fork, word - NODE_IS_FORK).node;
	return (struct stack_node){ id - 1, word };
}

/* Of the stacks that were added whole. */
static inline u32 stacks_most_depth(const struct stacks *stacks)
{
	return stacks->last_path->len;
}
