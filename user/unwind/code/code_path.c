// SPDX-License-Identifier: GPL-2.0-only
#include "unwind/code/code_path.h"

#define MAX_INSTRUCTIONS 8192
#define MAX_CALLEE_INSTRUCTIONS 8192
#define MAX_CALLEE_DEPTH 4

/* Paths across these are tried later: a call may never return, and a jump's target is a guess. */
#define CALL_COST 1
#define SWITCH_COST MAX_INSTRUCTIONS

enum callee {
	CALLEE_UNKNOWN = 1,
	CALLEE_RETURNS,	 /* on a path that depends on no other binary */
	CALLEE_ORDINARY, /* it has no such path, so it is no helper with a convention of its own */
};

static struct value new_value(struct path_search *search, struct value_origin origin)
{
	g_array_append_val(search->origins, origin);
	return (struct value){ .origin = search->origins->len - 1 };
}

static struct value unknown_value(struct path_search *search)
{
	return new_value(search, (struct value_origin){ 0 });
}

static struct store *find_store(struct path *path, struct value addr)
{
	for (u32 i = 0; i < path->store_count; i++)
		if (value_equal(path->stores[i].addr, addr))
			return &path->stores[i];
	return NULL;
}

struct value path_load(struct path_search *search, struct path *path, struct value addr)
{
	const struct store *store = find_store(path, addr);

	return store ? store->value :
		       new_value(search, (struct value_origin){ .is_load = true, .addr = addr });
}

/* Past MAX_PATH_STORES, new stores are dropped: those of the prologue matter, and come first. */
static void store(struct path *path, struct value addr, struct value value)
{
	struct store *slot = find_store(path, addr);

	if (!slot && path->store_count < MAX_PATH_STORES)
		slot = &path->stores[path->store_count++];
	if (slot)
		*slot = (struct store){ addr, value };
}

static void clobber(struct path_search *search, struct path *path, u64 registers)
{
	for (u8 reg = 0; registers && reg < search->isa->register_count; reg++)
		if (registers & REGISTER_BIT(reg))
			path->registers[reg] = unknown_value(search);
}

static void apply(struct path_search *search, struct path *path,
		  const struct instruction *instruction)
{
	for (u8 i = 0; i < instruction->effect_count; i++) {
		const struct register_effect *effect = &instruction->effects[i];
		struct value addr = value_plus(path->registers[effect->base], effect->offset);

		if (effect->kind == EFFECT_MOVE)
			path->registers[effect->reg] = addr;
		else if (effect->kind == EFFECT_LOAD)
			path->registers[effect->reg] = path_load(search, path, addr);
		else if (effect->reg == NO_REGISTER)
			store(path, addr, unknown_value(search));
		else
			store(path, addr, path->registers[effect->reg]);
	}
	clobber(search, path, instruction->clobbered);
}

static int cost_compare(const void *waiting, const void *added, void *unused)
{
	return ((const struct path *)waiting)->cost <= ((const struct path *)added)->cost ? -1 : 1;
}

static void postpone(struct path_search *search, const struct path *path, u64 addr, u32 cost)
{
	struct path *waiting = g_memdup2(path, sizeof(*path));

	waiting->addr = addr;
	waiting->cost += cost;
	g_queue_insert_sorted(&search->paths, waiting, cost_compare, NULL);
}

static enum callee callee_at(struct path_search *search, u64 addr, u32 depth);

/* Follows the flow from @addr on, and adds the other sides of its branches to @waiting. */
static enum callee callee_follow(struct path_search *search, u64 addr, u32 depth, GArray *waiting,
				 struct table *seen)
{
	struct instruction at;

	for (; !table_get(seen, addr); addr = at.flow == FLOW_JUMP ? at.target : addr + at.size) {
		enum callee inner;

		if (search->callee_steps++ >= MAX_CALLEE_INSTRUCTIONS ||
		    !search->isa->decode(search->code, addr, &at) || at.flow == FLOW_SWITCH)
			return CALLEE_UNKNOWN;
		table_put(seen, addr, 1);
		if (at.flow == FLOW_LEAVE || at.flow == FLOW_STOP)
			return at.is_return ? CALLEE_RETURNS : CALLEE_ORDINARY;
		if (at.flow == FLOW_BRANCH)
			g_array_append_val(waiting, at.target);
		inner = at.flow == FLOW_CALL ? callee_at(search, at.target, depth + 1) :
					       CALLEE_RETURNS;
		if (inner != CALLEE_RETURNS)
			return inner;
	}
	return CALLEE_ORDINARY;
}

static enum callee callee_at(struct path_search *search, u64 addr, u32 depth)
{
	g_autoptr(GArray) waiting = NULL;
	enum callee callee = CALLEE_ORDINARY;
	g_auto(Table) seen = {};

