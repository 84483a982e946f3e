// SPDX-License-Identifier: GPL-2.0-only
/* Tests stack walks, DWARF expressions and instruction analysis on made-up rules and code. */
#include <dwarf.h>

#include "support/unit.h"
#include "unwind/decoder.h"
#include "unwind/expression.h"
#include "unwind/instruction_analysis.h"
#include "unwind/prune.h"
#include "unwind/rule_cache.h"
#include "unwind/walk.h"

#define STACK_ADDR 0x70000
#define RBX 3
#define RBP 6
#define RSP 7
#define RIP 16

/* A made-up process: function N is the page at N << 12, and its location is N. */
enum {
	SMALL = 1,
	FRAMED,
	ROOT,
	BARE,
	JIT,
	MISSING,
	STUCK,
	RED_ZONE,
	LEAF64,
	FRAMED64,
	FUNCTIONS
};

#define IN(function) ((u64)(function) << 12 | 0x10)

static const struct frame_rule rules[FUNCTIONS] = {
	[SMALL] = { RULE_STATED, RIP, 1, RULE_IS_PLAIN, .saved_size = 8,
		    .cfa = { REGISTER_IN_REGISTER, .base = RSP, .offset = 16 },
		    .registers = { { REGISTER_SAVED, RIP, .offset = -8 } } },
	[FRAMED] = { RULE_STATED, RIP, 2, RULE_IS_PLAIN, .saved_size = 16,
		     .cfa = { REGISTER_IN_REGISTER, .base = RBP, .offset = 16 },
		     .registers = { { REGISTER_SAVED, RBP, .offset = -16 },
				    { REGISTER_SAVED, RIP, .offset = -8 } } },
	[ROOT] = { RULE_ROOT },
	[BARE] = { RULE_NONE },
	[JIT] = { RULE_JIT },
	[MISSING] = { RULE_NO_BINARY },
	[STUCK] = { RULE_STATED, RIP, .cfa = { REGISTER_IN_REGISTER, .base = RSP } },
	[RED_ZONE] = { RULE_STATED, RIP, 2,
		       .cfa = { REGISTER_IN_REGISTER, .base = RSP, .offset = 8 },
		       .registers = { { REGISTER_IN_RED_ZONE, RBP, .offset = -16 },
				      { REGISTER_SAVED, RIP, .offset = -8 } } },
	[LEAF64] = { RULE_STATED, 30, 0, RULE_IS_PLAIN,
		     .cfa = { REGISTER_IN_REGISTER, .base = 31 } },
	[FRAMED64] = { RULE_STATED, 30, 2, RULE_IS_PLAIN, .saved_size = 32,
		       .cfa = { REGISTER_IN_REGISTER, .base = 31, .offset = 32 },
		       .registers = { { REGISTER_SAVED, 29, .offset = -32 },
				      { REGISTER_SAVED, 30, .offset = -24 } } },
};

static struct pc_info find(void *context, u64 pc, enum pc_kind kind)
{
	u64 function = pc >> 12;

	if (!function || function >= FUNCTIONS)
		return (struct pc_info){ 0 };
	return (struct pc_info){ &rules[function], (u32)function };
}

static enum call_kind call_before(void *context, u64 addr)
{
	if (!find(context, addr, PC_RETURN).rule)
		return CALL_NONE;
	return addr >> 12 == JIT ? CALL_UNSEEN : CALL_INDIRECT;
}

static const struct pc_lookup lookup = { find, call_before };

struct scenario {
	const struct isa *isa; /* x86-64 if NULL */
	u64 pc, fp, link, mask;
	u64 words[12];
	u32 word_count; /* all if 0 */
	u32 hole;	/* a word that is absent, if not 0 */
	enum stack_cut cut;
	enum stack_end end;
	u32 callers[5];
	u64 chain[4]; /* the kernel's, up to a 0 */
	u8 form;
};

static void expect_backtrace(struct backtrace *backtrace, const u32 *callers)
{
	for (u32 i = 0; i < backtrace->depth; i++)
		assert_int_equal(backtrace->locations[i], callers[i]);
	assert_int_equal(callers[backtrace->depth], 0);
	backtrace_deinit(backtrace);
}

