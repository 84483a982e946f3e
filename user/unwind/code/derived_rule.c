// SPDX-License-Identifier: GPL-2.0-only
#include "unwind/code/derived_rule.h"

#include "unwind/code/prologue_search.h"

static bool function_find(const struct code_place *place, u64 *start_addr, u64 *end_addr)
{
	return place->find_function(place->context, place->pc - !place->interrupted, start_addr,
				    end_addr);
}

static enum confidence derive_from_symbol(const struct code_place *place, struct frame_rule *rule)
{
	u64 start_addr, end_addr;

	if (!function_find(place, &start_addr, &end_addr))
		return CONFIDENCE_NONE;
	return rule_derive_from_start(place->code, start_addr, end_addr, place->pc, rule);
}

static bool is_from_stack_pointers(const struct isa *isa, const struct frame_rule *rule)
{
	return rule->cfa.kind == REGISTER_IN_REGISTER &&
	       (rule->cfa.base == isa->sp || rule->cfa.base == isa->fp);
}

static bool derive_from_either_start(const struct code_place *place, struct frame_rule *rule)
{
	return derive_from_symbol(place, rule) ||
	       rule_derive_from_prologue(place->code, place->pc, place->interrupted, rule);
}

/* Whether the code before @pc gives a better rule, in @other, than @rule from the code after it. */
static bool is_better_from_start(const struct code_place *place, enum confidence confidence,
				 const struct frame_rule *rule, struct frame_rule *other)
{
	const struct isa *isa = place->code->isa;
	bool is_sure = confidence == CONFIDENCE_SURE;

	/* A call without a frame: the path may have run through all of the next function. */
	if (confidence && !place->interrupted && rule_is_frameless(isa, rule) &&
	    rule_derive_from_prologue(place->code, place->pc, false, other) >= CONFIDENCE_LIKELY)
		return true;
	if (is_sure && is_from_stack_pointers(isa, rule))
		return false;
	if (place->interrupted && rule_derive_in_switch(place->code, place->pc, other))
		return true;
	if (is_sure && rule->cfa.kind == REGISTER_IN_REGISTER)
		return false;
	/*
	 * A CFA from memory is doubtful: the path there may store it, through another register. But
	 * if there seems to be no frame to load it from, another function has jumped to this
	 * symbol.
	 */
	if (derive_from_symbol(place, other) >= MAX(confidence, CONFIDENCE_GUESSED))
		return !(is_sure && rule->cfa.base == isa->sp && rule_is_frameless(isa, other));
	return confidence <= CONFIDENCE_GUESSED &&
	       rule_derive_from_prologue(place->code, place->pc, place->interrupted, other) >
		       confidence;
}

bool rule_derive(const struct code_place *place, struct frame_rule *rule)
{
	enum confidence confidence =
		rule_derive_to_return(place->code, place->pc, place->interrupted, rule);
	struct frame_rule other;

	if (!is_better_from_start(place, confidence, rule, &other))
		return confidence;
	*rule = other;
	return true;
}

/* @rule is that of the path to the return, if there is one. */
static bool check_stated(const struct code_place *place, enum confidence confidence,
			 const struct frame_rule *stated, struct frame_rule *rule)
{
	bool never_returns = rule->flags & RULE_NEVER_RETURNS;

	if (place->interrupted)
		return rule_derive(place, rule);
	if (confidence == CONFIDENCE_SURE ||
	    rule_derive_from_prologue(place->code, place->pc, false, rule))
		return true;
	/* Assembly with wrong rules returns sooner or later. */
	*rule = *stated;
	return never_returns;
}

/* The same for code without stated rules: whichever of the two rule_derive() has passed over. */
static bool check_derived(const struct code_place *place, enum confidence confidence,
			  struct frame_rule *rule)
{
	struct frame_rule other;

	if (is_better_from_start(place, confidence, rule, &other)) {
		if (confidence >= CONFIDENCE_LIKELY)
			return true;
	} else if (!derive_from_either_start(place, &other)) {
		return place->interrupted && confidence == CONFIDENCE_SURE &&
		       rule_is_frameless(place->code->isa, rule);
	}
	*rule = other;
	return true;
}

bool rule_derive_second(const struct code_place *place, const struct frame_rule *stated,
			struct frame_rule *rule)
{
	bool is_found = place->interrupted && rule_derive_in_switch(place->code, place->pc, rule);
	u8 flags = RULE_IS_SECOND_OPINION;

	if (!is_found) {
		enum confidence confidence =
			rule_derive_to_return(place->code, place->pc, place->interrupted, rule);

		flags |= rule->flags;
		is_found = stated ? check_stated(place, confidence, stated, rule) :
				    check_derived(place, confidence, rule);
	}
	rule->flags |= flags;
	return is_found;
}

bool place_launches_fiber(const struct code_place *place, const struct frame_rule *stated)
{
	u64 start_addr, end_addr;
	struct launcher launcher;

	if (stated && (place->interrupted || stated->kind != RULE_STATED ||
		       stated->return_register != place->code->isa->link ||
		       !rule_is_frameless(place->code->isa, stated)))
		return false;
	launcher = launcher_at(place->code, place->pc, place->interrupted);
	return launcher.addr &&
	       (launcher.is_sure || stated ||
		(function_find(place, &start_addr, &end_addr) && start_addr >= launcher.addr));
}
