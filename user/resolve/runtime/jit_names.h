/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds the name that a JIT compiler had given to an address at a sample's time. */
#pragma once

#include "capture/facts.h"
#include "capture/timeline/timeline.h"

/* Of one capture. */
struct jit_names;

struct jit_names *jit_names_new(const struct capture_facts *facts);
void jit_names_free(struct jit_names *names);

/* Whether @process has given any names. */
bool jit_names_know(const struct jit_names *names, const struct process *process);

struct jit_match {
	const char *name; /* NULL if none is known. Equal names are one pointer */
	/* If its name is not @name, it is one of two that may have held, and @name says both. */
	const struct record_jit_symbol *symbol;
	u32 number;   /* of @symbol */
	bool is_only; /* the address has no other name at any time */
};

/*
 * The name that held for @addr of @process at @time_ns: one that was read from its runtime, or else
 * one from a log. Ask for any address that no binary names. The result lives as long as @names.
 */
struct jit_match jit_names_find(struct jit_names *names, const struct process *process, u64 addr,
				u64 time_ns);
