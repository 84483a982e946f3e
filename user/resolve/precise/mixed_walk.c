// SPDX-License-Identifier: GPL-2.0-only
#include "resolve/precise/latest_call.h"
#include "resolve/precise/mixed_walk.h"
#include "unwind/snapshot.h"
#include "unwind/walk.h"

#define MAX_SCANNED_WORDS 256

struct mixed {
	struct placement *placement;
	struct static_calls *calls;
	const struct sample_stack *stack;
	const struct isa *isa;
	struct backtrace *backtrace;
	enum stack_end end;

	u64 exact_pc;
	u32 exact;	       /* its location */
	struct flow_site step; /* its instruction */
	u64 interrupt_pc;      /* 0 if the sample does not tell */
	u32 interrupted;       /* its location */
	bool is_adjacent;      /* the interrupt came where the instruction leads */
};

/* A reading of the registers: where the program counter is, and the other two that matter most. */
struct reading {
	u64 pc;
	enum pc_kind kind;
	u64 sp;
	u64 fp;
};

static struct reading reading_at(const struct mixed *mixed, u64 pc, enum pc_kind kind)
{
	const u64 *registers = mixed->stack->registers;

	return (struct reading){ pc, kind, registers[mixed->isa->sp], registers[mixed->isa->fp] };
}

/* Appends the frame of @reading and its callers. */
static void walk_from(struct mixed *mixed, struct reading reading)
{
	struct pc_lookup lookup = pc_cache_lookup(mixed->calls->pc_cache);
	struct pc_info leaf = pc_cache_find(lookup.context, reading.pc, reading.kind);
	struct sample_stack stack = *mixed->stack;
	u64 registers[SAMPLE_MAX_REGISTERS];

	memcpy(registers, stack.registers, stack.register_count * sizeof(u64));
	registers[mixed->isa->pc] = reading.pc;
	registers[mixed->isa->sp] = reading.sp;
	registers[mixed->isa->fp] = reading.fp;
	stack.registers = registers;
	backtrace_add(mixed->backtrace, leaf.location);
	mixed->end = walk_snapshot(&stack, mixed->isa, leaf, &lookup, mixed->backtrace);
}

/* Starts the backtrace afresh, with @callee below the frame of @reading. */
static void walk_above(struct mixed *mixed, u32 callee, struct reading reading)
{
	mixed->backtrace->depth = 0;
	backtrace_add(mixed->backtrace, callee);
	walk_from(mixed, reading);
}

/* The number of the interrupted function's innermost frame; or the depth. */
static u32 interrupted_frame(const struct mixed *mixed)
{
	const struct backtrace *backtrace = mixed->backtrace;

	for (u32 i = 0; mixed->interrupt_pc && i < MIN(backtrace->depth, SKID_FRAMES); i++)
		if (placement_is_same_function(mixed->placement, backtrace->locations[i],
					       mixed->interrupted))
			return i;
	return backtrace->depth;
}

/* Whether the instruction is in a loop, and so is seldom among its function's last. */
static bool may_stay_long(const struct mixed *mixed)
{
	return !mixed->step.node || flow_graph_is_in_loop(mixed->step.function, mixed->step.node);
}

/*
 * Whether frame number @frame was entered by a call that does not name it. Had it returned before
 * the interrupt, a later call through a pointer could have put its return address in that slot.
 */
static bool may_trust_pointer(const struct mixed *mixed, u32 frame)
{
	const u32 *frames = mixed->backtrace->locations;
	struct flow_graph *function = static_calls_function(mixed->calls, frames[frame]);
	const struct flow_graph *interrupted;

	if (function && frame <= 1 &&
	    !static_calls_callers(mixed->calls, function)->may_have_others)
		return false;
	if (mixed->is_adjacent || interrupted_frame(mixed) <= frame)
		return true;
	if (!mixed->interrupt_pc)
		return frame || !(mixed->stack->traits & STACK_LONG_SKID) || may_stay_long(mixed);
	if (static_calls_runs_once(mixed->calls, frames[frame + 1]))
		return true;
	interrupted = static_calls_function(mixed->calls, mixed->interrupted);
	return frame && (!function || !interrupted ||
			 static_calls_may_reach(mixed->calls, function, interrupted));
}

