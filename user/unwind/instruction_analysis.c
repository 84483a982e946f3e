// SPDX-License-Identifier: GPL-2.0-only
#include "unwind/instruction_analysis.h"

#include "unwind/code/code_path.h"
#include "unwind/code/function_start.h"

#define MAX_ENTRY_INSTRUCTIONS 48
#define MAX_PROLOGUE_INSTRUCTIONS 12

static const struct register_rule lost = { REGISTER_LOST };

static bool is_register(const struct path_search *search, struct value value)
{
	return value.origin < search->isa->register_count;
}

static struct register_rule rule_from(enum register_rule_kind kind, struct value value)
{
	return (struct register_rule){ kind, .base = (u16)value.origin,
				       .offset = (s32)value.offset };
}

static struct register_rule rule_of_value(const struct path_search *search, struct value value,
					  struct value cfa)
{
	const struct value_origin *origin = value_origin(search, value);

	if (is_register(search, value))
		return rule_from(REGISTER_IN_REGISTER, value);
	if (!origin->is_load || value.offset)
		return lost;
	if (origin->addr.origin == cfa.origin)
		return (struct register_rule){ REGISTER_SAVED,
					       .offset = value_distance(cfa, origin->addr) };
	if (is_register(search, origin->addr))
		return rule_from(REGISTER_LOADED, origin->addr);
	return lost;
}

static bool describe_cfa(const struct path_search *search, struct value cfa,
			 struct frame_rule *rule)
{
	const struct value_origin *origin = value_origin(search, cfa);

	if (is_register(search, cfa)) {
		rule->cfa = rule_from(REGISTER_IN_REGISTER, cfa);
		return true;
	}
	rule->cfa = rule_from(REGISTER_LOADED, origin->addr);
	rule->cfa_addend = (s32)cfa.offset;
	return origin->is_load && is_register(search, origin->addr);
}

static bool is_restored(const struct isa *isa, u8 reg)
{
	return reg == isa->link || isa->preserved & REGISTER_BIT(reg);
}

static bool has_return_address(const struct frame_rule *rule)
{
	int index = rule_find(rule, rule->return_register);

	return index < 0 || rule->registers[index].kind != REGISTER_LOST;
}

static enum confidence confidence_of(const struct path *path)
{
	if (path->has_guessed)
		return CONFIDENCE_GUESSED;
	return path->may_have_strayed ? CONFIDENCE_LIKELY : CONFIDENCE_SURE;
}

/* @path has left its function, with @cfa as the stack pointer and for the address @to. */
static bool rule_of_exit(struct path_search *search, struct path *path, struct value cfa,
			 struct value to, struct frame_rule *rule)
{
	const struct isa *isa = search->isa;

	if (!describe_cfa(search, cfa, rule))
		return false;
	path->registers[isa->link] = to;
	for (u8 reg = 0; reg < isa->register_count; reg++) {
		struct register_rule how;

		if (!is_restored(isa, reg) ||
		    value_equal(path->registers[reg], (struct value){ .origin = reg }))
			continue;
		how = rule_of_value(search, path->registers[reg], cfa);
		how.reg = reg;
		rule_add(rule, how);
	}
	return has_return_address(rule);
}

static struct value cfa_at_return(const struct isa *isa, const struct path *path)
{
	return value_plus(path->registers[isa->sp], isa_call_size(isa));
}

static bool rule_at_return(struct path_search *search, struct path *path,
			   const struct instruction *last, struct frame_rule *rule)
{
	const struct isa *isa = search->isa;
	struct value cfa = cfa_at_return(isa, path);
	struct value to = isa_has_link(isa) ? path->registers[last->return_register] :
					      path_load(search, path, path->registers[isa->sp]);
	const struct value_origin *from = value_origin(search, to);

	/* V8's functions pop a varying number of arguments, and move their return address past
	 * them. */
	if (!isa_has_link(isa) && !is_register(search, cfa) &&
	    !value_origin(search, cfa)->is_load) {
		if (is_register(search, to))
			cfa = (struct value){ isa->sp };
		else if (from->is_load && from->addr.origin != cfa.origin)
			cfa = value_plus(from->addr, isa->word_size);
	}
	return rule_of_exit(search, path, cfa, to, rule);
}

/* Restates @value as an offset from what a register holds at the end of @path. */
static bool rebase(const struct path_search *search, const struct path *path, struct value *value)
{
	const struct isa *isa = search->isa;

	/* The frame pointer is best, as it also holds after a loop that moves the stack pointer. */
	for (int i = -2; i < isa->register_count; i++) {
		u8 reg = i == -2 ? isa->fp : i == -1 ? isa->sp : (u8)i;

		if (path->registers[reg].origin == value->origin) {
			*value = (struct value){ reg, value->offset - path->registers[reg].offset };
			return true;
		}
	}
	return false;
}

