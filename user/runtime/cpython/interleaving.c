// SPDX-License-Identifier: GPL-2.0-only
#include "runtime/cpython/interleaving.h"

#include "base/word.h"

#define NOWHERE G_MAXUINT32
#define ITEM_WORDS 2
#define MAX_SEARCHED_SIZE (16 * KIB)
#define MIN_DEEP_WORDS 1024
#define PROLOGUE_SIZE 256
#define TRAMPOLINE_FRAME_SIZE 16

/* The frames that one call of the evaluation loop runs. */
struct python_run {
	u64 anchor; /* 0 if the walk did not get as far */
	u64 other_anchor;
	u32 first; /* among the ids */
	u32 count;
	u32 native; /* the index of that call in the backtrace, or NOWHERE */
};

struct interleaving {
	struct cpython_mapping mapping;
	struct runtime_stack *stack;
	struct python_run *runs; /* innermost first, like the ids */
	u32 run_count;
	u32 *ids;
	u32 id_count;
	u32 placed_count; /* the other runs are beyond the native stack's end */
	bool is_cut;	  /* the walk has run out of something */
	bool has_thread;
	bool skips_callers; /* a suspended generator was among them */
};

void cpython_scratch_deinit(struct cpython_scratch *scratch)
{
	g_free(scratch->runs);
	g_free(scratch->ids);
}

/* Another runtime may have put in frames of its own. */
static bool is_native(const struct runtime_stack *stack, u32 index)
{
	return !index || !(stack->backtrace->addrs[index] & CHAIN_RUNTIME);
}

static u32 caller_of(const struct runtime_stack *stack, u32 index)
{
	while (++index < stack->backtrace->depth)
		if (is_native(stack, index))
			return index;
	return NOWHERE;
}

static inline u64 elf_addr_of(struct cpython_mapping mapping, const struct runtime_stack *stack,
			      u32 index)
{
	u64 addr = index ? stack->backtrace->addrs[index] : stack->user_pc | CHAIN_NOT_A_CALL;

	return (addr & CHAIN_NOT_A_CALL ? addr & ~CHAIN_NOT_A_CALL : addr - 1) - mapping.bias;
}

static inline bool loop_holds(const struct cpython_interpreter *interpreter, u64 elf_addr)
{
	return cpython_range_holds(interpreter->loop, elf_addr) ||
	       cpython_range_holds(interpreter->cold_loop, elf_addr);
}

static inline bool is_loop(struct cpython_mapping mapping, const struct runtime_stack *stack,
			   u32 index)
{
	return loop_holds(mapping.interpreter, elf_addr_of(mapping, stack, index));
}

static bool is_interpreter(struct cpython_mapping mapping, const struct runtime_stack *stack,
			   u32 index)
{
	return cpython_range_holds(mapping.interpreter->loaded, elf_addr_of(mapping, stack, index));
}

/* Whether the loop at @index was called by one of the few instructions that -X perf names. */
static bool has_trampoline(struct cpython_mapping mapping, const struct runtime_stack *stack,
			   u32 index)
{
	const struct backtrace *backtrace = stack->backtrace;

	return cpython_can_log(mapping.interpreter) && index + 2 < backtrace->depth &&
	       !is_interpreter(mapping, stack, index + 1) && is_native(stack, index + 1) &&
	       is_native(stack, index + 2) &&
	       backtrace->sps[index + 2] - backtrace->sps[index + 1] == TRAMPOLINE_FRAME_SIZE;
}

/* Whether any word near the stack's start could be a return address into the loop. */
static bool copy_has_loop(struct cpython_mapping mapping, const struct sample_stack *stack)
{
	size_t count = stack->extent_count ?
			       MIN(stack->extents->size, MAX_SEARCHED_SIZE) / sizeof(u64) :
			       0;

	for (size_t i = 0; i < count; i++)
		if (loop_holds(mapping.interpreter,
			       word_at(stack->extents->bytes, i) - 1 - mapping.bias))
			return true;
	return false;
}

bool cpython_stack_lacks_names(struct cpython_mapping mapping, const struct runtime_stack *stack)
{
	for (u32 i = 0; i < stack->backtrace->depth; i++)
		if (is_loop(mapping, stack, i))
			return !cpython_can_log(mapping.interpreter) ||
			       i + 1 == stack->backtrace->depth ||
			       is_interpreter(mapping, stack, i + 1);
	return stack->end != STACK_END_ROOT && copy_has_loop(mapping, stack->sample->stack);
}

/* Its frames are those that no run has yet. */
static void run_add(struct interleaving *work, u64 anchor, u32 other_half)
{
	const struct python_run *last = work->run_count ? &work->runs[work->run_count - 1] : NULL;
	u32 first = last ? last->first + last->count : 0;

	work->runs[work->run_count++] =
		(struct python_run){ anchor, anchor + (s32)(other_half - (u32)anchor), first,
				     work->id_count - first, NOWHERE };
}

