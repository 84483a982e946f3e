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
struct sites {
	struct atlas *atlas;
	struct binary_set *binaries;
	GHashTable *modules; /* by binary */
	GPtrArray *rules;
	struct table rule_numbers; /* by hash */

	/* Of the capture. */
	struct jit_names *jit_names;
	struct table files;	    /* a mapped file's serial to its module */
	struct table jit_locations; /* by name */
	struct shortcuts *shortcuts;

	/* Of the sample. */
	const struct process *process;
	u64 time_ns;
	bool wants_rules;
	u64 stamp;		/* of the process's space */
	struct mapping mapping; /* the last one found, or an empty one */
	struct module *module;
};

void sites_init(struct sites *sites, struct atlas *atlas, struct binary_set *binaries);
void sites_deinit(struct sites *sites);

void sites_begin_capture(struct sites *sites, const struct capture_facts *facts);

/* @process may be NULL. */
static inline void sites_begin_sample(struct sites *sites, const struct process *process,
				      u64 time_ns, bool wants_rules)
{
	u64 stamp = process ? space_stamp(&process->space, time_ns) : 0;

	if (!stamp || stamp != sites->stamp)
		sites->mapping.end_addr = 0;
	sites->stamp = stamp;
	sites->process = process;
	sites->time_ns = time_ns;
	sites->wants_rules = wants_rules;
}

struct site sites_find(void *context, u64 pc, enum site_use use);
enum call_kind sites_call_before(void *context, u64 addr);

/* For the sample that was begun last. */
static inline struct site_map sites_map(struct sites *sites)
{
	return (struct site_map){ sites_find, sites_call_before, sites, sites->stamp,
				  sites->shortcuts };
}
