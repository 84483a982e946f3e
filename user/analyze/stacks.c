// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/stacks.h"

void stacks_init(struct stacks *stacks)
{
	*stacks = (struct stacks){
		.nodes = g_array_new(FALSE, TRUE, sizeof(struct stack_node)),
		.last_path = g_array_new(FALSE, TRUE, sizeof(u32)),
	};
	g_array_set_size(stacks->nodes, STACK_EMPTY + 1);
}

void stacks_deinit(struct stacks *stacks)
{
	g_array_unref(stacks->nodes);
	g_array_unref(stacks->last_path);
	table_deinit(&stacks->children);
}

u32 stacks_child(struct stacks *stacks, u32 parent, u32 frame)
{
	u64 key = (u64)parent << 32 | frame;
	u32 id = (u32)table_get(&stacks->children, key);

	if (!id) {
		struct stack_node node = { parent, frame };

		id = g_array_append_val(stacks->nodes, node)->len - 1;
		table_put(&stacks->children, key, id);
	}
	return id;
}

u32 stacks_add(struct stacks *stacks, const u32 *frames, u32 depth)
{
	u32 id = STACK_EMPTY;

	if (depth > stacks->last_path->len)
		g_array_set_size(stacks->last_path, depth);
	/* Most of a stack is as in the sample before, which spares the look-ups. */
	for (u32 level = 0; level < depth; level++) {
		u32 *last = &g_array_index(stacks->last_path, u32, level);
		struct stack_node node = stacks_node(stacks, *last);
		u32 frame = frames[depth - 1 - level];

		if (*last == STACK_EMPTY || node.parent != id || node.frame != frame)
			*last = stacks_child(stacks, id, frame);
		id = *last;
	}
	return id;
}

void stacks_read(const struct stacks *stacks, u32 id, GArray *frames)
{
	u32 depth = 0;

	for (u32 at = id; at != STACK_EMPTY; at = stacks_node(stacks, at).parent)
		depth++;
	g_array_set_size(frames, depth);
	for (u32 i = 0; i < depth; i++, id = stacks_node(stacks, id).parent)
		g_array_index(frames, u32, i) = stacks_node(stacks, id).frame;
}