enum credit {
	CREDIT_NONE,
	CREDIT_DOUBTFUL, /* its calls hold, but it ends as a walk does that has read a wrong word */
	CREDIT_FULL,
};

static enum credit walk_judge(const struct mixed *mixed)
{
	const struct backtrace *backtrace = mixed->backtrace;
	const u32 *frames = backtrace->locations;

	for (u32 i = 0; i + 1 < backtrace->depth; i++) {
		enum call_verdict verdict =
			static_calls_edge(mixed->calls, frames[i + 1], frames[i]);

		if (i == SKID_FRAMES || verdict == CALL_IS_RETURN)
			return CREDIT_FULL;
		/* A runtime may make up the outermost return address, as Go's does. */
		if (verdict == CALL_CANNOT_LEAD && i && i + 2 == backtrace->depth &&
		    mixed->end == STACK_END_ROOT &&
		    !static_calls_is_root(mixed->calls, frames[i + 1]))
			return mixed->is_adjacent || !mixed->interrupt_pc ? CREDIT_DOUBTFUL :
									    CREDIT_NONE;
		if (verdict == CALL_CANNOT_LEAD ||
		    (verdict == CALL_MAY_LEAD && frames[i] != LOCATION_ID_UNKNOWN_CALLERS &&
		     !may_trust_pointer(mixed, i)))
			return CREDIT_NONE;
	}
	if (stack_end_is_astray(mixed->end) || mixed->end == STACK_END_OTHER_STACK ||
	    (mixed->end == STACK_END_ROOT &&
	     !static_calls_is_root(mixed->calls, frames[backtrace->depth - 1])))
		return CREDIT_DOUBTFUL;
	return CREDIT_FULL;
}

static bool is_at_return(const struct mixed *mixed)
{
	return mixed->step.node && flow_node_returns(mixed->step.node);
}

static enum credit walk_in_exact_frame(struct mixed *mixed, struct reading reading)
{
	mixed->backtrace->depth = 0;
	walk_from(mixed, reading);
	mixed->backtrace->locations[0] = mixed->exact;
	return walk_judge(mixed);
}

/* The registers are as the instruction left them. That is no return, whose address is gone. */
static enum credit try_after_step(struct mixed *mixed)
{
	const struct flow_node *node = mixed->step.node;
	struct reading reading = reading_at(mixed, mixed->exact_pc, PC_INTERRUPTED);

	if (is_at_return(mixed))
		return CREDIT_NONE;
	if (node && node->flow == FLOW_CALL)
		reading.sp += mixed->isa->word_size;
	else if (node && node->flow == FLOW_NEXT && !node->target)
		reading.pc += node->size;
	else if (!node && mixed->is_adjacent)
		reading.pc = mixed->interrupt_pc;
	return walk_in_exact_frame(mixed, reading);
}

/* They are as it found them, after a fault or a round of a loop. */
static bool try_before_step(struct mixed *mixed)
{
	return walk_in_exact_frame(mixed, reading_at(mixed, mixed->exact_pc, PC_INTERRUPTED)) ==
	       CREDIT_FULL;
}

/* Whether the interrupted frame is likely the one that the instruction has returned to. */
static bool may_be_in_caller(const struct mixed *mixed)
{
	return is_at_return(mixed) &&
	       (pc_cache_call_before(mixed->calls->pc_cache, mixed->interrupt_pc) ||
		static_calls_runs_once(mixed->calls, mixed->backtrace->locations[1]));
}

/* They are the interrupt's, or have the same stack pointer. */
static bool try_at_interrupt(struct mixed *mixed)
{
	struct backtrace *backtrace = mixed->backtrace;

	if (!mixed->interrupt_pc)
		return false;
	backtrace->depth = 0;
	walk_from(mixed, reading_at(mixed, mixed->interrupt_pc, PC_INTERRUPTED));
	if (walk_judge(mixed) != CREDIT_FULL)
		return false;
	/* With another stack pointer, a call through a pointer would fit any function. */
	if (backtrace->depth > 1 &&
	    static_calls_edge(mixed->calls, backtrace->locations[1], backtrace->locations[0]) !=
		    CALL_LEADS &&
	    !may_be_in_caller(mixed))
		return false;
	return placement_undo_skid(mixed->placement, backtrace, mixed->exact);
}

