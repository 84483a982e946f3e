// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "runtime/openmp/paths.h"
#include "runtime/openmp/spin_loops.h"

/* Of a function that only wraps a pause, a clock or another function. */
#define MAX_WRAPPER_SIZE 160
#define MAX_PREDICATE_SIZE 32
#define MAX_CALL_DEPTH 4
/* The function that reports a failed assertion has hundreds of callers. */
#define MIN_ASSERTIONS 48
/* Steps that all searches may visit together; libomp takes a hundredth of it. */
#define MAX_EFFORT (64 * MIB)

struct loop_finder {
	struct routines *routines;
	struct decoder decoder;
	GQueue queue; /* routines that may have a loop */
	u64 effort;
	u32 depth;
};

/* A search that keeps to the steps which an earlier one has found. */
struct narrow_search {
	struct loop_finder *finder;
	const struct routine *routine;
	const bool *within;
};

static const struct code_step *step_get(const struct routine *routine, u32 index)
{
	return &g_array_index(routine->steps, struct code_step, index);
}

static size_t routine_size(const struct routine *routine)
{
	return cursor_left(&routine->function->code);
}

/* Prepares a search of @routine. False if there have been too many. */
static bool search_admit(struct loop_finder *finder, struct routine *routine)
{
	if (finder->effort > MAX_EFFORT)
		return false;
	if (!routine->steps)
		routine->steps = steps_decode(finder->routines->source->isa, &finder->decoder,
					      routine->function);
	finder->effort += routine->steps->len;
	return true;
}

static struct routine *callee_of(const struct routines *routines, const struct code_step *step,
				 enum spin_call *call)
{
	const char *import = NULL;
	struct routine *callee =
		step->callee_addr ? routine_called(routines, step->callee_addr, &import) : NULL;

	*call = !callee && import ? library_call_of(import) : SPIN_CALL_OTHER;
	return callee;
}

static bool step_is_idle(void *context, const struct code_step *step);

static bool routine_can_idle(struct loop_finder *finder, struct routine *routine)
{
	g_autofree bool *idles = NULL;

	if (routine->is_probed || routine->runs_task || finder->depth == MAX_CALL_DEPTH ||
	    !search_admit(finder, routine))
		return routine->idles;
	routine->is_probed = true;
	idles = g_new0(bool, routine->steps->len);
	finder->depth++;
	if (returns_find(routine->steps, step_is_idle, finder, idles))
		routine->idles = g_steal_pointer(&idles);
	finder->depth--;
	return routine->idles;
}

/* A call through a pointer passes: in these loops it is of a predicate, or of a tool's hook. */
static bool step_is_idle(void *context, const struct code_step *step)
{
	struct loop_finder *finder = context;
	const char *import;
	struct routine *callee;

	if (step->traits & STEP_ACTS)
		return false;
	if (!step->callee_addr)
		return true;
	callee = routine_called(finder->routines, step->callee_addr, &import);
	if (callee)
		return routine_can_idle(finder, callee);
	return import && (library_call_of(import) == SPIN_CALL_YIELD ||
			  library_call_of(import) == SPIN_CALL_CLOCK);
}

static bool step_is_any(void *context, const struct code_step *step)
{
	return true;
}

static bool step_is_idle_within(void *context, const struct code_step *step)
{
	const struct narrow_search *search = context;

	return search->within[step - step_get(search->routine, 0)] &&
	       step_is_idle(search->finder, step);
}

static bool step_relaxes(const struct loop_finder *finder, const struct code_step *step)
{
	enum spin_call call;
	const struct routine *callee = callee_of(finder->routines, step, &call);

	return step->traits & STEP_RELAXES || call == SPIN_CALL_YIELD ||
	       (callee && callee->relaxes);
}

static void routine_enqueue(struct loop_finder *finder, struct routine *routine)
{
	if (!routine->is_queued)
		g_queue_push_tail(&finder->queue, routine);
	routine->is_queued = true;
}

static void relaxes_set(struct loop_finder *finder, struct routine *routine)
{
	if (routine->relaxes)
		return;
	routine->relaxes = true;
	array_for_each(const struct routine_call, call, routine->callers)
		routine_enqueue(finder, call->caller);
}

static void spins_add(struct routine *routine, const bool *more)
{
	if (!routine->spins)
		routine->spins = g_new0(bool, routine->steps->len);
	for (u32 i = 0; i < routine->steps->len; i++)
		routine->spins[i] |= more[i];
}

static bool runs_task_within(const struct loop_finder *finder, const struct routine *routine,
			     const bool *within)
{
	for (u32 i = 0; i < routine->steps->len; i++) {
		enum spin_call call;
		const struct routine *callee =
			within[i] ? callee_of(finder->routines, step_get(routine, i), &call) : NULL;

		if (callee && callee->runs_task)
			return true;
	}
	return false;
}

