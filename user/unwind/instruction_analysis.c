// SPDX-License-Identifier: GPL-2.0-only
#include "unwind/instruction_analysis.h"

#include "base/table.h"

#define MAX_INSTRUCTIONS 4096
#define MAX_ENTRY_INSTRUCTIONS 48
#define MAX_PROLOGUE_INSTRUCTIONS 12
#define MAX_STORES 24
#define STACK_ALIGNMENT 16

/* A call may never return, and what follows an indirect jump is only likely to be a target. */
#define CALL_COST 1
#define SWITCH_COST MAX_INSTRUCTIONS

/* An offset from an origin. The first origins are the registers where the trace began. */
struct value {
	u32 origin;
	u32 offset;
};

struct origin {
	bool is_load; /* of the stack as it was where the trace began; otherwise unknown */
	struct value addr;
};

struct store {
	struct value addr;
	struct value value;
};

struct path {
	u64 addr;
	u32 cost;
	u32 store_count;
	bool after_call;
	bool may_have_strayed; /* from a call that never returns into the next function */
	struct value stray_sp;
	struct value registers[ISA_MAX_REGISTERS];
	struct store stores[MAX_STORES];
};

struct trace {
	const struct code *code;
	const struct isa *isa;
	GArray *origins;
	GQueue paths; /* waiting, cheapest first */
	struct table visited;
	u64 start_addr; /* paths stay within these */
	u64 end_addr;
};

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

static struct value new_value(struct trace *trace, struct origin origin)
{
	g_array_append_val(trace->origins, origin);
	return (struct value){ .origin = trace->origins->len - 1 };
}

static struct value unknown_value(struct trace *trace)
{
	return new_value(trace, (struct origin){ 0 });
}

static const struct origin *origin_of(const struct trace *trace, struct value value)
{
	return &g_array_index(trace->origins, struct origin, value.origin);
}

static struct store *find_store(struct path *path, struct value addr)
{
	for (u32 i = 0; i < path->store_count; i++)
		if (value_equal(path->stores[i].addr, addr))
			return &path->stores[i];
	return NULL;
}

static struct value load(struct trace *trace, struct path *path, struct value addr)
{
	const struct store *store = find_store(path, addr);

	return store ? store->value :
		       new_value(trace, (struct origin){ .is_load = true, .addr = addr });
}

/* A prologue's stores come first, so it is the later ones that are dropped. */
static void store(struct path *path, struct value addr, struct value value)
{
	struct store *slot = find_store(path, addr);

	if (!slot && path->store_count < MAX_STORES)
		slot = &path->stores[path->store_count++];
	if (slot)
		*slot = (struct store){ addr, value };
}

static void clobber(struct trace *trace, struct path *path, u64 registers)
{
	for (u8 reg = 0; reg < trace->isa->register_count; reg++)
		if (registers & REGISTER_BIT(reg))
			path->registers[reg] = unknown_value(trace);
}

static void apply(struct trace *trace, struct path *path, const struct instruction *instruction)
{
	for (u8 i = 0; i < instruction->effect_count; i++) {
		const struct effect *effect = &instruction->effects[i];
		struct value addr = plus(path->registers[effect->base], effect->offset);

		if (effect->kind == EFFECT_MOVE)
			path->registers[effect->reg] = addr;
		else if (effect->kind == EFFECT_LOAD)
			path->registers[effect->reg] = load(trace, path, addr);
		else if (effect->reg == NO_REGISTER)
			store(path, addr, unknown_value(trace));
		else
			store(path, addr, path->registers[effect->reg]);
	}
	clobber(trace, path, instruction->clobbered);
}

static int compare_costs(const void *waiting, const void *added, void *unused)
{
	return ((const struct path *)waiting)->cost <= ((const struct path *)added)->cost ? -1 : 1;
}

static void postpone(struct trace *trace, const struct path *path, u64 addr, u32 cost)
{
	struct path *later = g_memdup2(path, sizeof(*path));

	later->addr = addr;
	later->cost += cost;
	g_queue_insert_sorted(&trace->paths, later, compare_costs, NULL);
}