static void expect(struct scenario s)
{
	const struct isa *isa = s.isa ?: &isa_x86_64;
	u32 count = s.word_count ?: G_N_ELEMENTS(s.words), after = s.hole + 1;
	struct stack_extent extents[] = {
		{ STACK_ADDR, (u8 *)s.words, 8 * (s.hole ?: count) },
		{ STACK_ADDR + 8 * after, (u8 *)(s.words + after), 8 * (count - after) },
	};
	u64 registers[SAMPLE_MAX_REGISTERS] = { [33] = s.mask };
	struct sample_stack stack = {
		.registers = registers,
		.register_count = 34,
		.extents = extents,
		.extent_count = s.hole ? 2 : 1,
		.cut = s.cut,
		.user_chain = s.chain,
		.form = s.form,
	};
	struct backtrace backtrace = { 0 };

	while (stack.user_chain_length < G_N_ELEMENTS(s.chain) && s.chain[stack.user_chain_length])
		stack.user_chain_length++;
	registers[isa->link] = s.link;
	registers[isa->pc] = s.pc;
	registers[isa->fp] = s.fp;
	registers[isa->sp] = STACK_ADDR;
	assert_int_equal(walk_snapshot(&stack, isa, find(NULL, s.pc, 0), &lookup, &backtrace),
			 s.end);
	expect_backtrace(&backtrace, s.callers);
}

#define EXPECT(...) expect((struct scenario){ __VA_ARGS__ })
#define SLOT(index) (STACK_ADDR + 8 * (index))

static void reaches_the_root(void **state)
{
	EXPECT(.pc = IN(SMALL), .fp = SLOT(4), .words = { 0, IN(FRAMED), 0, 0, 0, IN(ROOT) },
	       .callers = { FRAMED, ROOT }, .end = STACK_END_ROOT);
	EXPECT(.pc = IN(SMALL), .words = { 0, IN(SMALL), 0, 0 }, .callers = { SMALL },
	       .end = STACK_END_ROOT);
}

static u64 likely_word(GRand *random)
{
	static const u64 words[] = { IN(SMALL),	   IN(SMALL),	 IN(FRAMED),   IN(FRAMED), IN(ROOT),
				     IN(FRAMED64), IN(FRAMED64), IN(RED_ZONE), IN(JIT),	   0 };
	u32 pick = g_rand_int(random) % (G_N_ELEMENTS(words) + 3);

	return pick < G_N_ELEMENTS(words) ? words[pick] : SLOT(g_rand_int(random) % 16);
}

/* Walks with and without the caches, which must come to the same. */
static enum stack_end both_walk(const struct sample_stack *stack, const struct isa *isa,
				const struct pc_lookup *stamped, u32 *depth)
{
	struct backtrace full = {}, quick = {};
	enum stack_end end = walk_from_leaf(stack, isa, &lookup, &full);

	assert_int_equal(walk_from_leaf(stack, isa, stamped, &quick), end);
	assert_int_equal(quick.depth, full.depth);
	for (u32 i = 0; i < full.depth; i++) {
		assert_int_equal(quick.locations[i], full.locations[i]);
		assert_true(!i || quick.addrs[i] == full.addrs[i]);
	}
	*depth = full.depth;
	backtrace_deinit(&full);
	backtrace_deinit(&quick);
	return end;
}

static void the_rule_cache_changes_no_walk(void **state)
{
	g_autofree struct rule_cache *rule_cache = g_new0(struct rule_cache, 1);
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	static const u8 leaves[] = { FRAMED64, SMALL, LEAF64, FRAMED, MISSING, RED_ZONE };
	u32 long_walks = 0;

	for (u32 round = 0; round < 20000; round++) {
		const struct isa *isa = round % 2 ? &isa_x86_64 : &isa_arm64;
		const struct pc_lookup stamped = { find, call_before, NULL, 1 + round % 2,
						   rule_cache };
		u64 words[16], registers[SAMPLE_MAX_REGISTERS] = {};
		struct stack_extent extent = { STACK_ADDR, (u8 *)words, sizeof(words) };
		struct sample_stack stack = { registers, .extents = &extent, .register_count = 34,
					      .extent_count = 1 };
		u32 depth;

		for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
			words[i] = likely_word(random);
		registers[isa->link] = likely_word(random);
		registers[isa->pc] = IN(leaves[round % G_N_ELEMENTS(leaves)]);
		registers[isa->fp] = likely_word(random);
		registers[isa->sp] = STACK_ADDR;
		long_walks +=
			both_walk(&stack, isa, &stamped, &depth) == STACK_END_ROOT && depth > 2;
	}
	assert_true(long_walks > 50);
}

