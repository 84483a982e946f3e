// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/stacks.h"

#define FIRST_INDEX_BITS 8

void stacks_init(struct stacks *stacks)
{
	*stacks = (struct stacks){
		.nodes = g_array_new(FALSE, TRUE, sizeof(struct stack_node)),
		.index = g_new0(u32, 1 << FIRST_INDEX_BITS),
		.index_bits = FIRST_INDEX_BITS,
		.last_path = g_array_new(FALSE, TRUE, sizeof(u32)),
	};
	g_array_set_size(stacks->nodes, STACK_EMPTY + 1);
}

void stacks_deinit(struct stacks *stacks)
{
	g_array_unref(stacks->nodes);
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

/* Most nodes directly follow their parent, where they are found without the index. */
static bool follows_parent(const struct stacks *stacks, u32 id)
{
	return stacks_node(stacks, id).parent == id - 1;
}

static void index_grow(struct stacks *stacks)
{
	g_free(stacks->index);
	stacks->index = slots_new(sizeof(u32) << ++stacks->index_bits);
	for (u32 id = STACK_EMPTY + 1; id < stacks->nodes->len; id++) {
		size_t slot = home_slot(stacks, stacks_node(stacks, id));

		if (follows_parent(stacks, id))
			continue;
		while (stacks->index[slot])
			slot = next_slot(stacks, slot);
		stacks->index[slot] = id;
	}
}

static bool node_is(const struct stacks *stacks, u32 id, struct stack_node node)
{
	return id > node.parent && stacks_node(stacks, id).parent == node.parent &&
	       stacks_node(stacks, id).frame == node.frame;
}

u32 stacks_child(struct stacks *stacks, u32 parent, u32 frame)
{
	struct stack_node node = { parent, frame };
	size_t slot = home_slot(stacks, node);
	u32 id = parent + 1;

	if (id == stacks->nodes->len)
		return g_array_append_val(stacks->nodes, node)->len - 1;
	if (node_is(stacks, id, node))
		return id;
	for (; (id = stacks->index[slot]); slot = next_slot(stacks, slot))
		if (node_is(stacks, id, node))
			return id;
	id = stacks->index[slot] = g_array_append_val(stacks->nodes, node)->len - 1;
	if (++stacks->index_count >> (stacks->index_bits - 1))
		index_grow(stacks);
	return id;
}

u32 stacks_add_like(struct stacks *stacks, const u32 *frames, u32 depth, struct likeness likeness)
{
	u32 level = likeness.number == stacks->last_number + 1 ? likeness.shared : 0, *path, id;

	if (depth > stacks->last_path->len)
		g_array_set_size(stacks->last_path, depth);
	stacks->last_number = likeness.number;
	path = (void *)stacks->last_path->data;
	/* Even after other stacks, last_path often saves a look-up. */
	for (id = level ? path[level - 1] : STACK_EMPTY; level < depth; id = path[level++]) {
		struct stack_node node = stacks_node(stacks, path[level]);
		u32 frame = frames[depth - 1 - level];

		if (path[level] == STACK_EMPTY || node.parent != id || node.frame != frame)
			path[level] = stacks_child(stacks, id, frame);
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