static void trace_init(struct trace *trace, const struct code *code, u64 addr, bool after_call)
{
	struct path first = { .after_call = after_call };

	*trace = (struct trace){
		.code = code,
		.isa = code->isa,
		.origins = g_array_new(false, false, sizeof(struct origin)),
		.end_addr = UINT64_MAX,
	};
	clobber(trace, &first, UINT64_MAX);
	postpone(trace, &first, addr, 0);
}

static void trace_deinit(struct trace *trace)
{
	g_array_unref(trace->origins);
	g_queue_clear_full(&trace->paths, g_free);
	table_deinit(&trace->visited);
}

/* A function keeps the stack aligned at its calls. In the next one, all is off by a word. */
static bool has_strayed(const struct path *path, struct value aligned)
{
	return path->may_have_strayed && path->stray_sp.origin == aligned.origin &&
	       distance(path->stray_sp, aligned) % STACK_ALIGNMENT;
}

static bool fetch(struct trace *trace, struct path *path, struct instruction *instruction)
{
	if (path->addr < trace->start_addr || path->addr >= trace->end_addr ||
	    trace->visited.count >= MAX_INSTRUCTIONS || table_get(&trace->visited, path->addr) ||
	    !trace->isa->decode(trace->code, path->addr, instruction))
		return false;
	table_put(&trace->visited, path->addr, 1);
	if (path->after_call && has_strayed(path, path->registers[trace->isa->sp]))
		return false;
	if (path->after_call && (instruction->may_open || path->addr % STACK_ALIGNMENT == 0)) {
		path->may_have_strayed = true;
		path->stray_sp = path->registers[trace->isa->sp];
	}
	path->after_call = false;
	return true;
}

/* Runs @path until it is at @goal_addr or has left the function, which is true, or else ends. */
static bool run(struct trace *trace, struct path *path, u64 goal_addr, struct instruction *last)
{
	const struct isa *isa = trace->isa;

	while (path->addr != goal_addr) {
		if (!fetch(trace, path, last))
			return false;
		apply(trace, path, last);
		path->addr += last->size;
		switch ((enum flow)last->flow) {
		case FLOW_NEXT:
			break;
		case FLOW_JUMP:
			path->addr = last->target;
			break;
		case FLOW_BRANCH:
			postpone(trace, path, last->target, 0);
			break;
		case FLOW_CALL:
			clobber(trace, path, ~(isa->preserved | REGISTER_BIT(isa->sp)));
			path->after_call = true;
			postpone(trace, path, path->addr, CALL_COST);
			return false;
		case FLOW_SWITCH:
			postpone(trace, path, path->addr, SWITCH_COST);
			return false;
		case FLOW_LEAVE:
			return goal_addr == UINT64_MAX;
		case FLOW_STOP:
			return false;
		}
	}
	return true;
}

static bool is_register(const struct trace *trace, struct value value)
{
	return value.origin < trace->isa->register_count;
}

static struct register_rule register_rule_read(enum register_rule_kind kind, struct value value)
{
	return (struct register_rule){ .kind = kind,
				       .base = (u16)value.origin,
				       .offset = (s32)value.offset };
}

static struct register_rule register_rule_for(const struct trace *trace, struct value value,
					      struct value cfa)
{
	const struct origin *origin = origin_of(trace, value);

	if (is_register(trace, value))
		return register_rule_read(REGISTER_IN_REGISTER, value);
	if (!origin->is_load || value.offset)
		return (struct register_rule){ .kind = REGISTER_LOST };
	if (origin->addr.origin == cfa.origin)
		return (struct register_rule){ .kind = REGISTER_SAVED,
					       .offset = distance(cfa, origin->addr) };
	if (is_register(trace, origin->addr))
		return register_rule_read(REGISTER_LOADED, origin->addr);
	return (struct register_rule){ .kind = REGISTER_LOST };
}

