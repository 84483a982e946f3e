// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/stacks.h"

#define FIRST_INDEX_BITS 8

void stacks_init(struct stacks *stacks)
{
	*stacks = (struct stacks){
		.nodes = g_array_new(FALSE, FALSE, sizeof(u32)),
		.forks = g_array_new(FALSE, FALSE, sizeof(struct stack_fork)),
		.index = g_new0(u32, 1 << FIRST_INDEX_BITS),
		.index_bits = FIRST_INDEX_BITS,
		.last_path = g_array_new(FALSE, TRUE, sizeof(struct stack_fork)),
	};
	g_array_append_vals(stacks->nodes, &(u32){ NODE_IS_FORK }, 1);
	g_array_append_vals(stacks->forks, &(struct stack_fork){ .id = STACK_EMPTY }, 1);
}

void stacks_deinit(struct stacks *stacks)
{
	g_array_unref(stacks->nodes);
	g_array_unref(stacks->forks);
	g_array_unref(stacks->last_path);
	g_free(stacks->index);
}

static size_t home_slot(const struct stacks *stacks, struct stack_node node)
{
	return hash_u64(hash_u64(node.parent) ^ node.frame) >> (64 - stacks->index_bits);
}

static size_t next_slot(const struct stacks *stacks, size_t slot)
{
	return (slot + 1) & (((size_t)1 << stacks->index_bits) - 1);
}

static const struct stack_fork *fork_at(const struct stacks *stacks, u32 index)
{
	return &g_array_index(stacks->forks, struct stack_fork, index);
}

static void index_grow(struct stacks *stacks)
{
	g_free(stacks->index);
	stacks->index = slots_new(sizeof(u32) << ++stacks->index_bits);
	for (u32 i = 1; i < stacks->forks->len; i++) {
		size_t slot = home_slot(stacks, fork_at(stacks, i)->node);

		while (stacks->index[slot])
			slot = next_slot(stacks, slot);
		stacks->index[slot] = i;
	}
}

static inline bool nodes_are_equal(struct stack_node a, struct stack_node b)
{
	return a.parent == b.parent && a.frame == b.frame;
}

static u32 fork_find(struct stacks *stacks, struct stack_node node)
{
	struct stack_fork fork = { node, stacks->nodes->len };
	size_t slot = home_slot(stacks, node);

	for (u32 index; (index = stacks->index[slot]); slot = next_slot(stacks, slot))
		if (nodes_are_equal(fork_at(stacks, index)->node, node))
			return fork_at(stacks, index)->id;
	stacks->index[slot] = stacks->forks->len;
	g_array_append_vals(stacks->nodes, &(u32){ NODE_IS_FORK | stacks->forks->len }, 1);
	if (g_array_append_val(stacks->forks, fork)->len >> (stacks->index_bits - 1))
		index_grow(stacks);
	return fork.id;
}

u32 stacks_child(struct stacks *stacks, u32 parent, u32 frame)
{
	u32 id = parent + 1;

	if (G_LIKELY(frame < NODE_IS_FORK)) {
		if (id == stacks->nodes->len)
			g_array_append_val(stacks->nodes, frame);
		if (g_array_index(stacks->nodes, u32, id) == frame)
			return id;
	}
	return fork_find(stacks, (struct stack_node){ parent, frame });
}

u32 stacks_add_like(struct stacks *stacks, const u32 *frames, u32 depth, struct likeness likeness)
{
	u32 level = likeness.number == stacks->last_number + 1 ? likeness.shared : 0, id;
	struct stack_fork *path;

	if (depth > stacks->last_path->len)
		g_array_set_size(stacks->last_path, depth);
	stacks->last_number = likeness.number;
	path = (void *)stacks->last_path->data;
	/* Even after other stacks, last_path often saves a look-up. */
	for (id = level ? path[level - 1].id : STACK_EMPTY; level < depth; id = path[level++].id) {
		struct stack_node node = { id, frames[depth - 1 - level] };

		if (path[level].id == STACK_EMPTY || !nodes_are_equal(path[level].node, node))
			path[level] =
				(struct stack_fork){ node, stacks_child(stacks, id, node.frame) };
	}
	return id;
}

u32 stacks_add(struct stacks *stacks, const u32 *frames, u32 depth)
{
	return stacks_add_like(stacks, frames, depth, (struct likeness){});
}

void stacks_read(const struct stacks *stacks, u32 id, GArray *frames)
{
	u32 depth = 0;

	for (; id != STACK_EMPTY; id = stacks_node(stacks, id).parent) {
		if (depth == frames->len)
			g_array_set_size(frames, 2 * depth + 1);
		g_array_index(frames, u32, depth++) = stacks_node(stacks, id).frame;
	}
	g_array_set_size(frames, depth);
}
