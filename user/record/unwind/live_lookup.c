// SPDX-License-Identifier: GPL-2.0-only
#include "record/unwind/live_lookup.h"

#include "base/table.h"
#include "base/word.h"
#include "unwind/crossing/task_stack.h"
#include "unwind/isa_list.h"
#include "unwind/rule_cache.h"

/* Addresses this close together are likely in one mapping. */
#define MAPPING_GRAIN_BITS 20
/*
 * A rule takes time in proportion to its bytes. This lets a sample have some 10,000 ordinary rules
 * outside the rule cache, and leaves a stack that was made to be slow to the reader.
 */
#define MAX_WORK (512 * KIB)
#define MAX_GUESS_WORK (32 * KIB)
#define ANSWER_WORK 16
/*
 * Work beyond this is paid from a credit that grows with the samples' time, so that many such
 * stacks together cannot take the time that the draining needs.
 */
#define FREE_WORK (8 * KIB)
#define NS_PER_CREDIT 2
#define MAX_CREDIT (16 * MIB)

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
		.addr = found.record.addr,
		.end_addr = found.record.addr + found.record.size,
		.bias = found.record.file_offset - found.record.addr,
		.file = found.record.id.kind ? rule_client_file(lookup->rules, &found.record) :
					       NULL,
		.is_anonymous = found.is_anonymous,
	};
	return known;
}

/* A sample gets all of MAX_WORK or none, so that the credit buys whole stacks. */
static void work_add(struct live_lookup *lookup, u32 work)
{
	bool was_free = lookup->work < FREE_WORK;

	lookup->work += work;
	if (G_LIKELY(lookup->work < FREE_WORK))
		return;
	if (lookup->time_ns > lookup->credited_ns) {
		lookup->credit += (s64)((lookup->time_ns - lookup->credited_ns) / NS_PER_CREDIT);
		lookup->credit = MIN(lookup->credit, (s64)MAX_CREDIT);
		lookup->credited_ns = lookup->time_ns;
	}
	if (was_free && lookup->credit <= 0)
		lookup->work = MAX_WORK;
	else
		lookup->credit -= work;
}

/* NULL, with a miss, unless there is an answer in the @wanted state. */
static const struct rule_answer *answer_find(struct live_lookup *lookup,
					     const struct known_mapping *mapping, u64 pc, u32 kind,
					     enum answer_state wanted)
{
	const struct rule_answer *answer = &answer_none;

	if (mapping->file && lookup->work < MAX_WORK)
		answer = rule_client_find(lookup->rules, mapping->file,
					  question_make(pc + mapping->bias, kind));
	work_add(lookup, ANSWER_WORK + answer->size);
	if (answer->state == wanted)
		return answer;
	lookup->misses |= answer->state == ANSWER_PENDING ? MISS_PENDING : MISS_FINAL;
	return NULL;
}

static struct pc_info find(void *context, u64 pc, enum pc_kind kind)
{
	struct live_lookup *lookup = context;
	const struct known_mapping *mapping = mapping_find(lookup, pc - pc_bias(kind));
	/* A walk only compares the locations of a leaf and a return address. */
	struct pc_info info = { .location = kind };
	const struct rule_answer *answer;

	if (!mapping)
		return info;
	if (mapping->is_anonymous)
		return (struct pc_info){ &jit_rule, kind };
	/* A file without an identity may hold generated code, which only its names tell. */
	answer = answer_find(lookup, mapping, pc, kind, ANSWER_RULE);
	info.rule = answer ? answer->rule : &missing_rule;
	/* The reader may know better. But beyond it may lie frames that only a runtime can find. */
	if (G_UNLIKELY(info.rule->flags & RULE_IS_IN_DOUBT)) {
		lookup->misses |= MISS_FINAL;
		info.rule = lookup->process ? info.rule : &missing_rule;
	}
	return info;
}

static enum call_kind call_before(void *context, u64 addr)
{
	struct live_lookup *lookup = context;
	const struct known_mapping *mapping = mapping_find(lookup, addr - 1);
	const struct rule_answer *answer;

	if (!mapping)
		return CALL_NONE;
	answer = mapping->file ? answer_find(lookup, mapping, addr, QUESTION_CALL, ANSWER_CALL) :
				 NULL;
	return answer ? answer->call : CALL_UNSEEN;
}

/* Without it the frame pointer still leads on, so only a pending answer is a miss. */
static const struct frame_rule *
generated_rule_find(struct live_lookup *lookup, const struct isa *isa, u64 pc, enum pc_kind kind)
{
	const struct code_window *window =
		lookup->work < MAX_WORK ? code_pages_window(&lookup->process->code_pages,
							    pc - pc_bias(kind), lookup->time_ns) :
					  NULL;
	const struct rule_answer *answer;

	if (!window)
		return NULL;
	answer = rule_client_find(
		lookup->rules,
		rule_client_code(lookup->rules, &window->id, window->bytes, isa->register_set),
		question_make(pc - window->addr, kind));
	work_add(lookup, ANSWER_WORK + answer->size);
	if (answer->state == ANSWER_PENDING)
		lookup->misses |= MISS_PENDING | MISS_GENERATED;
	return answer->state == ANSWER_RULE && answer->rule->kind == RULE_DERIVED ? answer->rule :
										    NULL;
}

