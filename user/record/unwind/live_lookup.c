// SPDX-License-Identifier: GPL-2.0-only
#include "record/unwind/live_lookup.h"

#include "base/table.h"
#include "unwind/rule_cache.h"

/* Addresses this close together are likely in one mapping. */
#define MAPPING_GRAIN_BITS 20

static const struct frame_rule jit_rule = { .kind = RULE_JIT };
static const struct frame_rule missing_rule = { .kind = RULE_NO_BINARY };

static const struct known_mapping *mapping_find(struct live_lookup *lookup, u64 addr)
{
	u64 hash = hash_u64((addr >> MAPPING_GRAIN_BITS) + lookup->tag);
	/* Two ways, as small libraries lie side by side. */
	struct known_mapping *known = &lookup->mappings[hash >> (64 - LOOKUP_MAPPING_BITS) & ~1U];
	struct live_mapping found;

	for (size_t way = 0; way < 2; way++)
		if (known[way].tag == lookup->tag && addr >= known[way].addr &&
		    addr < known[way].end_addr)
			return &known[way];
	if (!live_code_find(lookup->code, lookup->pid, lookup->time_ns, addr, &found)) {
		lookup->misses |= MISS_MAPPING;
		return NULL;
	}
	known[1] = known[0];
	*known = (struct known_mapping){
		.tag = lookup->tag,
		.addr = found.addr,
		.end_addr = found.end_addr,
		.bias = found.file_offset - found.addr,
		.file = found.id.kind ? rule_client_file(lookup->rules, &found.id) : NULL,
		.is_anonymous = found.is_anonymous,
	};
	return known;
}

static bool is_known(struct live_lookup *lookup, enum answer answer)
{
	if (answer != ANSWER_KNOWN)
		lookup->misses |= answer == ANSWER_PENDING ? MISS_PENDING : MISS_FINAL;
	return answer == ANSWER_KNOWN;
}

static struct pc_info find(void *context, u64 pc, enum pc_kind kind)
{
	struct live_lookup *lookup = context;
	const struct known_mapping *mapping = mapping_find(lookup, pc - (kind == PC_RETURN));
	/* A walk only compares the locations of a leaf and a return address. */
	struct pc_info info = { .location = kind };
	enum answer answer = ANSWER_NONE;

	if (!mapping)
		return info;
	if (mapping->is_anonymous)
		return (struct pc_info){ &jit_rule, kind };
	/* A file without an identity may hold generated code, which only its names tell. */
	if (mapping->file)
		answer = rule_client_rule(lookup->rules, mapping->file, pc + mapping->bias, kind,
					  &info.rule);
	if (!is_known(lookup, answer))
		info.rule = &missing_rule;
	return info;
}

static enum call_kind call_before(void *context, u64 addr)
{
	struct live_lookup *lookup = context;
	const struct known_mapping *mapping = mapping_find(lookup, addr - 1);
	enum call_kind kind;

	if (!mapping)
		return CALL_NONE;
	if (!mapping->file ||
	    !is_known(lookup, rule_client_call_before(lookup->rules, mapping->file,
						      addr + mapping->bias, &kind)))
		return CALL_UNSEEN;
	return kind;
}

void live_lookup_init(struct live_lookup *lookup, struct live_code *code)
{
	*lookup = (struct live_lookup){
		.code = code,
		.rules = rule_client_new(live_code_rules(code)),
		.walk = { find, call_before, lookup, .rule_cache = g_new0(struct rule_cache, 1) },
	};
}

void live_lookup_deinit(struct live_lookup *lookup)
{
	ranges_deinit(&lookup->listed.ranges);
	g_free(lookup->walk.rule_cache);
	rule_client_free(lookup->rules);
}

void live_lookup_find_span(struct live_lookup *lookup, struct known_span *known)
{
	known->pid = lookup->pid;
	known->span = live_code_span(lookup->code, lookup->pid, lookup->time_ns);
	lookup->walk.stamp = known->span.stamp;
	/* Stamps count up from 1, and these down. */
	lookup->tag = known->span.stamp ?: --lookup->last_own_tag;
}

const struct code_set *live_lookup_code(struct live_lookup *lookup)
{
	if (lookup->listed_tag != lookup->tag) {
		lookup->listed_tag = lookup->tag;
		live_code_list(lookup->code, lookup->pid, lookup->time_ns, &lookup->listed.ranges);
		code_set_index(&lookup->listed);
	}
	return &lookup->listed;
}

/* The rule cache has no pointer into the client, so it may stay. */
void live_lookup_refresh(struct live_lookup *lookup)
{
	memset(lookup->spans, 0, sizeof(lookup->spans));
	if (rule_client_trim(lookup->rules))
		memset(lookup->mappings, 0, sizeof(lookup->mappings));
}