static enum cpython_gap items_read(struct interleaving *work, struct cpython_codes *codes,
				   const struct walk_output *output)
{
	struct cursor in = cursor_over(output->words, output->count * sizeof(u64));
	struct cpython_code_copy unused;
	struct cpython_item item;

	while (cpython_item_read(&in, &item, &unused)) {
		switch (item.kind) {
		case ITEM_FRAME:
			switch (cpython_codes_name(codes, &item, &work->ids[work->id_count])) {
			case FRAME_NAMED:
				work->id_count++;
				break;
			case FRAME_HIDDEN:
				break;
			case FRAME_UNREAD:
				return CPYTHON_UNREAD;
			case FRAME_BROKEN:
				return CPYTHON_HALF_BUILT;
			}
			break;
		case ITEM_ANCHOR:
			run_add(work, item.value, item.instruction);
			break;
		case ITEM_THREAD:
			work->has_thread = true;
			break;
		case ITEM_SUSPENDED:
			work->skips_callers |= work->id_count > 0;
			break;
		case ITEM_CODE:
		case ITEM_MISSED_CODE:
			break;
		default:
			return CPYTHON_HALF_BUILT;
		}
	}
	return CPYTHON_NO_GAP;
}

/* The size of the last frame is not known, so there it has to be the loop's. */
static bool holds_anchor(const struct interleaving *work, u32 index, u32 caller, u64 anchor)
{
	const u64 *sps = work->stack->backtrace->sps;

	if (!anchor || caller == NOWHERE)
		return (!anchor || anchor >= sps[index]) &&
		       is_loop(work->mapping, work->stack, index);
	return anchor >= sps[index] && anchor < sps[caller];
}

/* Each call of the loop must have its anchor, except the innermost, as it starts or returns. */
static enum cpython_gap anchors_place(struct interleaving *work)
{
	struct python_run *run = work->runs, *end = run + work->run_count;
	bool has_unlinked_call = false;

	for (u32 index = 0, caller; index != NOWHERE; index = caller) {
		caller = caller_of(work->stack, index);
		if (run < end && holds_anchor(work, index, caller, run->anchor) &&
		    holds_anchor(work, index, caller, run->other_anchor)) {
			/* A greenlet starts with a cframe of its own making. */
			if (is_interpreter(work->mapping, work->stack, index))
				run->native = index;
			else if (run->count)
				return CPYTHON_HALF_BUILT;
			run++;
			work->placed_count++;
		} else if (is_loop(work->mapping, work->stack, index)) {
			if (work->placed_count || has_unlinked_call)
				return run == end && work->placed_count ? CPYTHON_OTHER_STACK :
									  CPYTHON_HALF_BUILT;
			has_unlinked_call = true;
		}
	}
	return work->placed_count || !work->run_count || work->stack->end != STACK_END_ROOT ?
		       CPYTHON_NO_GAP :
		       CPYTHON_HALF_BUILT;
}

static enum cpython_gap loops_place(struct interleaving *work)
{
	work->run_count = 0;
	for (u32 i = 0; i < work->stack->backtrace->depth; i++)
		if (is_loop(work->mapping, work->stack, i))
			work->runs[work->run_count++] = (struct python_run){ .native = i };
	work->placed_count = work->run_count;
	return work->stack->end == STACK_END_ROOT ? CPYTHON_NO_GAP : CPYTHON_CUT_STACK;
}

/* Up to 3.10 each call has one frame, but the innermost may not have linked it. */
static bool frames_deal(struct interleaving *work)
{
	s64 surplus = (s64)work->run_count - work->placed_count - work->id_count;
	u32 next = 0;

	for (u32 i = 0; i < work->placed_count; i++)
		surplus += work->runs[i].native != NOWHERE;
	if (surplus && (work->skips_callers || work->placed_count < work->run_count))
		return false;
	if (surplus < 0 || surplus > 1)
		return false;
	for (u32 i = surplus == 1; i < work->placed_count; i++) {
		if (work->runs[i].native != NOWHERE && next < work->id_count) {
			work->runs[i].first = next++;
			work->runs[i].count = 1;
		}
	}
	return true;
}

static void entry_set(struct backtrace *backtrace, u32 index, u64 addr, u64 sp, u32 location)
{
	backtrace->addrs[index] = addr;
	backtrace->sps[index] = sp;
	backtrace->locations[index] = location;
}

static void entry_move(struct backtrace *backtrace, u32 to, u32 from)
{
	entry_set(backtrace, to, backtrace->addrs[from], backtrace->sps[from],
		  backtrace->locations[from]);
}