/* The first search spares the second from decoding callees that are in no loop. */
static void loop_examine(struct loop_finder *finder, struct routine *routine, u32 through)
{
	g_autofree bool *within = g_new0(bool, routine->steps->len);
	g_autofree bool *spins = g_new0(bool, routine->steps->len);
	struct narrow_search search = { finder, routine, within };

	if (!loops_find(routine->steps, through, step_is_any, NULL, within))
		return;
	routine->seeks_task |= runs_task_within(finder, routine, within);
	if (!loops_find(routine->steps, through, step_is_idle_within, &search, spins))
		return;
	routine->has_loop = true;
	spins_add(routine, spins);
}

static void routine_examine(struct loop_finder *finder, struct routine *routine)
{
	bool is_wrapper = false;

	routine->is_queued = false;
	if (!search_admit(finder, routine))
		return;
	for (u32 i = 0; i < routine->steps->len; i++) {
		if (!step_relaxes(finder, step_get(routine, i)))
			continue;
		is_wrapper |= routine_size(routine) <= MAX_WRAPPER_SIZE &&
			      routine_can_idle(finder, routine) && routine->idles[i];
		if ((!routine->spins || !routine->spins[i]) && search_admit(finder, routine))
			loop_examine(finder, routine, i);
	}
	/* libomp's search for a task returns if there is none, and its callers repeat it. */
	if (routine->seeks_task && routine_can_idle(finder, routine))
		spins_add(routine, routine->idles);
	if (routine->seeks_task || (is_wrapper && !routine->has_loop))
		relaxes_set(finder, routine);
}

static int step_compare(const void *addr, const void *element)
{
	const struct code_step *step = element;

	return *(const u64 *)addr < step->addr ? -1 : *(const u64 *)addr - step->addr >= step->size;
}

bool routine_spins_at(const struct routine *routine, u64 addr)
{
	const struct code_step *step =
		routine->spins ? bsearch(&addr, routine->steps->data, routine->steps->len,
					 sizeof(*step), step_compare) :
				 NULL;

	return step && routine->spins[step - step_get(routine, 0)];
}

static bool wraps_clock(const struct loop_finder *finder, const struct routine *routine)
{
	enum spin_call call;

	array_for_each(const struct code_step, step, routine->steps)
		if (step->traits & STEP_READS_CLOCK ||
		    (!callee_of(finder->routines, step, &call) && call == SPIN_CALL_CLOCK))
			return routine_size(routine) <= MAX_WRAPPER_SIZE;
	return false;
}

static bool routine_only_helps(const struct loop_finder *finder, const struct routine *routine)
{
	u32 spinning = 0;

	array_for_each(const struct routine_call, call, routine->callers)
		spinning += routine_spins_at(call->caller, call->addr);
	return spinning && (2 * spinning >= routine->callers->len || routine->relaxes ||
			    wraps_clock(finder, routine));
}

static void helpers_add(struct loop_finder *finder)
{
	array_for_each(struct routine, routine, finder->routines->all) {
		if (routine->is_helper || !routine->idles || !routine_only_helps(finder, routine))
			continue;
		routine->is_helper = true;
		spins_add(routine, routine->idles);
	}
}

/* libomp hands its loops the test for their end as a pointer to a function such as a == b. */
static void predicate_add(struct loop_finder *finder, struct routine *routine)
{
	u8 traits = 0;

	if (routine->roles != SPIN_ROLE_UNCALLED || routine->calls->len ||
	    routine_size(routine) > MAX_PREDICATE_SIZE || !routine_can_idle(finder, routine))
		return;
	array_for_each(const struct code_step, step, routine->steps)
		traits |= step->traits;
	if (traits == STEP_YIELDS_FLAG)
		spins_add(routine, routine->idles);
}

void spin_loops_find(struct routines *routines)
{
	/* It only queues a task, runs it or fails an assertion, and so shows those functions. */
	const struct routine *task_starter = routine_named(routines, "__kmpc_omp_task_parts");
	struct loop_finder finder = { routines };

	if (task_starter)
		array_for_each(const struct routine_call, call, task_starter->calls)
			call->callee->runs_task = call->callee->callers->len < MIN_ASSERTIONS;
	array_for_each(struct routine, routine, routines->all)
		if (routine->calls_yield ||
		    code_may_relax(routines->source->isa, routine->function))
			routine_enqueue(&finder, routine);
	while (!g_queue_is_empty(&finder.queue))
		routine_examine(&finder, g_queue_pop_head(&finder.queue));
	for (u32 round = 0; round < MAX_CALL_DEPTH; round++)
		helpers_add(&finder);
	if (task_starter)
		array_for_each(struct routine, routine, routines->all)
			predicate_add(&finder, routine);
	decoder_close(&finder.decoder);
}

bool step_callee_spins(const struct routines *routines, const struct code_step *step)
{
	enum spin_call call;
	const struct routine *callee = callee_of(routines, step, &call);

	return callee ? callee->relaxes && !callee->calls->len : call != SPIN_CALL_OTHER;
}
