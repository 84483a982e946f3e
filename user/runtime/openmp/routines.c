// SPDX-License-Identifier: GPL-2.0-only
#include <fnmatch.h>

#include "runtime/openmp/routines.h"

/* libiomp5, the largest, has 2 MiB of code. */
#define MAX_CODE_SIZE (8 * MIB)
#define MAX_FUNCTION_SIZE (256 * KIB)
#define MAX_ROUTINES 32768

enum spin_call library_call_of(const char *function)
{
	static const struct {
		const char *pattern;
		enum spin_call call;
	} calls[] = {
		{ "*sched_yield*", SPIN_CALL_YIELD },	     { "*clock_gettime*", SPIN_CALL_CLOCK },
		{ "*gettimeofday*", SPIN_CALL_CLOCK },	     { "syscall", SPIN_CALL_SLEEP },
		{ "*pthread_cond_*wait*", SPIN_CALL_SLEEP },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(calls); i++)
		if (!fnmatch(calls[i].pattern, function, 0))
			return calls[i].call;
	return SPIN_CALL_OTHER;
}

struct routine *routine_named(const struct routines *routines, const char *name)
{
	return g_hash_table_lookup(routines->by_name, name);
}

struct routine *routine_called(const struct routines *routines, u64 addr, const char **import)
{
	const struct spin_source *source = routines->source;
	struct routine *routine = (void *)(uintptr_t)table_get(&routines->by_addr, addr);

	*import = NULL;
	if (routine)
		return routine;
	*import = (const char *)(uintptr_t)table_get(&routines->others, addr) ?:
			  source->import_at(source->context, addr);
	/* A library calls what it exports through stubs too. */
	return *import ? routine_named(routines, *import) : NULL;
}

static void calls_find(struct routines *routines, struct routine *caller)
{
	struct transfer transfer;

	for (size_t offset = 0;
	     transfer_next(routines->source->isa, caller->function, &offset, &transfer);) {
		struct routine_call call = { transfer.addr, caller, .is_jump = !transfer.is_call };
		const char *import;

		if (transfer.target_addr - caller->function->addr <
		    cursor_left(&caller->function->code))
			continue;
		call.callee = routine_called(routines, transfer.target_addr, &import);
		if (call.callee) {
			g_array_append_val(caller->calls, call);
			g_array_append_val(call.callee->callers, call);
		} else if (import) {
			caller->calls_yield |= library_call_of(import) == SPIN_CALL_YIELD;
		}
	}
}

void routines_init(struct routines *routines, const struct spin_source *source,
		   bool (*is_own)(const struct spin_source *, const struct spin_function *))
{
	u64 room = MAX_CODE_SIZE;

	*routines = (struct routines){ source, g_array_new(FALSE, FALSE, sizeof(struct routine)),
				       .by_name = g_hash_table_new(g_str_hash, g_str_equal) };
	array_for_each(const struct spin_function, function, source->functions) {
		size_t size = cursor_left(&function->code);
		struct routine routine = { function };

		if (size && size <= MIN(room, MAX_FUNCTION_SIZE) &&
		    routines->all->len < MAX_ROUTINES && is_own(source, function)) {
			routine.calls = g_array_new(FALSE, FALSE, sizeof(struct routine_call));
			routine.callers = g_array_new(FALSE, FALSE, sizeof(struct routine_call));
			g_array_append_val(routines->all, routine);
			room -= size;
		} else if (function->name) {
			table_put(&routines->others, function->addr, (uintptr_t)function->name);
		}
	}
	array_for_each(struct routine, routine, routines->all) {
		table_put(&routines->by_addr, routine->function->addr, (uintptr_t)routine);
		if (routine->function->name)
			g_hash_table_insert(routines->by_name, (char *)routine->function->name,
					    routine);
	}
	array_for_each(struct routine, routine, routines->all)
		calls_find(routines, routine);
}

void routines_deinit(struct routines *routines)
{
	array_for_each(struct routine, routine, routines->all) {
		g_array_unref(routine->calls);
		g_array_unref(routine->callers);
		g_clear_pointer(&routine->steps, g_array_unref);
		g_free(routine->spins);
		g_free(routine->idles);
	}
	g_array_unref(routines->all);
	table_deinit(&routines->by_addr);
	table_deinit(&routines->others);
	g_hash_table_unref(routines->by_name);
}