/* Whole frames up to a root, of which some have frame records. */
static void frames_make(u64 *words, u32 count, const struct isa *isa, GRand *random)
{
	u32 size = isa == &isa_arm64 ? 4 : 2;
	u64 fp = 0, pc = IN(ROOT);

	for (u32 at = count; at;) {
		at -= size;
		words[at] = fp;
		words[at + 1] = pc;
		pc = IN(isa == &isa_arm64 ? FRAMED64 : g_rand_boolean(random) ? FRAMED : SMALL);
		fp = pc == IN(SMALL) ? fp : SLOT(at);
	}
}

/* As in a recording, each stack differs a little from the last, and its copy starts anywhere. */
static void the_last_walk_changes_no_walk(void **state)
{
	g_autofree struct rule_cache *rule_cache = g_new0(struct rule_cache, 1);
	g_autoptr(GRand) random = g_rand_new_with_seed(2);
	u32 ends[STACK_END_COUNT] = {}, deepest = 0, depth;
	static u64 words[8 * LAST_WALK_FRAMES];

	for (u32 round = 0; round < 8000; round++) {
		const struct isa *isa = round / 200 % 2 ? &isa_x86_64 : &isa_arm64;
		const struct pc_lookup stamped = { find, call_before, NULL, 1 + round / 200 % 2,
						   rule_cache };
		u32 count = round / 400 % 10 ? 64 : G_N_ELEMENTS(words);
		u32 start = 4 * (g_rand_int(random) % (count / 4));
		u32 size = 8 * (count - start), cut = g_rand_int(random) % (2 * size);
		g_autofree u8 *copy = NULL;
		u64 registers[SAMPLE_MAX_REGISTERS] = {};
		struct stack_extent extent = { SLOT(start), .size = MIN(size, cut + 1) };
		struct sample_stack stack = { registers, .extents = &extent, .register_count = 34,
					      .extent_count = 1,
					      .cut = round % 3 ? STACK_CUT_REQUEST : STACK_WHOLE };

		if (round % 10 == 0)
			frames_make(words, count, isa, random);
		else if (round % 10 > 5)
			words[g_rand_int(random) % count] = likely_word(random);
		extent.bytes = copy = g_memdup2(words + start, extent.size);
		registers[isa->pc] = IN(isa == &isa_arm64 ? FRAMED64 : round % 2 ? FRAMED : SMALL);
		registers[isa->fp] = round % 2 ? SLOT(start) : words[start];
		registers[isa->sp] = SLOT(start);
		ends[both_walk(&stack, isa, &stamped, &depth)]++;
		deepest = MAX(deepest, depth);
	}
	assert_true(ends[STACK_END_ROOT] > 1000 && ends[STACK_END_CUT_REQUEST] > 1000);
	assert_true(deepest > LAST_WALK_FRAMES);
}

static void says_why_it_ends_early(void **state)
{
	for (enum stack_cut cut = STACK_CUT_REQUEST; cut <= STACK_CUT_UNKNOWN_TOP; cut++)
		EXPECT(.pc = IN(SMALL), .words = { 0, IN(SMALL) }, .word_count = 3, .cut = cut,
		       .callers = { SMALL },
		       .end = STACK_END_CUT_REQUEST + cut - STACK_CUT_REQUEST);
	EXPECT(.pc = IN(SMALL), .words = { 0, IN(SMALL), 0, IN(ROOT) }, .hole = 3,
	       .callers = { SMALL }, .end = STACK_END_ABSENT_PAGE);
	EXPECT(.pc = IN(FRAMED), .fp = (u64)1 << 40, .cut = STACK_CUT_REQUEST,
	       .end = STACK_END_OTHER_STACK);
	EXPECT(.pc = IN(SMALL), .words = { 0, IN(MISSING) }, .callers = { MISSING },
	       .end = STACK_END_NO_BINARY);
	EXPECT(.pc = IN(SMALL), .words = { 0, 42 }, .end = STACK_END_BAD_FRAME);
	EXPECT(.pc = IN(SMALL), .words = { 0, 0 }, .end = STACK_END_BAD_FRAME);
	EXPECT(.pc = IN(STUCK), .end = STACK_END_BAD_FRAME);
	EXPECT(.pc = 42, .end = STACK_END_NO_MAPPING);
}