/* Where a value from the function's start is now. What is found there needs *@addend added. */
static struct register_rule find_original(const struct path_search *search, const struct path *path,
					  struct value value, s32 *addend)
{
	for (const struct store *at = path->stores; at < path->stores + path->store_count; at++) {
		struct value addr = at->addr;

		*addend = value_distance(at->value, value);
		if (at->value.origin == value.origin && rebase(search, path, &addr))
			return rule_from(REGISTER_LOADED, addr);
	}
	*addend = 0;
	return rebase(search, path, &value) ? rule_from(REGISTER_IN_REGISTER, value) : lost;
}

static struct register_rule rule_of_original(const struct path_search *search,
					     const struct path *path, u8 reg)
{
	const struct isa *isa = search->isa;
	struct value cfa = { isa->sp, (u32)isa_call_size(isa) }, original = { .origin = reg };
	struct register_rule how;
	s32 addend;

	if (reg == isa->pc)
		return (struct register_rule){ REGISTER_SAVED, reg, .offset = -isa->word_size };
	for (const struct store *at = path->stores; at < path->stores + path->store_count; at++)
		if (value_equal(at->value, original) && at->addr.origin == cfa.origin)
			return (struct register_rule){ REGISTER_SAVED, reg,
						       .offset = value_distance(cfa, at->addr) };
	how = find_original(search, path, original, &addend);
	how = addend ? lost : how;
	how.reg = reg;
	return how;
}

static bool rule_since_start(const struct path_search *search, const struct path *path,
			     struct frame_rule *rule)
{
	const struct isa *isa = search->isa;
	struct value cfa = { isa->sp, (u32)isa_call_size(isa) };
	struct value rebased = cfa;

	/* Any other register that has the old stack pointer may lose it in a loop. */
	if (rebase(search, path, &rebased) &&
	    (rebased.origin == isa->sp || rebased.origin == isa->fp))
		rule->cfa = rule_from(REGISTER_IN_REGISTER, rebased);
	else
		rule->cfa = find_original(search, path, cfa, &rule->cfa_addend);
	for (u8 reg = 0; reg < isa->register_count; reg++) {
		struct register_rule how;

		if (!is_restored(isa, reg))
			continue;
		how = rule_of_original(search, path, reg);
		/* Another path to here may have changed a register that this one has only saved. */
		if ((how.kind == REGISTER_SAVED && how.offset < 0) ||
		    !value_equal(path->registers[reg], (struct value){ .origin = reg }))
			rule_add(rule, how);
	}
	return rule->cfa.kind != REGISTER_LOST && has_return_address(rule);
}

static struct frame_rule rule_begin(const struct isa *isa, const struct path *path)
{
	return (struct frame_rule){ .kind = path->has_guessed ? RULE_GUESSED : RULE_DERIVED,
				    .return_register = isa->link };
}

enum confidence rule_derive_to_return(const struct code_span *code, u64 pc, bool interrupted,
				      struct frame_rule *rule)
{
	g_auto(PathSearch) search = { code, .end_addr = UINT64_MAX, .goal_addr = GOAL_RETURN };
	const struct isa *isa = code->isa;
	struct instruction last;
	bool may_return = false;

	path_search_begin(&search, pc, !interrupted);
	for (;;) {
		g_autofree struct path *path = path_search_next(&search, &last);

		if (!path)
			break;
		if (path_has_strayed(&search, path, cfa_at_return(isa, path)))
			continue;
		*rule = rule_begin(isa, path);
		/* After a call, the link register holds nothing that leads out. */
		if (rule_at_return(&search, path, &last, rule) &&
		    (interrupted || rule_find(rule, rule->return_register) >= 0))
			return confidence_of(path);
		may_return |= !path->has_called || (!isa_has_link(isa) && !path->may_have_strayed);
	}
	*rule = (struct frame_rule){
		.kind = RULE_NONE,
		.flags = may_return || search.is_incomplete ? 0 : RULE_NEVER_RETURNS,
	};
	return CONFIDENCE_NONE;
}

enum confidence rule_derive_from_start(const struct code_span *code, u64 start_addr, u64 end_addr,
				       u64 pc, struct frame_rule *rule)
{
	g_auto(PathSearch) search = { code, .start_addr = start_addr, .end_addr = end_addr,
				      .goal_addr = pc };
	struct instruction last;

	path_search_begin(&search, start_addr, false);
	for (;;) {
		g_autofree struct path *path = path_search_next(&search, &last);

		if (!path)
			return CONFIDENCE_NONE;
		*rule = rule_begin(code->isa, path);
		if (rule_since_start(&search, path, rule))
			return confidence_of(path);
	}
}

/* The state of the straight code at @start_addr when it has come to @pc. For g_free(). */
static struct path *straight_run(struct path_search *search, u64 start_addr, u64 pc)
{
	struct instruction last;

	search->end_addr = UINT64_MAX;
	search->goal_addr = pc;
	path_search_begin(search, start_addr, false);
	return path_search_next(search, &last);
}