/* The next word from *@addr on that follows a call, or 0. Moves *@addr past it. */
static u64 return_address_next(const struct mixed *mixed, u64 *addr)
{
	u64 size = mixed->isa->word_size, sp = mixed->stack->registers[mixed->isa->sp], word;
	struct snapshot snapshot = snapshot_of(mixed->stack);

	while (*addr - sp < MAX_SCANNED_WORDS * size &&
	       snapshot_read(&snapshot, *addr, size, &word)) {
		enum call_kind kind = pc_cache_call_before(mixed->calls->pc_cache, word);

		*addr += size;
		if (kind == CALL_DIRECT || kind == CALL_INDIRECT)
			return word;
	}
	return 0;
}

/* The calls of the exact function whose frames fit the stack pointer. */
struct fitting_calls {
	const struct flow_graph *function;
	u64 return_pc; /* of one of them */
	u32 location;
	bool is_named; /* by the call above it */
	bool is_ambiguous;
};

/* @bias leads from the ELF addresses of @site to run-time ones. */
static void call_fit(struct mixed *mixed, struct fitting_calls *fits, struct flow_site site,
		     u64 bias)
{
	u64 return_pc = site.node->addr + site.node->size + bias;
	const struct backtrace *backtrace = mixed->backtrace;
	bool is_named;

	if (site.node->flow != FLOW_CALL ||
	    static_calls_leads(mixed->calls, site, mixed->step.function) != CALL_LEADS)
		return;
	walk_above(mixed, mixed->exact, reading_at(mixed, return_pc, PC_RETURN));
	if (backtrace->depth < 3 || walk_judge(mixed) != CREDIT_FULL)
		return;
	is_named = static_calls_edge(mixed->calls, backtrace->locations[2],
				     backtrace->locations[1]) == CALL_LEADS;
	if (!fits->function || is_named > fits->is_named)
		*fits = (struct fitting_calls){ site.function, return_pc, backtrace->locations[1],
						is_named };
	else if (fits->function == site.function)
		fits->location = location_table_add_either(mixed->calls->pc_cache->locations,
							   fits->location, backtrace->locations[1]);
	else if (is_named == fits->is_named)
		fits->is_ambiguous = true;
}

/* Tries the calls in each function that a return address on the stack has entered. */
static void calls_fit_by_stack(struct mixed *mixed, struct fitting_calls *fits, u64 exact_bias)
{
	u64 addr = mixed->stack->registers[mixed->isa->sp], pc;
	struct static_calls *calls = mixed->calls;

	while (!fits->is_named && (pc = return_address_next(mixed, &addr))) {
		struct flow_site above = static_calls_site(
			calls, pc_cache_find(calls->pc_cache, pc, PC_RETURN).location);
		struct flow_graph *function =
			above.node ? static_calls_callee(calls, above, mixed->step.function) : NULL;
		u64 bias;

		if (function && function->is_stub && flow_graph_read(function))
			function = static_calls_callee(
				calls,
				(struct flow_site){ function,
						    &function->nodes[function->count - 1] },
				mixed->step.function);
		if (!function || !flow_graph_read(function) ||
		    (function->module != above.function->module &&
		     function->module != mixed->step.function->module))
			continue;
		bias = function->module == above.function->module ?
			       pc - above.node->addr - above.node->size :
			       exact_bias;
		flow_nodes_for_each(node, function)
			call_fit(mixed, fits, (struct flow_site){ function, node }, bias);
	}
}

/*
 * They are as a return left them, so its address lies just below the bytes that were copied. With
 * nothing else to go by, this takes the interrupt of PEBS to have come at once, as it mostly does.
 */
static bool try_after_return(struct mixed *mixed)
{
	const struct callers *callers;
	struct fitting_calls fits = {};
	u64 bias;

	if (!is_at_return(mixed) || mixed->interrupt_pc || mixed->stack->traits & STACK_LONG_SKID)
		return false;
	bias = mixed->exact_pc - mixed->step.node->addr;
	callers = static_calls_callers(mixed->calls, mixed->step.function);
	array_for_each(const struct flow_site, site, callers->sites)
		call_fit(mixed, &fits, *site, bias);
	calls_fit_by_stack(mixed, &fits, bias);
	/* A caller that is not listed might fit under a call through a pointer just as well. */
	if (!fits.function || fits.is_ambiguous || (!fits.is_named && callers->may_have_others))
		return false;
	walk_above(mixed, mixed->exact, reading_at(mixed, fits.return_pc, PC_RETURN));
	mixed->backtrace->locations[1] = fits.location;
	return true;
}

