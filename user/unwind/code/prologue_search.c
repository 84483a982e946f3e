// SPDX-License-Identifier: GPL-2.0-only
#include "unwind/code/prologue_search.h"

#include "unwind/code/function_start.h"

#define MAX_FIRST_CALL_INSTRUCTIONS 256
/* How far back the start of a function is sought, in bytes. */
#define NEAR_START 512
#define FAR_START (16 * KIB)
#define MAX_LAUNCHER_INSTRUCTIONS 12

/* The first call that the code at @addr comes to if it takes no branch; or 0. */
static u64 first_call_after(const struct code_span *code, u64 addr)
{
	struct instruction at;

	for (int i = 0; i < MAX_FIRST_CALL_INSTRUCTIONS && code->isa->decode(code, addr, &at);
	     i++) {
		if (at.flow == FLOW_CALL)
			return addr;
		if (at.flow != FLOW_NEXT && at.flow != FLOW_BRANCH && at.flow != FLOW_JUMP)
			break;
		addr = at.flow == FLOW_JUMP ? at.target : addr + at.size;
	}
	return 0;
}

/*
 * By any call, a prologue has saved the link register, or made up for the word that the call
 * to it has pushed. Code from the middle of a function does neither.
 */
static bool is_prologue(const struct code_span *code, u64 addr, u64 call_addr)
{
	struct frame_rule rule;

	if (!call_addr || !rule_derive_from_start(code, addr, UINT64_MAX, call_addr, &rule))
		return false;
	if (isa_has_link(code->isa))
		return rule_find(&rule, code->isa->link) >= 0;
	return rule.cfa.kind == REGISTER_IN_REGISTER && rule.cfa.offset % CALL_ALIGNMENT == 0;
}

/* Tries the prologues within @reach of @pc, from the nearest on. True if that settles it. */
static bool prologues_try(const struct code_span *code, u64 pc, bool interrupted, u64 reach,
			  enum confidence *confidence, struct frame_rule *rule)
{
	struct function_start starts[MAX_FUNCTION_STARTS];
	size_t count = function_starts_find(code, pc, reach, starts);
	u64 call_addr = interrupted ? first_call_after(code, pc) : pc;

	for (const struct function_start *start = starts; start < starts + count; start++) {
		/* A return address may be the start of the next function. */
		if (!interrupted && start->addr == pc)
			continue;
		*confidence = rule_derive_from_start(code, start->addr, UINT64_MAX, pc, rule);
		if (!*confidence)
			continue;
		/* Without a call ahead, nothing shows whether the path has strayed. */
		if (is_prologue(code, start->addr, call_addr) ||
		    (*confidence == CONFIDENCE_SURE &&
		     is_prologue(code, start->addr, first_call_after(code, start->addr))))
			return true;
		*confidence = CONFIDENCE_NONE;
		if (!start->may_be_inside)
			return true;
	}
	return false;
}

enum confidence rule_derive_from_prologue(const struct code_span *code, u64 pc, bool interrupted,
					  struct frame_rule *rule)
{
	enum confidence confidence = CONFIDENCE_NONE;

	if (code->isa->word_size == sizeof(u64) &&
	    !prologues_try(code, pc, interrupted, NEAR_START, &confidence, rule))
		prologues_try(code, pc, interrupted, FAR_START, &confidence, rule);
	return confidence;
}

static bool is_reached_from_prologue(const struct code_span *code, u64 addr)
{
	struct function_start starts[MAX_FUNCTION_STARTS];
	size_t count = function_starts_find(code, addr, FAR_START, starts);
	struct frame_rule rule;

	for (const struct function_start *start = starts; start < starts + count; start++)
		if (start->addr != addr && rule_derive_from_start(code, start->addr, UINT64_MAX,
								  addr, &rule) == CONFIDENCE_SURE)
			return true;
	return false;
}

/* Moves @addr to the first instruction that does not run on, if that is near. */
static bool straight_skip(const struct code_span *code, u64 *addr, struct instruction *at)
{
	for (int i = 0; i < MAX_LAUNCHER_INSTRUCTIONS && code->isa->decode(code, *addr, at); i++) {
		if (at->flow != FLOW_NEXT)
			return true;
		*addr += at->size;
	}
	return false;
}

/* Whether the code after the call that ends at @addr gives up at once. */
static bool gives_up(const struct code_span *code, u64 addr)
{
	struct frame_rule rule;
	struct instruction at;
	u64 end_addr = addr;

	if (!straight_skip(code, &end_addr, &at))
		return false;
	return at.flow == FLOW_STOP ||
	       (at.flow == FLOW_CALL && !rule_derive_to_return(code, addr, false, &rule) &&
		rule.flags & RULE_NEVER_RETURNS);
}

struct launcher launcher_at(const struct code_span *code, u64 pc, bool interrupted)
{
	u64 return_addr = pc, start_addr, call_addr;
	struct frame_rule rule;
	struct instruction at;

	if (code->isa->word_size != sizeof(u64))
		return (struct launcher){};
	if (interrupted) {
		if (!straight_skip(code, &return_addr, &at) || at.flow != FLOW_CALL)
			return (struct launcher){};
		return_addr += at.size;
	}
	if (!gives_up(code, return_addr))
		return (struct launcher){};
	call_addr = start_addr = run_start_before_call(code, return_addr);
	if (!start_addr || !straight_skip(code, &call_addr, &at) ||
	    is_prologue(code, start_addr, call_addr))
		return (struct launcher){};
	/* A compiler may leave the stack as it is for a function that it knows, on x86. */
	if (at.target && !isa_has_link(code->isa) &&
	    rule_derive_from_start(code, start_addr, UINT64_MAX, call_addr, &rule))
		return (struct launcher){};
	return (struct launcher){ start_addr,
				  !at.target && !is_reached_from_prologue(code, start_addr) };
}
