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

/*
 * The name that held for @addr of @process at @time_ns, or NULL. Ask for any address that no binary
 * names. Cheap enough for every frame, and the answer depends on the time: do not cache it by
 * address. Equal names are one pointer, which lives as long as @names.
 */
const char *jit_names_find(struct jit_names *names, const struct process *process, u64 addr,
			   u64 time_ns);