static enum generated_step leave_generated(void *context, struct generated_frame *generated)
{
	struct live_lookup *lookup = context;
	const struct unwind_frame *frame = generated->frame;
	enum generated_step step;

	if (!lookup->process)
		return GENERATED_UNKNOWN;
	step = live_process_leave(lookup->process, lookup->sample, generated);
	if (step == GENERATED_UNKNOWN)
		generated->rule =
			generated_rule_find(lookup, frame->isa, frame->registers[frame->isa->pc],
					    frame->interrupted ? PC_INTERRUPTED : PC_RETURN);
	lookup->has_left_generated |= step != GENERATED_UNKNOWN || generated->rule;
	return step;
}

static void spans_forget(struct live_lookup *lookup)
{
	for (size_t i = 0; i < G_N_ELEMENTS(lookup->spans); i++)
		g_clear_pointer(&lookup->spans[i].process, live_process_release);
	memset(lookup->spans, 0, sizeof(lookup->spans));
}

void live_lookup_init(struct live_lookup *lookup, struct live_code *code)
{
	*lookup = (struct live_lookup){
		.code = code,
		.rules = rule_client_new(live_code_rules(code)),
		.walk = { find, call_before, lookup, .rule_cache = g_new0(struct rule_cache, 1),
			  .leave_generated = leave_generated },
	};
}

void live_lookup_deinit(struct live_lookup *lookup)
{
	spans_forget(lookup);
	ranges_deinit(&lookup->listed.ranges);
	g_free(lookup->walk.rule_cache);
	rule_client_free(lookup->rules);
}

void live_lookup_find_span(struct live_lookup *lookup, struct known_span *known)
{
	known->pid = lookup->pid;
	known->span = live_code_span(lookup->code, lookup->pid, lookup->time_ns);
	g_clear_pointer(&known->process, live_process_release);
	lookup->process = known->process =
		process_set_find(live_code_processes(lookup->code), lookup->pid, lookup->time_ns);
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

/*
 * Stacks also hold pointers to functions. The padding before one has no stated rule, and deriving
 * one for it takes milliseconds. So where a function may start, a call must be known first.
 */
static bool may_be_return_address(struct live_lookup *lookup, u64 addr, bool *is_open)
{
	const struct known_mapping *mapping;
	const struct rule_answer *answer;

	if (addr % FUNCTION_ALIGNMENT)
		return true;
	mapping = mapping_find(lookup, addr - 1);
	if (!mapping || !mapping->file || mapping->is_anonymous)
		return mapping;
	answer = rule_client_find(lookup->rules, mapping->file,
				  question_make(addr + mapping->bias, QUESTION_CALL));
	work_add(lookup, ANSWER_WORK);
	*is_open |= answer->state == ANSWER_PENDING;
	return answer->state == ANSWER_CALL && answer->call != CALL_NONE;
}

static void words_guess(struct live_lookup *lookup, const struct sample_stack *stack,
			struct stack_extent words, bool *is_open)
{
	const struct isa *isa = isa_of_registers(stack->register_set);
	const struct code_set *code = live_lookup_code(lookup);
	u64 mask = ~isa_signature(isa, stack);
	size_t at = (0 - words.addr) % isa->word_size;

	for (; at + sizeof(u64) <= words.size && lookup->work < MAX_GUESS_WORK;
	     at += isa->word_size) {
		u64 word = word_at(words.bytes + at, 0) & mask;

		word = isa->word_size == sizeof(u64) ? word : (u32)word;
		if (!code_set_has(code, word) || !may_be_return_address(lookup, word, is_open) ||
		    find(lookup, word, PC_RETURN).rule != &jit_rule ||
		    !(lookup->misses & MISS_GENERATED))
			continue;
		live_process_lock(lookup->process);
		generated_rule_find(lookup, isa, word, PC_RETURN);
		live_process_unlock(lookup->process);
	}
}

bool live_lookup_guess(struct live_lookup *lookup, const struct sample_stack *stack)
{
	struct stack_extent chain = { 0, (const u8 *)stack->user_chain,
				      stack->user_chain_length * sizeof(u64) };
	bool is_open = false;

	words_guess(lookup, stack, chain, &is_open);
	words_guess(lookup, stack, task_stack_of(stack).other, &is_open);
	for (u32 i = 0; i < stack->extent_count; i++)
		words_guess(lookup, stack, stack->extents[i], &is_open);
	return !is_open;
}

/* The rule cache has no pointer into the client, so it may stay. */
void live_lookup_refresh(struct live_lookup *lookup)
{
	spans_forget(lookup);
	if (rule_client_trim(lookup->rules))
		memset(lookup->mappings, 0, sizeof(lookup->mappings));
}
