// SPDX-License-Identifier: GPL-2.0-only
#include "unwind/instruction_analysis.h"

#include "base/table.h"

#define MAX_INSTRUCTIONS 4096
#define MAX_ENTRY_INSTRUCTIONS 48
#define MAX_PROLOGUE_INSTRUCTIONS 12
#define MAX_STORES 24
#define STACK_ALIGNMENT 16

/* Paths across these are tried later: a call may never return, and a jump's target is a guess. */
#define CALL_COST 1
#define SWITCH_COST MAX_INSTRUCTIONS

/*
 * The code is run on symbolic values. Each is an offset from an origin, a number that is not known.
 * The first origins are what the registers held where the analysis began.
 */
struct value {
	u32 origin;
	u32 offset;
};

struct value_origin {
	bool is_load; /* from @addr, as memory was at the beginning; otherwise anything */
	struct value addr;
};

struct store {
	struct value addr;
	struct value value;
};

/* One way through the branches of the code, and the state that it has reached. */
struct path {
	u64 addr;
	u32 cost;
	u32 store_count;
	bool after_call;
	bool may_have_strayed; /* past a call that never returns, into the next function */
	struct value stray_sp;
	struct value registers[ISA_MAX_REGISTERS];
	struct store stores[MAX_STORES];
};

struct analysis {
	const struct code_span *code;
	const struct isa *isa;
	u64 start_addr; /* paths stay within these */
	u64 end_addr;
	u64 goal_addr; /* where they are to get; UINT64_MAX for out of the function */
	GArray *origins;
	GQueue paths; /* waiting, cheapest first */
	struct table visited;
};

static const struct register_rule lost = { REGISTER_LOST };

static struct value plus(struct value value, s32 offset)
{
	return (struct value){ value.origin, value.offset + (u32)offset };
}

static bool value_equal(struct value a, struct value b)
{
	return a.origin == b.origin && a.offset == b.offset;
}

static s32 distance(struct value from, struct value to)
{
	return (s32)(to.offset - from.offset);
}

static struct value new_value(struct analysis *analysis, struct value_origin origin)
{
	g_array_append_val(analysis->origins, origin);
	return (struct value){ .origin = analysis->origins->len - 1 };
}

static struct value unknown_value(struct analysis *analysis)
{
	return new_value(analysis, (struct value_origin){ 0 });
}

static const struct value_origin *origin_of(const struct analysis *analysis, struct value value)
{
	return &g_array_index(analysis->origins, struct value_origin, value.origin);
}

static struct store *find_store(struct path *path, struct value addr)
{
	for (u32 i = 0; i < path->store_count; i++)
		if (value_equal(path->stores[i].addr, addr))
			return &path->stores[i];
	return NULL;
}

static struct value load(struct analysis *analysis, struct path *path, struct value addr)
{
	const struct store *store = find_store(path, addr);

	return store ? store->value :
		       new_value(analysis, (struct value_origin){ .is_load = true, .addr = addr });
}

/* Past MAX_STORES, new stores are dropped: those of the prologue matter, and come first. */
static void store(struct path *path, struct value addr, struct value value)
{
	struct store *slot = find_store(path, addr);

	if (!slot && path->store_count < MAX_STORES)
		slot = &path->stores[path->store_count++];
	if (slot)
		*slot = (struct store){ addr, value };
}

static void clobber(struct analysis *analysis, struct path *path, u64 registers)
{
	for (u8 reg = 0; reg < analysis->isa->register_count; reg++)
		if (registers & REGISTER_BIT(reg))
			path->registers[reg] = unknown_value(analysis);
}

static void apply(struct analysis *analysis, struct path *path,
		  const struct instruction *instruction)
{
	for (u8 i = 0; i < instruction->effect_count; i++) {
		const struct register_effect *effect = &instruction->effects[i];
		struct value addr = plus(path->registers[effect->base], effect->offset);

		if (effect->kind == EFFECT_MOVE)
			path->registers[effect->reg] = addr;
		else if (effect->kind == EFFECT_LOAD)
			path->registers[effect->reg] = load(analysis, path, addr);
		else if (effect->reg == NO_REGISTER)
			store(path, addr, unknown_value(analysis));
		else
			store(path, addr, path->registers[effect->reg]);
	}
	clobber(analysis, path, instruction->clobbered);
}

static int cost_compare(const void *waiting, const void *added, void *unused)
{
	return ((const struct path *)waiting)->cost <= ((const struct path *)added)->cost ? -1 : 1;
}

static void postpone(struct analysis *analysis, const struct path *path, u64 addr, u32 cost)
{
	struct path *waiting = g_memdup2(path, sizeof(*path));

	waiting->addr = addr;
	waiting->cost += cost;
	g_queue_insert_sorted(&analysis->paths, waiting, cost_compare, NULL);
}

