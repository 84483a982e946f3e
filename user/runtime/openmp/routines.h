/* SPDX-License-Identifier: GPL-2.0-only */
/* The functions of an OpenMP library in a binary, and which of them call which. */
#pragma once

#include "base/table.h"
#include "runtime/openmp/machine_code.h"

struct routine_call {
	u64 addr;
	struct routine *caller;
	struct routine *callee;
	bool is_jump;
};

struct routine {
	const struct spin_function *function;
	GArray *calls; /* struct routine_call, like the next */
	GArray *callers;
	bool calls_yield;

	/* What spin_loops.c finds. */
	GArray *steps; /* NULL until it is decoded */
	bool *spins;   /* by step; NULL if none does */
	bool *idles;   /* by step: on a way through it that does nothing; NULL if there is none */
	bool is_probed;
	bool is_queued;
	bool has_loop;
	bool runs_task; /* or queues it */
	bool seeks_task;
	bool relaxes;	/* a call of it is as good as a pause */
	bool is_helper; /* it is a part of its callers' loops */

	/* What wait_map.c finds. */
	u8 kind;  /* enum spin_kind */
	u8 roles; /* enum spin_role */
};

struct routines {
	const struct spin_source *source;
	GArray *all; /* struct routine */
	struct table by_addr;
	struct table others; /* the names of the binary's other functions, by address */
	GHashTable *by_name;
};

/* Takes the functions of @source that pass @is_own. */
void routines_init(struct routines *routines, const struct spin_source *source,
		   bool (*is_own)(const struct spin_source *, const struct spin_function *));
void routines_deinit(struct routines *routines);

typedef struct routines Routines;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Routines, routines_deinit)

struct routine *routine_named(const struct routines *routines, const char *name);
/* What a call of @addr runs. If that is no routine: NULL, and its name or NULL in @import. */
struct routine *routine_called(const struct routines *routines, u64 addr, const char **import);

enum spin_call library_call_of(const char *function);
