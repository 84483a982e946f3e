// SPDX-License-Identifier: GPL-2.0-only
#include <fnmatch.h>

#include "runtime/openmp/spin_loops.h"
#include "runtime/openmp/wait_map.h"

/* A loop that is more calls than this from every entry point waits for something else. */
#define MAX_DISTANCE 6

/* The functions that programs call. The first that matches counts, also among equally near ones. */
static const struct entry_point {
	const char *pattern;
	u8 kind;
	u8 roles;
} entry_points[] = {
	{ "GOMP_barrier*", SPIN_BARRIER },
	{ "GOMP_loop_end", SPIN_BARRIER },
	{ "GOMP_sections_end", SPIN_BARRIER },
	{ "__kmpc_barrier", SPIN_BARRIER },
	{ "__kmp_wait_64", SPIN_BARRIER },
	{ "GOMP_critical*_start", SPIN_LOCK, SPIN_ROLE_LOCKS },
	{ "GOMP_atomic_start", SPIN_LOCK, SPIN_ROLE_LOCKS },
	{ "__kmpc_critical*", SPIN_LOCK, SPIN_ROLE_LOCKS },
	{ "*_set_lock*", SPIN_LOCK, SPIN_ROLE_LOCKS },
	{ "*_set_nest_lock*", SPIN_LOCK, SPIN_ROLE_LOCKS },
	{ "__kmp_acquire_*_lock", SPIN_LOCK },
	{ "__kmp_wait_4", SPIN_LOCK },
	{ "GOMP_ordered_start", SPIN_OTHER, SPIN_ROLE_LOCKS },
	{ "__kmpc_ordered", SPIN_OTHER, SPIN_ROLE_LOCKS },
	{ "*_doacross_*wait", SPIN_OTHER, SPIN_ROLE_LOCKS },
	{ "GOMP_single_start", SPIN_OTHER },
	{ "GOMP_taskwait", SPIN_OTHER }, /* one loop serves tasks and ordered blocks */
	{ "__kmpc_dispatch_*", SPIN_OTHER },
	{ "__kmpc_omp_taskwait*", SPIN_TASK },
	{ "__kmpc_omp_wait_deps", SPIN_TASK },
	{ "__kmpc_end_taskgroup", SPIN_TASK },
	{ "__kmpc_fork_*", SPIN_BARRIER, SPIN_ROLE_FORKS },
	{ "GOMP_parallel*_start", SPIN_IDLE },
	{ "GOMP_parallel*", SPIN_NONE, SPIN_ROLE_FORKS | SPIN_ROLE_INVOKES },
	{ "GOMP_teams_reg", SPIN_NONE, SPIN_ROLE_FORKS | SPIN_ROLE_INVOKES },
	{ "__kmp_invoke_microtask", SPIN_NONE, SPIN_ROLE_INVOKES },
};

static bool is_public(const char *name)
{
	return name && (g_str_has_prefix(name, "GOMP_") || g_str_has_prefix(name, "__kmpc_") ||
			g_str_has_prefix(name, "omp_") || g_str_has_prefix(name, "kmp_"));
}

/* A function that is jumped to takes the place of the first in a stack, and so its roles. */
static void jumps_follow(GPtrArray *routines)
{
	for (guint i = 0; i < routines->len; i++) {
		const struct routine *from = routines->pdata[i];

		array_for_each(const struct routine_call, call, from->calls) {
			u8 roles = call->callee->roles | (from->roles & SPIN_ROLE_FORKS);
			u8 kind = call->callee->kind ?: from->kind;

			if (!call->is_jump ||
			    (roles == call->callee->roles && kind == call->callee->kind))
				continue;
			call->callee->roles = roles;
			call->callee->kind = kind;
			g_ptr_array_add(routines, call->callee);
		}
	}
}