	if (!addr || depth == MAX_CALLEE_DEPTH)
		return CALLEE_UNKNOWN;
	if (table_get(&search->callees, addr))
		return (enum callee)table_get(&search->callees, addr);
	waiting = g_array_new(false, false, sizeof(u64));
	g_array_append_val(waiting, addr);
	for (guint i = 0; i < waiting->len && callee != CALLEE_RETURNS; i++) {
		enum callee found = callee_follow(search, g_array_index(waiting, u64, i), depth,
						  waiting, &seen);

		callee = found == CALLEE_ORDINARY ? callee : found;
	}
	table_put(&search->callees, addr, callee);
	return callee;
}

/*
 * The stack is aligned at every call, so a path that has run into the next function is a word off.
 * But assembly calls its own helpers at any alignment.
 */
bool path_has_strayed(struct path_search *search, const struct path *path, struct value aligned)
{
	const struct crossed_call *call = &path->call;
	enum callee callee;

	if (!call->is_known || call->sp.origin != aligned.origin ||
	    value_distance(call->sp, aligned) % CALL_ALIGNMENT == 0)
		return false;
	callee = callee_at(search, call->target, 0);
	return callee != CALLEE_RETURNS &&
	       (call->is_before_start ||
		(callee == CALLEE_ORDINARY && search->isa->word_size == sizeof(u64)));
}

/* @next is the instruction that the call returns to. */
static bool call_cross(struct path_search *search, struct path *path,
		       const struct instruction *next)
{
	struct value sp = path->registers[search->isa->sp];
	struct crossed_call call = {
		.is_known = true,
		.is_before_start = next->may_start_function || path->addr % CALL_ALIGNMENT == 0,
		.target = search->isa->call_target(search->code, path->addr),
		.sp = sp,
	};

	if (path_has_strayed(search, path, sp))
		return false;
	path->call = call;
	path->may_have_strayed |=
		call.is_before_start && callee_at(search, call.target, 0) != CALLEE_RETURNS;
	path->after_call = false;
	path->has_called = true;
	return true;
}

static bool fetch(struct path_search *search, struct path *path, struct instruction *instruction)
{
	if (path->addr < search->start_addr || path->addr >= search->end_addr ||
	    table_get(&search->visited, path->addr))
		return false;
	if (search->visited.count >= MAX_INSTRUCTIONS ||
	    !search->isa->decode(search->code, path->addr, instruction)) {
		search->is_incomplete = true;
		return false;
	}
	table_put(&search->visited, path->addr, 1);
	return !path->after_call || call_cross(search, path, instruction);
}

/*
 * Code that gets to its return by what a register held before a call knows that the callee keeps
 * it, as assembly does of its helpers. On the way from the start, nothing shows that.
 */
static u64 lost_in_call(const struct path_search *search)
{
	const struct isa *isa = search->isa;

	return search->goal_addr == GOAL_RETURN ? REGISTER_BIT(isa->link) :
						  ~(isa->preserved | REGISTER_BIT(isa->sp));
}

/* Whether @path gets to the goal. Others that branch off it are left waiting. */
static bool run(struct path_search *search, struct path *path, struct instruction *last)
{
	while (path->addr != search->goal_addr) {
		if (!fetch(search, path, last))
			return false;
		apply(search, path, last);
		path->addr += last->size;
		switch ((enum flow)last->flow) {
		case FLOW_NEXT:
			if (!(last->clobbered & REGISTER_BIT(search->isa->sp)))
				break;
			/* A path that still knows the stack pointer must get first to where they
			 * join. */
			postpone(search, path, path->addr, CALL_COST);
			return false;
		case FLOW_JUMP:
			path->addr = last->target;
			break;
		case FLOW_BRANCH:
			postpone(search, path, last->target, 0);
			break;
		case FLOW_CALL:
			clobber(search, path, lost_in_call(search));
			path->after_call = true;
			postpone(search, path, path->addr, CALL_COST);
			return false;
		case FLOW_SWITCH:
			path->has_guessed = true;
			postpone(search, path, path->addr, SWITCH_COST);
			return false;
		case FLOW_LEAVE:
			return search->goal_addr == GOAL_RETURN;
		case FLOW_STOP:
			return false;
		}
	}
	return true;
}

void path_search_begin(struct path_search *search, u64 addr, bool after_call)
{
	struct path first = { .after_call = after_call };

	search->isa = search->code->isa;
	search->origins = g_array_new(false, false, sizeof(struct value_origin));
	clobber(search, &first, UINT64_MAX);
	postpone(search, &first, addr, 0);
}

void path_search_deinit(struct path_search *search)
{
	g_clear_pointer(&search->origins, g_array_unref);
	g_queue_clear_full(&search->paths, g_free);
	table_deinit(&search->visited);
	table_deinit(&search->callees);
}

struct path *path_search_next(struct path_search *search, struct instruction *last)
{
	struct path *path;

	while ((path = g_queue_pop_head(&search->paths)) && !run(search, path, last))
		g_free(path);
	return path;
}