static void the_kernels_chain_carries_on_where_it_agrees(void **state)
{
	/* The copy ends inside the second frame, whose record is far above. */
#define PARTIAL                                                                               \
	.pc = IN(FRAMED), .fp = SLOT(0), .words = { SLOT(900), IN(FRAMED) }, .word_count = 4, \
	.cut = STACK_CUT_FAULT
	EXPECT(PARTIAL, .chain = { IN(FRAMED), IN(FRAMED), IN(ROOT) },
	       .callers = { FRAMED, FRAMED, ROOT }, .end = STACK_END_ROOT);
	EXPECT(PARTIAL, .chain = { IN(FRAMED), IN(JIT), 42 }, .callers = { FRAMED, JIT },
	       .end = STACK_END_CUT_FAULT);
	/* After a function without a frame pointer, the chain has skipped a caller. */
	EXPECT(PARTIAL, .chain = { IN(FRAMED), IN(SMALL), IN(ROOT) }, .callers = { FRAMED, SMALL },
	       .end = STACK_END_CUT_FAULT);
	EXPECT(PARTIAL, .chain = { IN(SMALL), IN(ROOT) }, .callers = { FRAMED },
	       .end = STACK_END_CUT_FAULT);
	/* The last frame that was unwound has none itself, or has lost the chain. */
	EXPECT(.pc = IN(SMALL), .fp = SLOT(900), .words = { 0, IN(SMALL) }, .word_count = 2,
	       .cut = STACK_CUT_FAULT, .chain = { IN(ROOT) }, .callers = { SMALL },
	       .end = STACK_END_CUT_FAULT);
	/* On arm64 the rules do not name the frame pointer, so its value has to fit. */
	EXPECT(.isa = &isa_arm64, .pc = IN(FRAMED64), .fp = SLOT(0), .word_count = 1,
	       .cut = STACK_CUT_FAULT, .chain = { IN(FRAMED64), IN(ROOT) },
	       .callers = { FRAMED64, ROOT }, .end = STACK_END_ROOT);
	EXPECT(.isa = &isa_arm64, .pc = IN(FRAMED64), .fp = SLOT(4), .word_count = 1,
	       .cut = STACK_CUT_FAULT, .chain = { IN(ROOT) }, .end = STACK_END_CUT_FAULT);
}

static void a_pruned_word_is_no_root(void **state)
{
	EXPECT(.pc = IN(SMALL), .words = { 0, IN(SMALL), 0, 0 }, .form = STACK_PRUNED,
	       .callers = { SMALL }, .end = STACK_END_PRUNED);
}

