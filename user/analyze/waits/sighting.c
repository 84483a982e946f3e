// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/waits/sighting.h"
#include "analyze/waits/wait_resolver.h"
#include "runtime/runtime.h"

struct location_facts {
	struct spin_mark mark;
	u32 clue;
	u8 call; /* enum spin_call */
	bool is_known;
	bool is_kernel;
	bool is_outlined;
};

/* The frames of a stack, with those of the kernel left out unless there are no others. */
struct user_stack {
	const struct location_facts *facts;
	const u32 *locations;
	u32 depth;
};

void sighter_deinit(struct sighter *sighter)
{
	g_clear_pointer(&sighter->facts, g_array_unref);
	table_deinit(&sighter->clues);
}

bool function_is_outlined(const char *function, size_t *parent_size)
{
	for (size_t i = 0; i < RUNTIME_COUNT; i++)
		if (runtimes[i]->spin && runtimes[i]->spin->is_outlined(function, parent_size))
			return true;
	return false;
}

static enum spin_call call_of(const struct location *function)
{
	enum spin_call call = g_str_equal(function->module, "[vdso]") ? SPIN_CALL_CLOCK : 0;

	for (size_t i = 0; i < RUNTIME_COUNT && !call; i++)
		if (runtimes[i]->spin)
			call = runtimes[i]->spin->call_of(function->function);
	return call;
}

static void facts_learn(struct sighter *sighter, u32 location)
{
	struct location_facts *facts = array_reach(sighter->facts, struct location_facts, location);
	const struct location *function;
	size_t parent_size;

	if (facts->is_known)
		return;
	function = resolver_function(sighter->data->resolver, location);
	if (!table_get(&sighter->clues, (uintptr_t)function))
		table_put(&sighter->clues, (uintptr_t)function, location + 1);
	*facts = (struct location_facts){
		function->spin,
		(u32)table_get(&sighter->clues, (uintptr_t)function),
		call_of(function),
		true,
		function->kind == LOCATION_KERNEL,
		function_is_outlined(function->function, &parent_size),
	};
}

static const struct location_facts *facts_at(const struct user_stack *stack, u32 level)
{
	return &stack->facts[stack->locations[level]];
}

static struct user_stack user_stack_of(struct sighter *sighter, const struct call_stack *whole)
{
	struct user_stack stack = { .locations = whole->locations, .depth = whole->depth };

	if (!sighter->facts)
		sighter->facts = g_array_new(FALSE, TRUE, sizeof(struct location_facts));
	for (u32 i = 0; i < whole->depth; i++)
		facts_learn(sighter, whole->locations[i]);
	stack.facts = (const void *)sighter->facts->data;
	for (; stack.depth > 1 && facts_at(&stack, 0)->is_kernel; stack.depth--)
		stack.locations++;
	return stack;
}

/* What the frames of the runtime from @level outwards wait for. */
static enum activity wait_activity(const struct user_stack *stack, u32 level)
{
	u8 kind = SPIN_NONE, roles = 0;

	for (; level < stack->depth && facts_at(stack, level)->mark.runtime; level++) {
		const struct spin_mark *mark = &facts_at(stack, level)->mark;

		if (!kind || (mark->roles & SPIN_ROLE_WAITS && !(roles & SPIN_ROLE_WAITS)))
			kind = mark->function_kind;
		roles |= mark->roles;
	}
	if (kind == SPIN_LOCK || roles & SPIN_ROLE_LOCKS)
		return ACTIVITY_LOCK;
	/* The thread that starts a region waits in the idle workers' loop until they all come. */
	if (kind == SPIN_IDLE && !(roles & SPIN_ROLE_FORKS))
		return ACTIVITY_IDLE;
	return kind ? ACTIVITY_BARRIER : ACTIVITY_OVERHEAD;
}

static enum activity activity_of(const struct user_stack *stack, bool is_blocked)
{
	const struct location_facts *leaf = facts_at(stack, 0);
	u32 level = 0, polls = 0;