/* Builds the chain behind the old one, and moves it to the front. */
static void chain_rewrite(const struct interleaving *work)
{
	struct backtrace *backtrace = work->stack->backtrace;
	u32 depth = backtrace->depth, to = depth, from = 0;

	backtrace_reserve(backtrace, depth + work->id_count + 1);
	backtrace->addrs[0] = work->stack->user_pc | CHAIN_NOT_A_CALL;
	for (u32 i = 0; i < work->placed_count; i++) {
		const struct python_run *run = &work->runs[i];

		if (!run->count)
			continue;
		while (from <= run->native)
			entry_move(backtrace, to++, from++);
		for (u32 id = run->first; id < run->first + run->count; id++)
			entry_set(backtrace, to++, CHAIN_RUNTIME | work->ids[id], 0, 0);
		/* The loop then stays, for the outer frames that it runs. */
		if (work->is_cut && !run->anchor)
			entry_move(backtrace, to++, run->native);
		else if (has_trampoline(work->mapping, work->stack, run->native))
			from++;
	}
	while (from < depth)
		entry_move(backtrace, to++, from++);
	backtrace->depth = to - depth;
	memmove(backtrace->addrs, backtrace->addrs + depth, backtrace->depth * sizeof(u64));
	memmove(backtrace->sps, backtrace->sps + depth, backtrace->depth * sizeof(u64));
	memmove(backtrace->locations, backtrace->locations + depth, backtrace->depth * sizeof(u32));
}

static bool has_names_despite(enum cpython_gap gap)
{
	return gap == CPYTHON_NO_GAP || gap == CPYTHON_OTHER_STACK;
}

static enum cpython_gap single_frames_place(struct interleaving *work)
{
	bool has_anchors = work->mapping.interpreter->layout.anchors == ANCHORS_EACH_FRAME;
	enum cpython_gap gap;

	for (u32 i = 0; i < work->run_count; i++)
		work->runs[i].count = 0;
	gap = has_anchors ? anchors_place(work) : loops_place(work);
	if (work->is_cut || (has_names_despite(gap) && !frames_deal(work)))
		return CPYTHON_HALF_BUILT;
	return gap;
}

static enum cpython_gap runs_place(struct interleaving *work)
{
	run_add(work, 0, 0);
	if (!work->runs[work->run_count - 1].count)
		work->run_count--;
	else if (!work->is_cut)
		return CPYTHON_HALF_BUILT;
	return anchors_place(work);
}

static enum cpython_gap frames_place(struct interleaving *work)
{
	if (!work->has_thread)
		return CPYTHON_NO_THREAD;
	if (!work->id_count)
		return CPYTHON_HALF_BUILT;
	return work->mapping.interpreter->layout.anchors >= ANCHORS_CFRAMES ?
		       runs_place(work) :
		       single_frames_place(work);
}

static void scratch_reserve(struct cpython_scratch *scratch, u32 count)
{
	if (count <= scratch->capacity)
		return;
	scratch->capacity = 2 * count;
	scratch->runs = g_renew(struct python_run, scratch->runs, scratch->capacity);
	scratch->ids = g_renew(u32, scratch->ids, scratch->capacity);
}

static bool is_in_prologue(struct cpython_mapping mapping, const struct runtime_stack *stack)
{
	return elf_addr_of(mapping, stack, 0) - mapping.interpreter->loop.start < PROLOGUE_SIZE;
}

/* A short walk can only have used up its budget of faults. */
static enum cpython_gap cut_cause(const struct walk_output *output)
{
	if (output->end == BLIP_WALK_END_RING)
		return CPYTHON_RING_FULL;
	return output->end == BLIP_WALK_END_BUDGET && output->count < MIN_DEEP_WORDS ?
		       CPYTHON_UNREAD :
		       CPYTHON_TOO_DEEP;
}

static bool has_loop(struct cpython_mapping mapping, const struct runtime_stack *stack)
{
	for (u32 i = 0; i < stack->backtrace->depth; i++)
		if (is_loop(mapping, stack, i))
			return true;
	return false;
}

enum cpython_gap cpython_interleave(struct cpython_mapping mapping, struct cpython_codes *codes,
				    const struct walk_output *output,
				    struct cpython_scratch *scratch, struct runtime_stack *stack)
{
	struct interleaving work = { mapping, stack, .is_cut = output->end != BLIP_WALK_END_STOP };
	bool reaches_loop = has_loop(mapping, stack);
	enum cpython_gap gap;

	if (!reaches_loop && stack->end == STACK_END_ROOT)
		return CPYTHON_NO_GAP;
	if (output->end == BLIP_WALK_END_FAULT)
		return is_loop(mapping, stack, 0) ? CPYTHON_HALF_BUILT : CPYTHON_UNREAD;
	scratch_reserve(scratch, MAX(output->count / ITEM_WORDS + 1, stack->backtrace->depth));
	work.runs = scratch->runs;
	work.ids = scratch->ids;
	gap = items_read(&work, codes, output);
	if (!reaches_loop)
		return work.id_count ? CPYTHON_CUT_STACK : gap;
	if (!gap)
		gap = frames_place(&work);
	/* What an earlier call has left on the stack can look like either. */
	if ((gap || work.is_cut) && is_in_prologue(mapping, stack))
		return CPYTHON_HALF_BUILT;
	if (has_names_despite(gap))
		chain_rewrite(&work);
	if (work.is_cut)
		return cut_cause(output);
	return gap;
}