static void pruning_keeps_only_pointers_and_changes_no_frame(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(3);
	struct code_set code = {};
	u32 long_walks = 0;

	ranges_add(&code.ranges, 1 << 12, (FUNCTIONS << 12) - 1, 0);
	code_set_index(&code);
	for (u32 round = 0; round < 20000; round++) {
		const struct isa *isa = round % 2 ? &isa_x86_64 : &isa_arm64;
		u64 words[16], registers[SAMPLE_MAX_REGISTERS] = {}, data = 0x5ec2e7 + round;
		struct stack_extent extent = { STACK_ADDR, (u8 *)words, sizeof(words) - round % 3 };
		struct sample_stack stack = { registers, .extents = &extent, .register_count = 34,
					      .extent_count = 1 };
		struct backtrace raw = {}, pruned = {};

		for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
			words[i] = g_rand_int(random) % 4 ? likely_word(random) : data;
		for (u8 reg = 0; reg < isa->register_count; reg++)
			registers[reg] = g_rand_boolean(random) ? likely_word(random) : data;
		registers[isa->pc] = IN(round % 2 ? SMALL : FRAMED64);
		registers[isa->sp] = STACK_ADDR;
		walk_from_leaf(&stack, isa, &lookup, &raw);
		stack_prune(&stack, isa, &code);
		walk_from_leaf(&stack, isa, &lookup, &pruned);

		assert_null(memmem(words, extent.size, &data, 3));
		assert_null(memmem(registers, sizeof(registers), &data, 3));
		assert_int_equal(pruned.depth, raw.depth);
		assert_memory_equal(pruned.locations, raw.locations, raw.depth * sizeof(u32));
		long_walks += raw.depth > 2;
		backtrace_deinit(&raw);
		backtrace_deinit(&pruned);
	}
	assert_true(long_walks > 50);
	ranges_deinit(&code.ranges);
}

static void the_end_of_every_walk_can_be_stored(void **state)
{
	static const enum stack_end others[] = { STACK_END_ROOT, STACK_END_BAD_FRAME,
						 STACK_END_FROM_PROC };

	for (enum stack_end end = STACK_END_CUT_REQUEST; end <= STACK_END_NO_MAPPING; end++)
		assert_int_equal(stack_end_from_stored(stack_end_to_stored(end)), end);
	for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
		assert_int_equal(stack_end_from_stored(stack_end_to_stored(others[i])), others[i]);
	assert_true(stack_end_lacks_callers(stack_end_from_stored(CHAIN_END_COUNT - 1)));
}

static void a_register_lost_in_the_red_zone_is_not_used(void **state)
{
	EXPECT(.pc = IN(RED_ZONE), .fp = SLOT(2), .words = { IN(FRAMED), 0, 0, IN(ROOT) },
	       .callers = { FRAMED }, .end = STACK_END_NO_RULE);
}

static void frame_pointers_skip_no_caller(void **state)
{
	EXPECT(.pc = IN(BARE), .fp = SLOT(2), .words = { 1, 2, 0, IN(ROOT) }, .callers = { ROOT },
	       .end = STACK_END_ROOT);
	EXPECT(.pc = IN(BARE), .fp = SLOT(2), .words = { 1, IN(FRAMED), 0, IN(ROOT) },
	       .end = STACK_END_NO_RULE);
	EXPECT(.pc = IN(BARE), .fp = SLOT(2), .words = { 1, 2, 0, 42 }, .end = STACK_END_NO_RULE);
	EXPECT(.pc = IN(BARE), .fp = 0, .end = STACK_END_NO_RULE);
}

static void generated_code_in_its_prologue(void **state)
{
	EXPECT(.pc = IN(JIT), .fp = SLOT(2), .words = { IN(FRAMED), 0, 0, IN(ROOT) },
	       .callers = { FRAMED, ROOT }, .end = STACK_END_ROOT);
	EXPECT(.pc = IN(JIT), .fp = SLOT(2), .words = { SLOT(2), IN(FRAMED), 0, IN(ROOT) },
	       .callers = { FRAMED, ROOT }, .end = STACK_END_ROOT);
	EXPECT(.pc = IN(JIT), .fp = SLOT(2), .words = { IN(JIT), 0, 0, IN(ROOT) },
	       .end = STACK_END_JIT_FRAME);
}

static void arm64_link_register_and_signatures(void **state)
{
	const u64 wide = (u64)0x2d << 48, narrow = (u64)0x2d55 << 39;

	EXPECT(&isa_arm64, IN(LEAF64), .link = IN(FRAMED64) | wide,
	       .words = { 0, IN(ROOT) | narrow }, .callers = { FRAMED64, ROOT },
	       .end = STACK_END_ROOT);
	EXPECT(&isa_arm64, IN(LEAF64), .link = IN(ROOT) | (u64)1 << 40, .mask = (u64)0xffff << 39,
	       .callers = { ROOT }, .end = STACK_END_ROOT);
	/* Only the innermost frame can have its return address in the link register. */
	EXPECT(&isa_arm64, IN(LEAF64), .link = IN(LEAF64) + 4, .callers = { LEAF64 },
	       .end = STACK_END_NO_RULE);
	/* A frame record may be anywhere in its frame. */
	EXPECT(&isa_arm64, IN(JIT), .fp = SLOT(0), .link = IN(JIT),
	       .words = { SLOT(6), IN(FRAMED64), 0, 0, 0, 0, 0, IN(ROOT) },
	       .callers = { FRAMED64, ROOT }, .end = STACK_END_ROOT);
}

