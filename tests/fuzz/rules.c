// SPDX-License-Identifier: GPL-2.0-only
/* Fuzzes saved rule sets and the finder's replies, and walks a stack by the rules that pass. */
#include "fuzz.h"
#include "record/rules/rule_set.h"
#include "unwind/rule_cache.h"
#include "unwind/walk.h"

#define CODE_ADDR 0x400000
#define CODE_SIZE 256
#define CODE_OFFSET 0xf80 /* in the file, across the end of a page */
#define STACK_ADDR 0x70000000
#define STACKLESS_FRAMES 17

struct program {
	struct rule_set *set;
	struct cursor reply;
};

/* As a lane does: what the set lacks comes from the reply, up to its first invalid answer. */
static const struct rule_answer *answer_find(struct program *program, u64 pc, u32 kind)
{
	u64 question = question_make(pc - CODE_ADDR + CODE_OFFSET, kind);

	if (!rule_set_find(program->set, question) && cursor_left(&program->reply)) {
		struct answer_row row = answer_take_row(&program->reply);

		if (!rule_set_add(program->set, question, row, answer_take(&program->reply)))
			cursor_fail(&program->reply);
	}
	return rule_set_find(program->set, question) ?: &answer_none;
}

static struct pc_info find(void *program, u64 pc, enum pc_kind kind)
{
	static const struct frame_rule missing = { .kind = RULE_NO_BINARY };
	const struct rule_answer *answer;

	if (pc - CODE_ADDR >= CODE_SIZE)
		return (struct pc_info){};
	answer = answer_find(program, pc, kind);
	return (struct pc_info){ answer->state == ANSWER_RULE ? answer->rule : &missing, kind };
}

static enum call_kind call_before(void *program, u64 addr)
{
	const struct rule_answer *answer;

	if (addr - CODE_ADDR >= CODE_SIZE)
		return CALL_NONE;
	answer = answer_find(program, addr, QUESTION_CALL);
	return answer->state == ANSWER_CALL ? answer->call : CALL_UNSEEN;
}

/* Two bytes make a word: an address of code, one on the stack, or a number. */
static u64 word_take(struct cursor *input)
{
	u8 kind = cursor_u8(input), value = cursor_u8(input);

	if (kind == 1 || kind == 2)
		return (kind == 1 ? CODE_ADDR : STACK_ADDR) + value;
	return (u64)value << kind % 64;
}

/* Once with the rule cache, which trusts a plain rule further, and once without. */
static void stack_walk(struct program *program, struct cursor input)
{
	static const struct isa *const isas[] = { &isa_x86_64, &isa_arm64, &isa_i386 };
	static struct rule_cache cache;
	static u64 last_stamp;
	const struct isa *isa = isas[cursor_u8(&input) % G_N_ELEMENTS(isas)];
	struct pc_lookup lookup = { find, call_before, program, ++last_stamp, &cache };
	u64 registers[ISA_MAX_REGISTERS], chain[4];
	struct stack_extent extent = { STACK_ADDR };
	struct sample_stack stack = { registers,
				      .user_chain = chain,
				      .extents = &extent,
				      .register_count = isa->register_count,
				      .user_chain_length = G_N_ELEMENTS(chain),
				      .extent_count = 1,
				      .cut = cursor_u8(&input) };
	g_autofree u8 *bytes = NULL;

	for (u32 i = 0; i < isa->register_count; i++)
		registers[i] = word_take(&input);
	for (size_t i = 0; i < G_N_ELEMENTS(chain); i++)
		chain[i] = word_take(&input);
	extent.size = (u32)(cursor_left(&input) / 2 * isa->word_size);
	extent.bytes = bytes = g_malloc(extent.size);
	for (u32 at = 0; at < extent.size; at += isa->word_size)
		memcpy(bytes + at, &(u64){ word_take(&input) }, isa->word_size);
	for (int turn = 0; turn < 2; turn++, lookup.stamp = 0) {
		struct backtrace backtrace = {};

		walk_from_leaf(&stack, isa, &lookup, &backtrace);
		g_assert_cmpuint(backtrace.depth, <=,
				 extent.size / isa->word_size + STACKLESS_FRAMES +
					 G_N_ELEMENTS(chain));
		backtrace_deinit(&backtrace);
	}
}

static void saved_compare(const struct rule_set *set, const struct buffer *bytes)
{
	struct rule_set *loaded = rule_set_new(cursor_over(bytes->bytes, buffer_size(bytes)));

	for (u64 question = question_make(CODE_OFFSET, 0);
	     question < question_make(CODE_OFFSET + CODE_SIZE, 0); question++) {
		const struct rule_answer *before = rule_set_find(set, question) ?: &answer_pending;
		const struct rule_answer *after =
			rule_set_find(loaded, question) ?: &answer_pending;

		g_assert_cmpmem(before->bytes, before->size, after->bytes, after->size);
	}
	rule_set_free(loaded);
}

/* An input has a saved set and a reply's rows and answers, each after a 16-bit size, and then a
 * stack. */
void fuzz_rules(struct cursor input)
{
	struct program program = { rule_set_new(cursor_split(&input, cursor_u16(&input))) };
	struct buffer bytes = {};

	program.reply = cursor_split(&input, cursor_u16(&input));
	stack_walk(&program, input);
	if (rule_set_save(program.set, &bytes))
		saved_compare(program.set, &bytes);
	buffer_deinit(&bytes);
	rule_set_free(program.set);
}