/* What the frame pointer was before the frames below @sp were made, if they keep one. */
static u64 frame_pointer_above(const struct mixed *mixed, u64 sp)
{
	struct snapshot snapshot = snapshot_of(mixed->stack);
	u64 fp = mixed->stack->registers[mixed->isa->fp], next;

	while (fp < sp && snapshot_read(&snapshot, fp, mixed->isa->word_size, &next) && next > fp)
		fp = next;
	return fp;
}

/* Only the bytes tell: the interrupt's stack starts at the first return address that holds. */
static bool try_scanning(struct mixed *mixed)
{
	u64 sp = mixed->stack->registers[mixed->isa->sp], pc;
	struct backtrace *backtrace = mixed->backtrace;
	u32 frame;

	do {
		pc = return_address_next(mixed, &sp);
		if (!pc)
			return false;
		walk_above(mixed, LOCATION_ID_UNKNOWN_CALLERS,
			   (struct reading){ pc, PC_RETURN, sp, frame_pointer_above(mixed, sp) });
	} while (walk_judge(mixed) != CREDIT_FULL);
	frame = interrupted_frame(mixed);
	if (mixed->interrupt_pc && static_calls_edge(mixed->calls, backtrace->locations[1],
						     mixed->interrupted) == CALL_LEADS)
		frame = 0;
	if (frame < backtrace->depth) {
		backtrace_splice(backtrace, 0, frame + 1, 1);
		backtrace->locations[0] = mixed->interrupted;
	}
	return placement_undo_skid(mixed->placement, backtrace, mixed->exact);
}

static bool is_adjacent(const struct mixed *mixed)
{
	const struct flow_node *node = mixed->step.node;
	u64 distance = mixed->interrupt_pc - mixed->exact_pc;
	struct flow_site next;

	if (!mixed->interrupt_pc || is_at_return(mixed))
		return false;
	if (!node)
		return distance <= LONGEST_INSTRUCTION &&
		       placement_is_same_function(mixed->placement, mixed->exact,
						  mixed->interrupted);
	if (node->target && distance == node->target - node->addr)
		return true;
	if (node->flow == FLOW_NEXT || node->flow == FLOW_BRANCH)
		return distance == node->size;
	next = static_calls_site(mixed->calls, mixed->interrupted);
	return !node->target && next.node && next.node->addr == next.function->addr;
}

enum stack_end mixed_walk(struct placement *placement, const struct sample *sample,
			  const struct isa *isa, struct backtrace *backtrace)
{
	struct pc_cache *cache = placement->calls.pc_cache;
	struct mixed mixed = { placement, &placement->calls, sample->stack, isa, backtrace };
	u64 pc = sample->stack->registers[isa->pc];
	enum credit credit;

	mixed.exact_pc = sample->ip;
	mixed.exact = pc_cache_find(cache, sample->ip, PC_INTERRUPTED).location;
	mixed.step = static_calls_site(mixed.calls, mixed.exact);
	if (pc != sample->ip) {
		mixed.interrupt_pc = pc;
		mixed.interrupted = pc_cache_find(cache, pc, PC_INTERRUPTED).location;
	}
	mixed.is_adjacent = is_adjacent(&mixed);
	/* Without an interrupt's address, a sample that is not exact has its registers' own. */
	if (!sample->exact && try_before_step(&mixed))
		return mixed.end;
	credit = try_after_step(&mixed);
	if (credit == CREDIT_FULL || (credit && mixed.is_adjacent))
		return mixed.end;
	if (try_at_interrupt(&mixed) || try_after_return(&mixed) ||
	    (!is_at_return(&mixed) && try_before_step(&mixed)) || try_scanning(&mixed))
		return mixed.end;
	if (!credit)
		return placement_alone(placement, backtrace, mixed.exact, STACK_END_SKID);
	try_after_step(&mixed);
	return mixed.end == STACK_END_ROOT && !mixed.interrupt_pc ? STACK_END_ROOT : STACK_END_SKID;
}
