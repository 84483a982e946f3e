/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "base/table.h"
#include "resolve/binary_set.h"
#include "resolve/jit_names.h"
#include "resolve/location_table.h"
#include "unwind/rule_cache.h"

/*
 * Places user addresses: finds the mapping that held one, and remembers its location and its rule
 * by binary and offset, which hold for every process and every time.
 */
struct pc_cache {
	struct location_table *locations;
	struct binary_set *binaries;
	GHashTable *modules; /* by binary */
	GPtrArray *rules;
	struct table rule_numbers; /* by hash */

	/* Of the capture. */
	struct jit_names *jit_names;
	struct table files;	    /* a mapped file's serial to its module */
	struct table jit_locations; /* by name */
	struct rule_cache *rule_cache;

	/* Of the sample. */
	const struct process *process;
	u64 time_ns;
	bool wants_rules;
	u64 stamp;		/* of the process's space */
	struct mapping mapping; /* the last one found, or an empty one */
	struct module *module;
};

void pc_cache_init(struct pc_cache *pc_cache, struct location_table *locations,
		   struct binary_set *binaries);
void pc_cache_deinit(struct pc_cache *pc_cache);

void pc_cache_begin_capture(struct pc_cache *pc_cache, const struct capture_facts *facts);

/* @process may be NULL. */
static inline void pc_cache_begin_sample(struct pc_cache *pc_cache, const struct process *process,
					 u64 time_ns, bool wants_rules)
{
	u64 stamp = process ? address_space_stamp(&process->space, time_ns) : 0;

	if (!stamp || stamp != pc_cache->stamp)
		pc_cache->mapping.end_addr = 0;
	pc_cache->stamp = stamp;
	pc_cache->process = process;
	pc_cache->time_ns = time_ns;
	pc_cache->wants_rules = wants_rules;
}

struct site pc_cache_find(void *context, u64 pc, enum site_use use);
enum call_kind pc_cache_call_before(void *context, u64 addr);

/* For the sample that was begun last. */
static inline struct site_map pc_cache_map(struct pc_cache *pc_cache)
{
	return (struct site_map){ pc_cache_find, pc_cache_call_before, pc_cache, pc_cache->stamp,
				  pc_cache->rule_cache };
}