/* The stack is aligned at every call. A path that has run into the next function is a word off. */
static bool has_strayed(const struct path *path, struct value aligned)
{
	return path->may_have_strayed && path->stray_sp.origin == aligned.origin &&
	       distance(path->stray_sp, aligned) % STACK_ALIGNMENT;
}

static bool fetch(struct analysis *analysis, struct path *path, struct instruction *instruction)
{
	if (path->addr < analysis->start_addr || path->addr >= analysis->end_addr ||
	    analysis->visited.count >= MAX_INSTRUCTIONS ||
	    table_get(&analysis->visited, path->addr) ||
	    !analysis->isa->decode(analysis->code, path->addr, instruction))
		return false;
	table_put(&analysis->visited, path->addr, 1);
	if (path->after_call && has_strayed(path, path->registers[analysis->isa->sp]))
		return false;
	if (path->after_call &&
	    (instruction->may_start_function || path->addr % STACK_ALIGNMENT == 0)) {
		path->may_have_strayed = true;
		path->stray_sp = path->registers[analysis->isa->sp];
	}
	path->after_call = false;
	return true;
}

/* Whether @path gets to the goal. Others that branch off it are left waiting. */
static bool run(struct analysis *analysis, struct path *path, struct instruction *last)
{
	const struct isa *isa = analysis->isa;

	while (path->addr != analysis->goal_addr) {
		if (!fetch(analysis, path, last))
			return false;
		apply(analysis, path, last);
		path->addr += last->size;
		switch ((enum flow)last->flow) {
		case FLOW_NEXT:
			break;
		case FLOW_JUMP:
			path->addr = last->target;
			break;
		case FLOW_BRANCH:
			postpone(analysis, path, last->target, 0);
			break;
		case FLOW_CALL:
			clobber(analysis, path, ~(isa->preserved | REGISTER_BIT(isa->sp)));
			path->after_call = true;
			postpone(analysis, path, path->addr, CALL_COST);
			return false;
		case FLOW_SWITCH:
			postpone(analysis, path, path->addr, SWITCH_COST);
			return false;
		case FLOW_LEAVE:
			return analysis->goal_addr == UINT64_MAX;
		case FLOW_STOP:
			return false;
		}
	}
	return true;
}

static bool is_register(const struct analysis *analysis, struct value value)
{
	return value.origin < analysis->isa->register_count;
}

static struct register_rule rule_from(enum register_rule_kind kind, struct value value)
{
	return (struct register_rule){ kind, .base = (u16)value.origin,
				       .offset = (s32)value.offset };
}

static struct register_rule rule_of_value(const struct analysis *analysis, struct value value,
					  struct value cfa)
{
	const struct value_origin *origin = origin_of(analysis, value);

	if (is_register(analysis, value))
		return rule_from(REGISTER_IN_REGISTER, value);
	if (!origin->is_load || value.offset)
		return lost;
	if (origin->addr.origin == cfa.origin)
		return (struct register_rule){ REGISTER_SAVED,
					       .offset = distance(cfa, origin->addr) };
	if (is_register(analysis, origin->addr))
		return rule_from(REGISTER_LOADED, origin->addr);
	return lost;
}

static bool describe_cfa(const struct analysis *analysis, struct value cfa, struct frame_rule *rule)
{
	const struct value_origin *origin = origin_of(analysis, cfa);

	if (is_register(analysis, cfa)) {
		rule->cfa = rule_from(REGISTER_IN_REGISTER, cfa);
		return true;
	}
	rule->cfa = rule_from(REGISTER_LOADED, origin->addr);
	rule->cfa_addend = (s32)cfa.offset;
	return origin->is_load && is_register(analysis, origin->addr);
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
	if (path->cost >= SWITCH_COST)
		return CONFIDENCE_GUESSED;
	return path->may_have_strayed ? CONFIDENCE_LIKELY : CONFIDENCE_SURE;
}

static bool rule_at_return(struct analysis *analysis, struct path *path, u8 return_register,
			   struct frame_rule *rule)
{
	const struct isa *isa = analysis->isa;
	struct value sp = path->registers[isa->sp], cfa = plus(sp, isa_call_size(isa));

	if (has_strayed(path, cfa) || !describe_cfa(analysis, cfa, rule))
		return false;
	path->registers[isa->link] =
		isa_has_link(isa) ? path->registers[return_register] : load(analysis, path, sp);
	for (u8 reg = 0; reg < isa->register_count; reg++) {
		struct register_rule how;

		if (!is_restored(isa, reg) ||
		    value_equal(path->registers[reg], (struct value){ .origin = reg }))
			continue;
		how = rule_of_value(analysis, path->registers[reg], cfa);
		how.reg = reg;
		rule_add(rule, how);
	}
	return has_return_address(rule);
}