static bool describe_cfa(const struct trace *trace, struct value cfa, struct frame_rule *rule)
{
	const struct origin *origin = origin_of(trace, cfa);

	if (is_register(trace, cfa)) {
		rule->cfa = register_rule_read(REGISTER_IN_REGISTER, cfa);
		return true;
	}
	rule->cfa = register_rule_read(REGISTER_LOADED, origin->addr);
	rule->cfa_addend = (s32)cfa.offset;
	return origin->is_load && is_register(trace, origin->addr);
}

static void start_rule(const struct trace *trace, const struct path *path, struct frame_rule *rule)
{
	*rule = (struct frame_rule){
		.kind = path->cost < SWITCH_COST ? RULE_TRACED : RULE_GUESSED,
		.return_register = trace->isa->link,
	};
}

static bool is_restored(const struct isa *isa, u8 reg)
{
	return reg == isa->link || isa->preserved & REGISTER_BIT(reg);
}

static bool has_return_address(const struct frame_rule *rule)
{
	int index = rule_find(rule, rule->return_register);

	return index < 0 || rule->register_rules[index].kind != REGISTER_LOST;
}

static enum trace_grade grade_of(const struct path *path)
{
	if (path->cost >= SWITCH_COST)
		return TRACE_GUESSED;
	return path->may_have_strayed ? TRACE_LIKELY : TRACE_SURE;
}

static bool rule_at_return(struct trace *trace, struct path *path, u8 return_register,
			   struct frame_rule *rule)
{
	const struct isa *isa = trace->isa;
	struct value sp = path->registers[isa->sp], cfa = plus(sp, isa_call_size(isa));

	start_rule(trace, path, rule);
	if (has_strayed(path, cfa) || !describe_cfa(trace, cfa, rule))
		return false;
	path->registers[isa->link] =
		isa_has_link(isa) ? path->registers[return_register] : load(trace, path, sp);
	for (u8 reg = 0; reg < isa->register_count; reg++) {
		struct register_rule register_rule;

		if (!is_restored(isa, reg) ||
		    value_equal(path->registers[reg], (struct value){ .origin = reg }))
			continue;
		register_rule = register_rule_for(trace, path->registers[reg], cfa);
		register_rule.reg = reg;
		rule_add(rule, register_rule);
	}
	return has_return_address(rule);
}

enum trace_grade trace_to_return(const struct code *code, u64 pc, bool interrupted,
				 struct frame_rule *rule)
{
	struct instruction last = { 0 };
	struct trace trace;
	struct path *path;
	enum trace_grade grade = TRACE_FAILED;

	trace_init(&trace, code, pc, !interrupted);
	while (!grade && (path = g_queue_pop_head(&trace.paths))) {
		/* After a call, the link register holds nothing that leads out. */
		if (run(&trace, path, UINT64_MAX, &last) &&
		    rule_at_return(&trace, path, last.return_register, rule) &&
		    (interrupted || rule_find(rule, rule->return_register) >= 0))
			grade = grade_of(path);
		g_free(path);
	}
	trace_deinit(&trace);
	return grade;
}