static void expect_chain(const struct isa *isa, u32 leaf, const u64 *chain, enum stack_cut cut,
			 enum stack_end end, const u32 *callers)
{
	u64 registers[SAMPLE_MAX_REGISTERS] = { [30] = IN(FRAMED64) };
	struct sample_stack stack = { registers, .register_count = 33, .user_chain = chain,
				      .user_chain_length = 2, .cut = cut };
	struct backtrace backtrace = { 0 };

	assert_int_equal(walk_chain(&stack, isa, find(NULL, IN(leaf), 0), &lookup, &backtrace),
			 end);
	expect_backtrace(&backtrace, callers);
}

static void chains(void **state)
{
	expect_chain(&isa_x86_64, FRAMED, (u64[]){ IN(JIT), 42 }, STACK_WHOLE, STACK_END_CHAIN,
		     (u32[]){ JIT, 0 });
	expect_chain(&isa_x86_64, FRAMED, (u64[]){ IN(ROOT), IN(JIT) }, STACK_WHOLE, STACK_END_ROOT,
		     (u32[]){ ROOT, 0 });
	expect_chain(&isa_x86_64, FRAMED, (u64[]){ IN(JIT), IN(JIT) }, STACK_CUT_SOURCE,
		     STACK_END_CUT_SOURCE, (u32[]){ JIT, JIT, 0 });
	expect_chain(&isa_arm64, LEAF64, (u64[]){ IN(JIT), IN(ROOT) }, STACK_WHOLE, STACK_END_ROOT,
		     (u32[]){ FRAMED64, JIT, ROOT, 0 });
}

static u64 random_word(GRand *random)
{
	switch (g_rand_int_range(random, 0, 4)) {
	case 0:
		return (u64)g_rand_int(random) << 32 | g_rand_int(random);
	case 1:
		return STACK_ADDR + g_rand_int_range(random, -2, 130) * 4;
	default:
		return IN(g_rand_int_range(random, 1, FUNCTIONS));
	}
}

static void any_bytes_end_the_walk(void **state)
{
	const struct isa *isas[] = { &isa_x86_64, &isa_arm64, &isa_i386 };
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	struct backtrace backtrace = { 0 };

	for (int round = 0; round < 30000; round++) {
		const struct isa *isa = isas[round % G_N_ELEMENTS(isas)];
		u64 words[64], registers[ISA_MAX_REGISTERS];
		struct stack_extent extent = { STACK_ADDR, (u8 *)words, sizeof(words) };
		struct sample_stack stack = { registers, .register_count = isa->register_count,
					      .extents = &extent, .extent_count = 1 };

		for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
			registers[i % ISA_MAX_REGISTERS] = words[i] = random_word(random);
		registers[isa->sp] = STACK_ADDR;
		backtrace.depth = 0;
		walk_snapshot(&stack, isa, find(NULL, registers[isa->pc], 0), &lookup, &backtrace);
		assert_in_range(backtrace.depth, 0, 150);
	}
	backtrace_deinit(&backtrace);
}

static enum step_result evaluate(const Dwarf_Op *ops, size_t count, u64 *result)
{
	static const u64 word = 0x1122334455667788;
	struct stack_extent halves[] = { { STACK_ADDR, (const u8 *)&word, 3 },
					 { STACK_ADDR + 3, (const u8 *)&word + 3, 5 } };
	struct snapshot snapshot = { halves, 2 };
	struct unwind_frame frame = { &isa_x86_64 };

	frame_set(&frame, RSP, STACK_ADDR);
	return expression_run(ops, count, &frame, 100, &snapshot, result);
}

#define OPS(...) (Dwarf_Op[]){ __VA_ARGS__ }, G_N_ELEMENTS(((Dwarf_Op[]){ __VA_ARGS__ }))