static GPtrArray *entry_points_mark(struct routines *routines)
{
	/* Only libgomp keeps its idle workers in a loop of their own. */
	bool has_idle_loop = !routine_named(routines, "__kmpc_fork_call");
	GPtrArray *marked = g_ptr_array_new();
	g_auto(Table) matched = {};

	for (size_t i = 0; i < G_N_ELEMENTS(entry_points); i++) {
		const struct entry_point *entry = &entry_points[i];

		array_for_each(struct routine, routine, routines->all) {
			const struct spin_function *function = routine->function;

			if (!function->name || fnmatch(entry->pattern, function->name, 0) ||
			    table_get(&matched, function->addr))
				continue;
			table_put(&matched, function->addr, true);
			routine->roles = entry->roles;
			routine->kind = entry->kind == SPIN_IDLE && !has_idle_loop ? SPIN_BARRIER :
										     entry->kind;
			g_ptr_array_add(marked, routine);
		}
	}
	return marked;
}

/* Gives each routine the kind of the nearest entry point. */
static void kinds_spread(struct routines *routines)
{
	g_autoptr(GPtrArray) near = entry_points_mark(routines);

	for (u32 distance = 0; distance < MAX_DISTANCE; distance++) {
		GPtrArray *next = g_ptr_array_new();

		jumps_follow(near);
		pointers_for_each(struct routine, from, near) {
			array_for_each(const struct routine_call, call, from->calls) {
				if (call->callee->kind || !from->kind)
					continue;
				call->callee->kind = from->kind;
				g_ptr_array_add(next, call->callee);
			}
		}
		g_ptr_array_unref(near);
		near = next;
	}
}

/* A helper waits for what most of the loops that call it do. */
static u8 helper_kind(const struct routine *routine)
{
	u32 counts[SPIN_KIND_COUNT] = {};
	u8 most = SPIN_OTHER;

	array_for_each(const struct routine_call, call, routine->callers)
		counts[call->caller->kind] += routine_spins_at(call->caller, call->addr);
	for (u32 kind = SPIN_OTHER; kind < SPIN_KIND_COUNT; kind++)
		most = counts[kind] > counts[most] ? (u8)kind : most;
	return most;
}

static void spins_enter(struct spin_map *map, const struct routines *routines,
			const struct routine *routine, struct spin_mark mark)
{
	mark.kind = mark.function_kind;
	for (u32 i = 0; routine->spins && i < routine->steps->len; i++) {
		const struct code_step *step = &g_array_index(routine->steps, struct code_step, i);
		/* A caller's address is the call's last byte, and the callee may run a task. */
		bool is_whole = step->flow != FLOW_CALL || step_callee_spins(routines, step);

		if (routine->spins[i])
			ranges_add(&map->spins, step->addr,
				   step->addr + (is_whole ? step->size : 1), spin_mark_pack(mark));
	}
}

void wait_map_fill(struct spin_map *map, struct routines *routines)
{
	u8 library_roles = 0;

	kinds_spread(routines);
	array_for_each(struct routine, routine, routines->all)
		if (!routine->callers->len && !is_public(routine->function->name))
			routine->roles |= SPIN_ROLE_UNCALLED;
	spin_loops_find(routines);
	array_for_each(struct routine, routine, routines->all) {
		if (routine->seeks_task)
			routine->kind = SPIN_TASK;
		if (routine->calls_yield)
			library_roles = SPIN_ROLE_YIELDS;
	}
	for (u32 round = 0; round < MAX_DISTANCE; round++)
		array_for_each(struct routine, routine, routines->all)
			if (routine->is_helper && !routine->seeks_task)
				routine->kind = helper_kind(routine);
	array_for_each(const struct routine, routine, routines->all) {
		const struct spin_function *function = routine->function;
		struct spin_mark mark = {
			.roles = library_roles | routine->roles |
				 (routine->has_loop ? SPIN_ROLE_WAITS : 0),
			.function_kind = routine->spins ? routine->kind ?: SPIN_OTHER : SPIN_NONE,
		};

		ranges_add(&map->functions, function->addr,
			   function->addr + cursor_left(&function->code), spin_mark_pack(mark));
		spins_enter(map, routines, routine, mark);
	}
}
