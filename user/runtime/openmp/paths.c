// SPDX-License-Identifier: GPL-2.0-only
#include "runtime/openmp/paths.h"

struct node {
	u32 first_jumper; /* of the reached steps that jump here, or NO_STEP */
	u32 next_jumper;
	bool is_seen;
	bool is_reached;
	bool leads_on; /* to the goal */
};

struct path_search {
	const struct code_step *steps;
	u32 count;
	struct node *nodes;
	u32 *stack;
	u32 depth;
};

static struct path_search search_begin(const GArray *steps)
{
	struct path_search search = { (const void *)steps->data, steps->len,
				      g_new(struct node, steps->len), g_new(u32, steps->len) };

	for (u32 i = 0; i < search.count; i++)
		search.nodes[i] = (struct node){ NO_STEP, NO_STEP };
	return search;
}

static void search_end(struct path_search *search)
{
	g_free(search->nodes);
	g_free(search->stack);
}

static bool runs_on(const struct code_step *step)
{
	return step->flow == FLOW_NEXT || step->flow == FLOW_CALL || step->flow == FLOW_BRANCH;
}

static void forward_visit(struct path_search *search, u32 index)
{
	if (index < search->count && !search->nodes[index].is_seen) {
		search->nodes[index].is_seen = true;
		search->stack[search->depth++] = index;
	}
}

static void forward_search(struct path_search *search, u32 from, step_test *test, void *context)
{
	forward_visit(search, from);
	while (search->depth) {
		u32 index = search->stack[--search->depth];
		const struct code_step *step = &search->steps[index];

		/* A branch out of the function need not be taken. */
		if (step->flow != FLOW_BRANCH && !test(context, step))
			continue;
		search->nodes[index].is_reached = true;
		if (runs_on(step))
			forward_visit(search, index + 1);
		if (step->target == NO_STEP)
			continue;
		forward_visit(search, step->target);
		search->nodes[index].next_jumper = search->nodes[step->target].first_jumper;
		search->nodes[step->target].first_jumper = index;
	}
}

static void backward_visit(struct path_search *search, u32 index)
{
	struct node *node = &search->nodes[index];

	if (node->is_reached && !node->leads_on) {
		node->leads_on = true;
		search->stack[search->depth++] = index;
	}
}

static void predecessors_visit(struct path_search *search, u32 index)
{
	if (index && runs_on(&search->steps[index - 1]))
		backward_visit(search, index - 1);
	for (u32 at = search->nodes[index].first_jumper; at != NO_STEP;
	     at = search->nodes[at].next_jumper)
		backward_visit(search, at);
}

static bool backward_search(struct path_search *search, bool *found)
{
	bool has_any = search->depth;

	while (search->depth) {
		u32 index = search->stack[--search->depth];

		found[index] = true;
		predecessors_visit(search, index);
	}
	return has_any;
}

bool loops_find(const GArray *steps, u32 through, step_test *test, void *context, bool *found)
{
	__attribute__((cleanup(search_end))) struct path_search search = search_begin(steps);

	forward_search(&search, through, test, context);
	predecessors_visit(&search, through);
	return backward_search(&search, found);
}

bool returns_find(const GArray *steps, step_test *test, void *context, bool *found)
{
	__attribute__((cleanup(search_end))) struct path_search search = search_begin(steps);

	forward_search(&search, 0, test, context);
	for (u32 i = 0; i < search.count; i++) {
		const struct code_step *step = &search.steps[i];
		bool jumps_out = step->callee_addr && step->flow != FLOW_CALL;

		if (search.nodes[i].is_reached &&
		    (step->flow == FLOW_LEAVE || (jumps_out && test(context, step))))
			backward_visit(&search, i);
	}
	return backward_search(&search, found);
}
