// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>

#include "resolve/precise/flow_graph.h"
#include "unwind/unwind_info.h"

static int node_compare(const void *key, const void *element)
{
	const struct flow_node *node = element;
	u64 addr = *(const u64 *)key;

	return addr < node->addr ? -1 : addr - node->addr >= node->size;
}

static struct flow_node *node_find(const struct flow_graph *graph, u64 addr)
{
	return graph->count ? bsearch(&addr, graph->nodes, graph->count, sizeof(*graph->nodes),
				      node_compare) :
			      NULL;
}

static bool instruction_decode(struct binary *binary, u64 addr, struct instruction *instruction)
{
	struct unwind_info *info = binary_unwind_info(binary);

	return info && unwind_info_decode(info, addr, instruction);
}

/* A tail call leaves the stack as the function found it, and adds no offset to its address. */
static bool jump_stays_inside(struct binary *binary, u64 addr, const struct instruction *jump)
{
	struct frame_rule rule;

	if (jump->is_table_jump)
		return true;
	unwind_info_find(binary_unwind_info(binary), addr, PC_INTERRUPTED, &rule);
	return rule.kind == RULE_STATED && rule.cfa.kind == REGISTER_IN_REGISTER &&
	       rule.cfa.offset > (s32)sizeof(u64);
}

static bool nodes_decode(const struct flow_graph *graph, GArray *nodes)
{
	struct binary *binary = graph->module->binary;
	struct instruction at;

	if (graph->end_addr - graph->addr > MAX_FUNCTION_SIZE)
		return false;
	for (u64 addr = graph->addr; addr < graph->end_addr; addr += at.size) {
		struct flow_node node = { addr };

		if (!instruction_decode(binary, addr, &at))
			return false;
		node.size = at.size;
		node.flow = at.flow;
		node.operand_addr = at.operand_addr;
		node.stays_inside = at.flow == FLOW_SWITCH && jump_stays_inside(binary, addr, &at);
		if (at.flow == FLOW_CALL || at.flow == FLOW_JUMP || at.flow == FLOW_BRANCH)
			node.target = at.target;
		/* Assembly may run on into the next function. Padding after a call does not. */
		if (at.flow == FLOW_NEXT && addr + at.size == graph->end_addr &&
		    !at.may_start_function)
			node.target = graph->end_addr;
		g_array_append_val(nodes, node);
		/* The rest of a stub runs once, to bind it. */
		if (graph->is_stub && at.flow == FLOW_LEAVE)
			break;
	}
	return true;
}

static void jumps_link(struct flow_graph *graph)
{
	for (u32 i = 0; i < graph->count; i++) {
		struct flow_node *node = &graph->nodes[i];
		struct flow_node *to =
			node->flow == FLOW_CALL ? NULL : node_find(graph, node->target);
		u32 *first = node->flow == FLOW_SWITCH ? &graph->first_switch :
			     to			       ? &to->first_jumper :
							 NULL;

		if (first) {
			node->next_jumper = *first;
			*first = i + 1;
		}
	}
}

bool flow_graph_read(struct flow_graph *graph)
{
	if (!graph->is_read) {
		g_autoptr(GArray) nodes = g_array_new(false, false, sizeof(struct flow_node));

		graph->is_read = true;
		if (nodes_decode(graph, nodes)) {
			graph->count = nodes->len;
			graph->nodes = g_memdup2(nodes->data, nodes->len * sizeof(*graph->nodes));
			jumps_link(graph);
		}
	}
	return graph->count;
}

void flow_graph_free(struct flow_graph *graph)
{
	g_free(graph->nodes);
	g_free(graph);
}

const struct flow_node *flow_graph_node(struct flow_graph *graph, u64 elf_addr)
{
	return flow_graph_read(graph) ? node_find(graph, elf_addr) : NULL;
}

struct reach {
	const bool *barriers;
	bool *is_reached;
	u32 *waiting;
	u32 count;
};

static void reach_add(struct reach *reach, u32 index)
{
	if (reach->barriers && reach->barriers[index])
		return;
	if (!reach->is_reached[index])
		reach->waiting[reach->count++] = index;
	reach->is_reached[index] = true;
}

bool *flow_graph_reach(const struct flow_graph *graph, const struct flow_node *from,
		       const bool *barriers)
{
	g_autofree u32 *waiting = g_new(u32, graph->count + 1);
	struct reach reach = { barriers, g_new0(bool, graph->count), waiting, 1 };
	bool has_switched = false;

	waiting[0] = (u32)(from - graph->nodes);
	while (reach.count) {
		u32 index = waiting[--reach.count];
		const struct flow_node *node = &graph->nodes[index];
		const struct flow_node *to =
			node->flow == FLOW_CALL ? NULL : node_find(graph, node->target);

		if (flow_node_runs_on(node) && index + 1 < graph->count)
			reach_add(&reach, index + 1);
		if (to)
			reach_add(&reach, (u32)(to - graph->nodes));
		if (node->flow != FLOW_SWITCH || has_switched)
			continue;
		has_switched = true;
		for (u32 i = 1; i < graph->count; i++)
			if (flow_node_may_precede_case(&graph->nodes[i - 1]))
				reach_add(&reach, i);
	}
	return reach.is_reached;
}

bool flow_graph_is_in_loop(struct flow_graph *graph, const struct flow_node *node)
{
	size_t index = (size_t)(node - graph->nodes);

	if (!node->loop) {
		g_autofree bool *after = flow_graph_reach(graph, node, NULL);

		graph->nodes[index].loop = 1 + after[index];
	}
	return node->loop - 1;
}