	if (stack->depth == 1 && (leaf->call == SPIN_CALL_YIELD || leaf->call == SPIN_CALL_CLOCK))
		return leaf->call == SPIN_CALL_YIELD ? ACTIVITY_YIELD : ACTIVITY_CLOCK;
	if (leaf->is_kernel)
		return ACTIVITY_KERNEL;
	for (; level < stack->depth && !facts_at(stack, level)->mark.runtime; level++)
		polls += facts_at(stack, level)->call != SPIN_CALL_OTHER;
	if (level == stack->depth)
		return ACTIVITY_WORK;
	if (is_blocked && (!level || facts_at(stack, level - 1)->call == SPIN_CALL_SLEEP))
		return wait_activity(stack, level);
	/* Any other function above a loop that spins is a signal handler. */
	if (!is_blocked && facts_at(stack, level)->mark.kind && polls == level)
		return wait_activity(stack, level);
	return level ? ACTIVITY_WORK : ACTIVITY_OVERHEAD;
}

/* @level is that of the runtime's outermost frame. */
static void place_read(struct sighting *sighting, const struct user_stack *stack, u32 level)
{
	u8 roles = facts_at(stack, level)->mark.roles;

	sighting->evidence = roles & SPIN_ROLE_YIELDS ? EVIDENCE_YIELDING : EVIDENCE_OPENMP;
	if (roles & SPIN_ROLE_FORKS && level + 1 < stack->depth) {
		sighting->place = PLACE_INSIDE;
		sighting->site = stack->locations[level + 1] + 1;
	} else if (roles & SPIN_ROLE_UNCALLED && sighting->place == PLACE_OUTSIDE) {
		sighting->place = PLACE_WORKER;
	}
	while (level && facts_at(stack, level - 1)->mark.runtime)
		level--;
	sighting->clue =
		level && !facts_at(stack, level - 1)->call ? facts_at(stack, level - 1)->clue : 0;
	/* The runtime calls the functions that are made from tasks from elsewhere. */
	sighting->clue_is_body =
		sighting->clue && facts_at(stack, level - 1)->is_outlined &&
		facts_at(stack, level)->mark.roles & (SPIN_ROLE_INVOKES | SPIN_ROLE_UNCALLED);
}

static struct sighting stack_read(const struct user_stack *stack, bool is_whole, bool is_blocked)
{
	const struct location_facts *leaf = facts_at(stack, 0);
	struct sighting sighting = {
		.clue = leaf->is_kernel ? 0 : leaf->clue,
		.activity = activity_of(stack, is_blocked),
		.place = is_whole ? PLACE_OUTSIDE : PLACE_UNKNOWN,
		.clue_is_body = leaf->is_outlined,
		.evidence = leaf->is_outlined ? EVIDENCE_OPENMP : EVIDENCE_NONE,
	};

	for (u32 level = stack->depth; level--;) {
		if (facts_at(stack, level)->mark.runtime) {
			place_read(&sighting, stack, level);
			break;
		}
	}
	return sighting;
}

struct sighting sighter_read(struct sighter *sighter, const struct resolved_sample *resolved)
{
	const struct record_sched_interval *interval = resolved->interval;
	u32 call_graph =
		summary_capture(&sighter->data->summary, resolved->capture)->setup.call_graph;
	/* The libraries keep no frame pointers, so a chain of those may lack any of
	 * their frames. */
	bool is_unwound = call_graph != CALL_GRAPH_NONE && call_graph != CALL_GRAPH_FP;
	struct sighting sighting = { .activity = ACTIVITY_UNSEEN };
	struct call_stack whole = resolved->stack;
	struct user_stack stack;

	if (interval && (!is_unwound || sched_interval_state(interval) == STATE_RUNNING))
		return sighting;
	if (interval)
		whole = wait_stack_resolve(sighter->data, resolved);
	if (!whole.depth)
		return sighting;
	stack = user_stack_of(sighter, &whole);
	sighting = stack_read(&stack, is_unwound && whole.end == STACK_END_ROOT,
			      interval && sched_interval_state(interval) != STATE_READY);
	if (interval &&
	    (sighting.activity > ACTIVITY_IDLE || (!sighting.place && !sighting.evidence)))
		sighting.activity = ACTIVITY_UNSEEN;
	/* The first thread comes to such code through the library's constructor. */
	if (sighting.place == PLACE_WORKER && resolved->sample->tid == resolved->sample->pid)
		sighting.place = PLACE_OUTSIDE;
	return sighting;
}