static void yields(s64 expected, const Dwarf_Op *ops, size_t count)
{
	u64 result;

	assert_int_equal(evaluate(ops, count, &result), STEP_OK);
	assert_int_equal(result, expected);
}

static void fails(enum step_result expected, const Dwarf_Op *ops, size_t count)
{
	u64 result;

	assert_int_equal(evaluate(ops, count, &result), expected);
}

static void expressions(void **state)
{
	static const s64 binary[][4] = {
		{ DW_OP_plus, -9, 2, -7 },
		{ DW_OP_minus, -9, 2, -11 },
		{ DW_OP_mul, -9, 2, -18 },
		{ DW_OP_div, -9, 2, -4 },
		{ DW_OP_mod, 9, 4, 1 },
		{ DW_OP_and, 6, 3, 2 },
		{ DW_OP_or, 6, 3, 7 },
		{ DW_OP_xor, 6, 3, 5 },
		{ DW_OP_shl, 3, 2, 12 },
		{ DW_OP_shr, -1, 62, 3 },
		{ DW_OP_shra, -8, 2, -2 },
		{ DW_OP_shl, 1, 64, 0 },
		{ DW_OP_lt, -1, 1, 1 },
		{ DW_OP_le, 1, 1, 1 },
		{ DW_OP_gt, -1, 1, 0 },
		{ DW_OP_ge, 1, 2, 0 },
		{ DW_OP_eq, 1, 1, 1 },
		{ DW_OP_ne, 1, 1, 0 },
		{ DW_OP_swap, 1, 2, 1 },
		{ DW_OP_over, 1, 2, 1 },
		{ DW_OP_drop, 1, 2, 1 },
		{ DW_OP_abs, 0, -2, 2 },
		{ DW_OP_neg, 0, 2, -2 },
		{ DW_OP_not, 0, 0, -1 },
		{ DW_OP_div, INT64_MIN, -1, INT64_MIN },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(binary); i++)
		yields(binary[i][3], OPS({ DW_OP_consts, binary[i][1] },
					 { DW_OP_consts, binary[i][2] }, { binary[i][0] }));
	yields(108, OPS({ DW_OP_call_frame_cfa }, { DW_OP_plus_uconst, 8 }));
	yields(0x1122334455667788, OPS({ DW_OP_breg7 }, { DW_OP_deref }));
	yields(0x5566, OPS({ DW_OP_bregx, RSP, 2 }, { DW_OP_deref_size, 2 }));
	yields(3, OPS({ DW_OP_lit1 }, { DW_OP_lit2 }, { DW_OP_lit3 }, { DW_OP_rot },
		      { DW_OP_pick, 2 }));
	/* Counts down from 5. */
	yields(0, OPS({ DW_OP_lit5 }, { DW_OP_lit1, .offset = 1 }, { DW_OP_minus, .offset = 2 },
		      { DW_OP_dup, .offset = 3 }, { DW_OP_bra, -6, .offset = 4 }));

	fails(STEP_NOT_COPIED, OPS({ DW_OP_breg7, 1 }, { DW_OP_deref }));
	fails(STEP_NO_RULE, OPS({ DW_OP_breg3 }));
	fails(STEP_NO_RULE, OPS({ DW_OP_bregx, 1000 }));
	fails(STEP_NO_RULE, OPS({ DW_OP_lit1 }, { DW_OP_plus }));
	fails(STEP_NO_RULE, OPS({ DW_OP_lit1 }, { DW_OP_lit0 }, { DW_OP_div }));
	fails(STEP_NO_RULE, OPS({ DW_OP_skip, -3 }));
	fails(STEP_NO_RULE, OPS({ DW_OP_lit1 }, { DW_OP_skip, -4, .offset = 1 }));
}

static bool derive(const struct isa *isa, const void *bytes, size_t size, u64 offset,
		   bool interrupted, struct frame_rule *rule)
{
	struct decoder decoder = { 0 };
	struct code_span code = { isa, &decoder, bytes, 0x1000, size };
	bool found = rule_derive_to_return(&code, code.addr + offset, interrupted, rule);

	entry_code_end(&code, code.addr);
	rule_derive_from_start(&code, code.addr, code.addr + size, code.addr + size / 2,
			       &(struct frame_rule){ 0 });
	decoder_close(&decoder);
	return found;
}