/* Whether the code from @start_addr to @last_addr saves its caller's context and takes another. */
static bool is_context_switch(const struct code_span *code, u64 start_addr, u64 last_addr)
{
	g_auto(PathSearch) search = { code };
	g_autofree struct path *path = straight_run(&search, start_addr, last_addr);
	const struct isa *isa = code->isa;
	u64 saved = 0;
	struct value sp;

	if (!path)
		return false;
	for (const struct store *at = path->stores; at < path->stores + path->store_count; at++)
		if (is_register(&search, at->value))
			saved |= REGISTER_BIT(at->value.origin);
	sp = path->registers[isa->sp];
	if (value_origin(&search, sp)->is_load)
		sp = value_origin(&search, sp)->addr;
	return !(isa->preserved & ~saved) && is_register(&search, sp) && sp.origin != isa->sp &&
	       !(isa->preserved & REGISTER_BIT(sp.origin));
}

static bool has_switched(const struct code_span *code, u64 start_addr, u64 pc)
{
	g_auto(PathSearch) search = { code };
	g_autofree struct path *path = straight_run(&search, start_addr, pc);

	return path && path->registers[code->isa->sp].origin != code->isa->sp;
}

/* Once on the other stack, the switch returns by whatever jump it ends with. */
static bool rule_after_switch(const struct code_span *code, u64 pc, u64 last_addr,
			      const struct instruction *last, struct frame_rule *rule)
{
	g_auto(PathSearch) search = { code };
	g_autofree struct path *path = straight_run(&search, pc, last_addr);

	if (!path || (!last->is_return && last->jump_register == NO_REGISTER))
		return false;
	*rule = rule_begin(code->isa, path);
	return last->is_return ? rule_at_return(&search, path, last, rule) :
				 rule_of_exit(&search, path, path->registers[code->isa->sp],
					      path->registers[last->jump_register], rule);
}

bool rule_derive_in_switch(const struct code_span *code, u64 pc, struct frame_rule *rule)
{
	u64 start_addr = straight_function_start(code, pc), last_addr = pc;
	struct instruction last = {};

	if (!start_addr)
		return false;
	while (code->isa->decode(code, last_addr, &last) && last.flow == FLOW_NEXT)
		last_addr += last.size;
	if (!is_context_switch(code, start_addr, last_addr))
		return false;
	if (has_switched(code, start_addr, pc)) {
		if (!rule_after_switch(code, pc, last_addr, &last, rule))
			*rule = (struct frame_rule){ .kind = RULE_NONE };
		return true;
	}
	return rule_derive_from_start(code, start_addr, UINT64_MAX, pc, rule);
}

static bool changes_frame(const struct isa *isa, const struct instruction *instruction)
{
	for (u8 i = 0; i < instruction->effect_count; i++) {
		const struct register_effect *effect = &instruction->effects[i];

		if (effect->kind != EFFECT_STORE &&
		    (effect->reg == isa->sp || effect->reg == isa->fp || effect->reg == isa->link))
			return true;
	}
	return instruction->clobbered & REGISTER_BIT(isa->sp);
}

bool code_is_near_frame_change(const struct code_span *code, u64 pc)
{
	struct instruction at;
	u64 addr = pc;

	for (int i = 0; i < MAX_PROLOGUE_INSTRUCTIONS && code->isa->decode(code, addr, &at) &&
			(!i || at.flow == FLOW_NEXT);
	     i++, addr -= at.size)
		if (changes_frame(code->isa, &at))
			return true;
	/* Look ahead too: for a return with no frame left, or a prologue after a landing pad. */
	addr = pc;
	for (int i = 0; i < MAX_PROLOGUE_INSTRUCTIONS && code->isa->decode(code, addr, &at);
	     i++, addr += at.size)
		if (at.flow != FLOW_NEXT || (i == 1 && changes_frame(code->isa, &at)))
			return at.flow == FLOW_LEAVE || at.flow == FLOW_NEXT;
	return false;
}

/*
 * Start-up code runs straight through at least one call, and ends without returning. If it begins
 * by zeroing the frame pointer, it may also end with a call, or have none.
 */
u64 entry_code_end(const struct code_span *code, u64 entry_addr)
{
	u64 addr = entry_addr, called_addr = 0, end_addr = entry_addr;
	bool has_called = false, has_pushed = false, is_outermost = false;
	struct instruction at;

	for (int i = 0; i < MAX_ENTRY_INSTRUCTIONS; i++) {
		if (addr == called_addr)
			return addr;
		if (!code->isa->decode(code, addr, &at) || at.flow == FLOW_BRANCH)
			break;
		addr += at.size;
		has_pushed |= instruction_writes(&at, code->isa->sp);
		is_outermost |= !has_pushed && at.sets_constant && !at.constant &&
				instruction_writes(&at, code->isa->fp);
		if (at.flow == FLOW_CALL) {
			has_called = true;
			called_addr = at.target;
			end_addr = is_outermost ? addr : end_addr;
		} else if (at.flow != FLOW_NEXT) {
			return (has_called || is_outermost) && at.flow != FLOW_LEAVE ? addr :
										       end_addr;
		}
	}
	return end_addr;
}