/* Restates @value as an offset from what a register holds at the end of @path. */
static bool rebase(const struct analysis *analysis, const struct path *path, struct value *value)
{
	const struct isa *isa = analysis->isa;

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
static struct register_rule find_original(const struct analysis *analysis, const struct path *path,
					  struct value value, s32 *addend)
{
	for (const struct store *at = path->stores; at < path->stores + path->store_count; at++) {
		struct value addr = at->addr;

		*addend = distance(at->value, value);
		if (at->value.origin == value.origin && rebase(analysis, path, &addr))
			return rule_from(REGISTER_LOADED, addr);
	}
	*addend = 0;
	return rebase(analysis, path, &value) ? rule_from(REGISTER_IN_REGISTER, value) : lost;
}

static struct register_rule rule_of_original(const struct analysis *analysis,
					     const struct path *path, u8 reg,
					     const struct register_rule *cfa)
{
	s32 addend = 0;
	struct register_rule how = { REGISTER_SAVED, .offset = -analysis->isa->word_size };

	if (reg != analysis->isa->pc)
		how = find_original(analysis, path, (struct value){ .origin = reg }, &addend);
	if (addend)
		how = lost;
	if (how.kind == REGISTER_LOADED && cfa->kind == REGISTER_IN_REGISTER &&
	    how.base == cfa->base)
		how = (struct register_rule){ REGISTER_SAVED,
					      .offset = (s32)((u32)how.offset - (u32)cfa->offset) };
	how.reg = reg;
	return how;
}

static bool rule_since_start(const struct analysis *analysis, const struct path *path,
			     struct frame_rule *rule)
{
	const struct isa *isa = analysis->isa;
	struct value cfa = { isa->sp, (u32)isa_call_size(isa) };

	if (rebase(analysis, path, &cfa))
		rule->cfa = rule_from(REGISTER_IN_REGISTER, cfa);
	else
		rule->cfa = find_original(analysis, path, cfa, &rule->cfa_addend);
	for (u8 reg = 0; reg < isa->register_count; reg++)
		if (is_restored(isa, reg) &&
		    (reg == isa->pc ||
		     !value_equal(path->registers[reg], (struct value){ .origin = reg })))
			rule_add(rule, rule_of_original(analysis, path, reg, &rule->cfa));
	return rule->cfa.kind != REGISTER_LOST && has_return_address(rule);
}

/* Tries the paths from @addr, cheapest first, until one gets to the goal and yields a rule. */
static enum confidence derive(struct analysis *analysis, u64 addr, bool after_call,
			      struct frame_rule *rule)
{
	struct path first = { .after_call = after_call }, *path;
	enum confidence confidence = CONFIDENCE_NONE;
	struct instruction last = { 0 };

	analysis->origins = g_array_new(false, false, sizeof(struct value_origin));
	clobber(analysis, &first, UINT64_MAX);
	postpone(analysis, &first, addr, 0);
	for (; !confidence && (path = g_queue_pop_head(&analysis->paths)); g_free(path)) {
		if (!run(analysis, path, &last))
			continue;
		*rule = (struct frame_rule){ .kind = path->cost < SWITCH_COST ? RULE_DERIVED :
										RULE_GUESSED,
					     .return_register = analysis->isa->link };
		if (analysis->goal_addr == UINT64_MAX ?
			    rule_at_return(analysis, path, last.return_register, rule) :
			    rule_since_start(analysis, path, rule))
			confidence = confidence_of(path);
		/* After a call, the link register holds nothing that leads out. */
		if (after_call && rule_find(rule, rule->return_register) < 0)
			confidence = CONFIDENCE_NONE;
	}
	g_array_unref(analysis->origins);
	g_queue_clear_full(&analysis->paths, g_free);
	table_deinit(&analysis->visited);
	return confidence;
}

enum confidence rule_derive_to_return(const struct code_span *code, u64 pc, bool interrupted,
				      struct frame_rule *rule)
{
	struct analysis analysis = { code, code->isa, 0, UINT64_MAX, .goal_addr = UINT64_MAX };

	return derive(&analysis, pc, !interrupted, rule);
}

enum confidence rule_derive_from_start(const struct code_span *code, u64 start_addr, u64 end_addr,
				       u64 pc, struct frame_rule *rule)
{
	struct analysis analysis = { code, code->isa, start_addr, end_addr, .goal_addr = pc };

	return derive(&analysis, start_addr, false, rule);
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

/* Start-up code runs straight through at least one call, and ends without returning. */
u64 entry_code_end(const struct code_span *code, u64 entry_addr)
{
	struct instruction instruction;
	u64 addr = entry_addr, called_addr = 0;
	bool has_called = false;

	for (int i = 0; i < MAX_ENTRY_INSTRUCTIONS; i++) {
		if (addr == called_addr)
			return addr;
		if (!code->isa->decode(code, addr, &instruction) || instruction.flow == FLOW_BRANCH)
			break;
		addr += instruction.size;
		if (instruction.flow == FLOW_CALL) {
			has_called = true;
			called_addr = instruction.target;
		} else if (instruction.flow != FLOW_NEXT) {
			return has_called && instruction.flow != FLOW_LEAVE ? addr : entry_addr;
		}
	}
	return entry_addr;
}
