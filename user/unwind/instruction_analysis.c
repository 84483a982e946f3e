// SPDX-License-Identifier: GPL-2.0-only
#include "unwind/instruction_analysis.h"

#include "unwind/code/code_path.h"
#include "unwind/code/function_start.h"

#define MAX_ENTRY_INSTRUCTIONS 48
#define MAX_PROLOGUE_INSTRUCTIONS 12
#define MAX_FIRST_CALL_INSTRUCTIONS 256
/* How far back the start of a function is sought, in bytes. */
#define NEAR_START 512
#define FAR_START (16 * KIB)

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

	return rule_of_exit(search, path, cfa_at_return(isa, path),
			    isa_has_link(isa) ? path->registers[last->return_register] :
						path_load(search, path, path->registers[isa->sp]),
			    rule);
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
					     const struct path *path, u8 reg,
					     const struct register_rule *cfa)
{
	s32 addend = 0;
	struct register_rule how = { REGISTER_SAVED, .offset = -search->isa->word_size };

	if (reg != search->isa->pc)
		how = find_original(search, path, (struct value){ .origin = reg }, &addend);
	if (addend)
		how = lost;
	if (how.kind == REGISTER_LOADED && cfa->kind == REGISTER_IN_REGISTER &&
	    how.base == cfa->base)
		how = (struct register_rule){ REGISTER_SAVED,
					      .offset = (s32)((u32)how.offset - (u32)cfa->offset) };
	how.reg = reg;
	return how;
}

static bool rule_since_start(const struct path_search *search, const struct path *path,
			     struct frame_rule *rule)
{
	const struct isa *isa = search->isa;
	struct value cfa = { isa->sp, (u32)isa_call_size(isa) };

	if (rebase(search, path, &cfa))
		rule->cfa = rule_from(REGISTER_IN_REGISTER, cfa);
	else
		rule->cfa = find_original(search, path, cfa, &rule->cfa_addend);
	for (u8 reg = 0; reg < isa->register_count; reg++)
		if (is_restored(isa, reg) &&
		    (reg == isa->pc ||
		     !value_equal(path->registers[reg], (struct value){ .origin = reg })))
			rule_add(rule, rule_of_original(search, path, reg, &rule->cfa));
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
 * By its first call, a prologue has saved the link register, or made up for the word that the call
 * to it has pushed. Code from the middle of a function does neither.
 */
static bool is_prologue(const struct code_span *code, u64 addr, u64 pc)
{
	u64 call_addr = first_call_after(code, addr) ?: first_call_after(code, pc);
	struct frame_rule rule;

	if (!call_addr || !rule_derive_from_start(code, addr, UINT64_MAX, call_addr, &rule))
		return false;
	if (isa_has_link(code->isa))
		return rule_find(&rule, code->isa->link) >= 0;
	return rule.cfa.kind == REGISTER_IN_REGISTER && rule.cfa.offset % CALL_ALIGNMENT == 0;
}

enum confidence rule_derive_from_prologue(const struct code_span *code, u64 pc, bool interrupted,
					  struct frame_rule *rule)
{
	static const u64 reaches[] = { NEAR_START, FAR_START };
	struct function_start starts[MAX_FUNCTION_STARTS];

	for (size_t i = 0; code->isa->word_size == sizeof(u64) && i < G_N_ELEMENTS(reaches); i++) {
		size_t count = function_starts_find(code, pc, reaches[i], starts);

		for (const struct function_start *start = starts; start < starts + count; start++) {
			enum confidence confidence;

			/* A return address may be the start of the next function. */
			if (!interrupted && start->addr == pc)
				continue;
			confidence =
				rule_derive_from_start(code, start->addr, UINT64_MAX, pc, rule);
			if (confidence && is_prologue(code, start->addr, pc))
				return interrupted && confidence == CONFIDENCE_LIKELY &&
						       !first_call_after(code, pc) ?
					       CONFIDENCE_NONE :
					       confidence;
			if (confidence && !start->may_be_inside)
				return CONFIDENCE_NONE;
		}
	}
	return CONFIDENCE_NONE;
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

/* Start-up code runs straight, makes a call or disowns its caller, and ends without returning. */
u64 entry_code_end(const struct code_span *code, u64 entry_addr)
{
	struct instruction instruction;
	u64 addr = entry_addr, called_addr = 0;
	bool is_start_up = false;

	for (int i = 0; i < MAX_ENTRY_INSTRUCTIONS; i++) {
		if (addr == called_addr)
			return addr;
		if (!code->isa->decode(code, addr, &instruction) || instruction.flow == FLOW_BRANCH)
			break;
		addr += instruction.size;
		is_start_up |= instruction.clobbered &
			       (REGISTER_BIT(code->isa->sp) | REGISTER_BIT(code->isa->link));
		if (instruction.flow == FLOW_CALL) {
			is_start_up = true;
			called_addr = instruction.target;
		} else if (instruction.flow != FLOW_NEXT) {
			return is_start_up && instruction.flow != FLOW_LEAVE ? addr : entry_addr;
		}
	}
	return entry_addr;
}
