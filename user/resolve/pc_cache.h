/* SPDX-License-Identifier: GPL-2.0-only */
/* Gives the location and the unwind rule of a user address, cached by binary and file offset. */
#pragma once

#include "resolve/binary_set.h"
#include "resolve/runtime/jit_locations.h"
#include "unwind/pc_lookup.h"

/* What is cached by binary holds for every process and every time. */
struct pc_cache {
	struct location_table *locations;
	struct binary_set *binaries;
	GHashTable *modules;	   /* by binary */
	GPtrArray *rules;	   /* each distinct one once */
	struct table rule_numbers; /* by hash */

	/* Of the capture. */
	struct jit_code *jit_code;
	struct jit_locations *jit_locations;
	struct table files; /* a mapped file's serial to its module */
	struct rule_cache *rule_cache;

	/* Of the sample. */
	const struct process *process;
	u64 time_ns;
	bool wants_rules;
	u64 stamp;		      /* of the process's address space */
	struct mapping mapping;	      /* the last one found, or an empty one */
	struct cached_module *module; /* of @mapping */
};

void pc_cache_init(struct pc_cache *cache, struct location_table *locations,
		   struct binary_set *binaries);
void pc_cache_deinit(struct pc_cache *cache);

void pc_cache_begin_capture(struct pc_cache *cache, const struct capture_facts *facts);

/* @process may be NULL. */
static inline void pc_cache_begin_sample(struct pc_cache *cache, const struct process *process,
					 u64 time_ns, bool wants_rules)
{
	u64 stamp = process ? address_space_stamp(&process->space, time_ns) : 0;

	if (!stamp || stamp != cache->stamp)
		cache->mapping.end_addr = 0;
	cache->stamp = stamp;
	cache->process = process;
	cache->time_ns = time_ns;
	cache->wants_rules = wants_rules;
}

/* The operations of a struct pc_lookup. */
struct pc_info pc_cache_find(void *context, u64 pc, enum pc_kind kind);
enum call_kind pc_cache_call_before(void *context, u64 addr);
enum generated_step pc_cache_leave_generated(void *context, struct generated_frame *generated);

/* Starts to load what pc_cache_find() will need. */
void pc_cache_expect_leaf(const struct pc_cache *cache, u64 pc);
/* Whether the mapping that was last found may have names that change with time. */
bool pc_cache_may_be_jit(const struct pc_cache *cache);

/* What pc_cache_find() gives for a return address in @module, which is one of this cache's. */
u32 pc_cache_call_location(struct pc_cache *cache, struct location_module *module, u64 elf_pc);
/* The library that the sample's process has loaded as @soname; NULL unless its file was found. */
struct location_module *pc_cache_library(struct pc_cache *cache, const char *soname);

/* For the sample that was begun last. */
static inline struct pc_lookup pc_cache_lookup(struct pc_cache *cache)
{
	return (struct pc_lookup){ pc_cache_find,
				   pc_cache_call_before,
				   cache,
				   cache->stamp,
				   cache->rule_cache,
				   pc_cache_leave_generated,
				   .unknown_callers = LOCATION_ID_UNKNOWN_CALLERS };
}