static void analysis_does_not_run_into_the_next_function(void **state)
{
	/* call .; then push %rbx; pop %rbx; ret */
	static const char x86[] = "\xe8\xfb\xff\xff\xff\x53\x5b\xc3";
	/* bl .; then stp x29, x30, [sp, #-16]!; ldp x29, x30, [sp], #16; ret */
	static const u32 arm64[] = { 0x94000000, 0xa9bf7bfd, 0xa8c17bfd, 0xd65f03c0 };
	struct frame_rule rule;

	assert_false(derive(&isa_x86_64, x86, 8, 0, true, &rule));
	assert_false(derive(&isa_x86_64, x86, 8, 5, false, &rule));
	assert_true(derive(&isa_x86_64, x86, 8, 6, true, &rule));
	assert_int_equal(rule.cfa.offset, 16);
	assert_int_equal(rule.registers[rule_find(&rule, RBX)].offset, -16);

	assert_false(derive(&isa_arm64, arm64, sizeof(arm64), 0, true, &rule));
	assert_false(derive(&isa_arm64, arm64, sizeof(arm64), 4, false, &rule));
	assert_true(derive(&isa_arm64, arm64, sizeof(arm64), 8, true, &rule));
	assert_int_equal(rule.cfa.offset, 16);
}

static void return_addresses_follow_calls(void **state)
{
	/* call into the segment below; call far away; call *8(%rsp); call *0(%rip); jmp *%rax */
	static const u8 bytes[] = "\xe8\x00\xf0\xff\xff\xe8\x00\x00\x00\x70\xff\x54\x24\x08"
				  "\xff\x15\x00\x00\x00\x00\xff\xe0";
	static const u8 kinds[sizeof(bytes)] = {
		[5] = CALL_DIRECT, [14] = CALL_INDIRECT, [20] = CALL_INDIRECT
	};
	struct code_span code = { &isa_x86_64, NULL, bytes, 0x400000, sizeof(bytes) };

	for (size_t i = 0; i < sizeof(bytes); i++)
		assert_int_equal(isa_x86_64.call_before(&code, code.addr + i), kinds[i]);
}

static void any_code_ends_the_analysis(void **state)
{
	const struct isa *isas[] = { &isa_x86_64, &isa_arm64, &isa_i386 };
	g_autoptr(GRand) random = g_rand_new_with_seed(2);
	struct frame_rule rule;

	for (int round = 0; round < 1500; round++) {
		const struct isa *isa = isas[round % G_N_ELEMENTS(isas)];
		u32 words[64];

		for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
			words[i] = g_rand_int(random);
		if (derive(isa, words, sizeof(words), 4 * (round % 64), round & 1, &rule))
			assert_in_range(rule.cfa.base, 0, isa->register_count - 1);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reaches_the_root),
		cmocka_unit_test(the_rule_cache_changes_no_walk),
		cmocka_unit_test(the_last_walk_changes_no_walk),
		cmocka_unit_test(says_why_it_ends_early),
		cmocka_unit_test(the_kernels_chain_carries_on_where_it_agrees),
		cmocka_unit_test(a_pruned_word_is_no_root),
		cmocka_unit_test(pruning_keeps_only_pointers_and_changes_no_frame),
		cmocka_unit_test(the_end_of_every_walk_can_be_stored),
		cmocka_unit_test(a_register_lost_in_the_red_zone_is_not_used),
		cmocka_unit_test(frame_pointers_skip_no_caller),
		cmocka_unit_test(generated_code_in_its_prologue),
		cmocka_unit_test(arm64_link_register_and_signatures),
		cmocka_unit_test(chains),
		cmocka_unit_test(any_bytes_end_the_walk),
		cmocka_unit_test(expressions),
		cmocka_unit_test(analysis_does_not_run_into_the_next_function),
		cmocka_unit_test(return_addresses_follow_calls),
		cmocka_unit_test(any_code_ends_the_analysis),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