/* Restates @value as an offset from what a register holds at the end of @path. */
static bool rebase(const struct trace *trace, const struct path *path, struct value *value)
{
	const struct isa *isa = trace->isa;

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

/* Where a value from the function's start is now, but for an offset of *@addend. */
static struct register_rule find_original(const struct trace *trace, const struct path *path,
					  struct value value, s32 *addend)
{
	for (const struct store *at = path->stores; at < path->stores + path->store_count; at++) {
		struct value addr = at->addr;

		*addend = distance(at->value, value);
		if (at->value.origin == value.origin && rebase(trace, path, &addr))
			return register_rule_read(REGISTER_LOADED, addr);
	}
	*addend = 0;
	return rebase(trace, path, &value) ? register_rule_read(REGISTER_IN_REGISTER, value) :
					     (struct register_rule){ .kind = REGISTER_LOST };
}

static struct register_rule register_rule_since_start(const struct trace *trace,
						      const struct path *path, u8 reg,
						      const struct register_rule *cfa)
{
	s32 addend = 0;
	struct register_rule register_rule = { REGISTER_SAVED, .offset = -trace->isa->word_size };

	if (reg != trace->isa->pc)
		register_rule =
			find_original(trace, path, (struct value){ .origin = reg }, &addend);
	if (addend)
		register_rule = (struct register_rule){ .kind = REGISTER_LOST };
	if (register_rule.kind == REGISTER_LOADED && cfa->kind == REGISTER_IN_REGISTER &&
	    register_rule.base == cfa->base)
		register_rule = (struct register_rule){ REGISTER_SAVED,
							.offset = (s32)((u32)register_rule.offset -
									(u32)cfa->offset) };
	register_rule.reg = reg;
	return register_rule;
}

static bool rule_since_start(const struct trace *trace, const struct path *path,
			     struct frame_rule *rule)
{
	const struct isa *isa = trace->isa;
	struct value cfa = { isa->sp, (u32)isa_call_size(isa) };

	start_rule(trace, path, rule);
	if (rebase(trace, path, &cfa))
		rule->cfa = register_rule_read(REGISTER_IN_REGISTER, cfa);
	else
		rule->cfa = find_original(trace, path, cfa, &rule->cfa_addend);
	for (u8 reg = 0; reg < isa->register_count; reg++)
		if (is_restored(isa, reg) &&
		    (reg == isa->pc ||
		     !value_equal(path->registers[reg], (struct value){ .origin = reg })))
			rule_add(rule, register_rule_since_start(trace, path, reg, &rule->cfa));
	return rule->cfa.kind != REGISTER_LOST && has_return_address(rule);
}

enum trace_grade trace_from_start(const struct code *code, u64 start_addr, u64 end_addr, u64 pc,
				  struct frame_rule *rule)
{
	struct instruction last;
	struct trace trace;
	struct path *path;
	enum trace_grade grade = TRACE_FAILED;

	trace_init(&trace, code, start_addr, false);
	trace.start_addr = start_addr;
	trace.end_addr = end_addr;
	while (!grade && (path = g_queue_pop_head(&trace.paths))) {
		if (run(&trace, path, pc, &last) && rule_since_start(&trace, path, rule))
			grade = grade_of(path);
		g_free(path);
	}
	trace_deinit(&trace);
	return grade;
}

static bool changes_frame(const struct isa *isa, const struct instruction *instruction)
{
	for (u8 i = 0; i < instruction->effect_count; i++) {
		const struct effect *effect = &instruction->effects[i];

		if (effect->kind != EFFECT_STORE &&
		    (effect->reg == isa->sp || effect->reg == isa->fp || effect->reg == isa->link))
			return true;
	}
	return instruction->clobbered & REGISTER_BIT(isa->sp);
}

bool trace_is_near_frame_change(const struct code *code, u64 pc)
{
	struct instruction at;
	u64 addr = pc;

	for (int i = 0; i < MAX_PROLOGUE_INSTRUCTIONS && code->isa->decode(code, addr, &at) &&
			(!i || at.flow == FLOW_NEXT);
	     i++, addr -= at.size)
		if (changes_frame(code->isa, &at))
			return true;
	/* An early exit may lie behind the code that has a frame; a landing pad precedes a
	 * prologue. */
	addr = pc;
	for (int i = 0; i < MAX_PROLOGUE_INSTRUCTIONS && code->isa->decode(code, addr, &at);
	     i++, addr += at.size)
		if (at.flow != FLOW_NEXT || (i == 1 && changes_frame(code->isa, &at)))
			return at.flow == FLOW_LEAVE || at.flow == FLOW_NEXT;
	return false;
}

/* Start-up code runs straight through at least one call, and ends without returning. */
u64 trace_entry_code(const struct code *code, u64 entry_addr)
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
