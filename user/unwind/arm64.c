// SPDX-License-Identifier: GPL-2.0-only
/* The registers, instructions and library idioms of arm64, for the unwinder. */
#include <elf.h>
#include <string.h>

#include "unwind/isa.h"

enum {
	X29 = 29,
	X30,
	SP,
	PC
};

#define ZERO_REGISTER 31
#define CONSTANT_REACH 32
#define PUSH_X16_X30 0xa9bf7bf0

static u32 field(u32 word, unsigned int low, unsigned int width)
{
	return word >> low & ((1U << width) - 1);
}

static s32 signed_field(u32 word, unsigned int low, unsigned int width)
{
	s32 sign = 1 << (width - 1);

	return (s32)(field(word, low, width) ^ (u32)sign) - sign;
}

/* The instruction at @addr; outside the code 0, which is no instruction. */
static u32 word_at(const struct code_span *code, u64 addr)
{
	const u8 *bytes = code_at(code, addr, sizeof(u32));
	u32 word = 0;

	if (bytes && addr % sizeof(u32) == 0)
		memcpy(&word, bytes, sizeof(word));
	return word;
}

static void clobber(struct instruction *out, u32 reg)
{
	if (reg != ZERO_REGISTER)
		out->clobbered |= REGISTER_BIT(reg);
}

static void branch(struct instruction *out, enum flow flow, u64 addr, s32 words)
{
	out->flow = flow;
	out->target = addr + (u64)words * 4;
}

/* Stubs and veneers jump through x16 or x17. */
static void decode_stub_jump(const struct code_span *code, u64 addr, struct instruction *out)
{
	out->flow = FLOW_LEAVE;
	/* The head of a PLT pushes two words, which the lazy binder drops. */
	if (word_at(code, addr - 16) == PUSH_X16_X30)
		instruction_add(out, EFFECT_MOVE, SP, SP, 16);
}

static void decode_register_branch(const struct code_span *code, u64 addr, u32 word,
				   struct instruction *out)
{
	u32 kind = field(word, 21, 3), reg = field(word, 5, 5);

	if (kind == 0)
		out->jump_register = (u8)reg;
	if (kind == 0 && (reg == 16 || reg == 17)) {
		decode_stub_jump(code, addr, out);
	} else if (kind == 0) {
		out->flow = FLOW_SWITCH;
	} else if (kind == 1) {
		out->flow = FLOW_CALL;
	} else if (kind == 2) {
		out->flow = FLOW_LEAVE;
		out->is_return = true;
		if (reg != ZERO_REGISTER) /* as retaa and retab have it */
			out->return_register = (u8)reg;
	} else {
		out->flow = FLOW_STOP;
	}
}

/* cbz, cbnz, tbz and tbnz. */
static void decode_test_branch(u64 addr, u32 word, struct instruction *out)
{
	branch(out, FLOW_BRANCH, addr, signed_field(word, 5, field(word, 25, 1) ? 14 : 19));
	out->tests_result = !field(word, 0, 5);
	if (out->tests_result)
		out->at_zero = field(word, 24, 1) ? BRANCH_NOT_TAKEN : BRANCH_TAKEN;
}

static void decode_conditional_branch(u64 addr, u32 word, struct instruction *out)
{
	/* eq, hs, pl, vc, ls, ge, le and al */
	const u32 true_at_zero = 0xe6a5;

	branch(out, FLOW_BRANCH, addr, signed_field(word, 5, 19));
	out->at_zero = true_at_zero >> field(word, 0, 4) & 1 ? BRANCH_TAKEN : BRANCH_NOT_TAKEN;
}

static void decode_control(const struct code_span *code, u64 addr, u32 word,
			   struct instruction *out)
{
	if ((word & 0x7c000000) == 0x14000000) /* b, bl */
		branch(out, word >> 31 ? FLOW_CALL : FLOW_JUMP, addr, signed_field(word, 0, 26));
	else if ((word & 0x7c000000) == 0x34000000)
		decode_test_branch(addr, word, out);
	else if (word >> 24 == 0x54)
		decode_conditional_branch(addr, word, out);
	else if ((word & 0xfe000000) == 0xd6000000)
		decode_register_branch(code, addr, word, out);
	else if ((word & 0xffe0001f) == 0xd4000001) /* svc */
		clobber(out, 0);
	else if (word >> 24 == 0xd4) /* brk, hlt */
		out->flow = FLOW_STOP;
	else if ((word & 0xffe00000) == 0xd5200000) /* mrs */
		clobber(out, field(word, 0, 5));
}

static void transfer(struct instruction *out, bool load, bool whole, u32 reg, u32 base, s32 offset)
{
	if (whole && reg != ZERO_REGISTER)
		instruction_add(out, load ? EFFECT_LOAD : EFFECT_STORE, (u8)reg, (u8)base, offset);
	else if (load)
		clobber(out, reg);
}

static void decode_pair(u32 word, struct instruction *out)
{
	u32 size = field(word, 30, 2), indexing = field(word, 23, 2), base = field(word, 5, 5);
	u32 first = field(word, 0, 5), second = field(word, 10, 5);
	bool vector = field(word, 26, 1), load = field(word, 22, 1);
	s32 offset = signed_field(word, 15, 7) * (vector ? 4 << size : 4 << (size >> 1));
	s32 at = indexing == 1 ? 0 : offset;

	/* A load into the base register has to come last. */
	if (!vector && first != base)
		transfer(out, load, size == 2, first, base, at);
	if (!vector)
		transfer(out, load, size == 2, second, base, at + 8);
	if (!vector && first == base)
		transfer(out, load, size == 2, first, base, at);
	if (indexing & 1)
		instruction_add(out, EFFECT_MOVE, (u8)base, (u8)base, offset);
}

static void decode_single(u32 word, struct instruction *out)
{
	u32 size = field(word, 30, 2), operation = field(word, 22, 2), base = field(word, 5, 5);
	bool scaled = field(word, 24, 1), vector = field(word, 26, 1);
	bool by_register = !scaled && field(word, 21, 1);
	u32 indexing = scaled || by_register ? 0 : field(word, 10, 2);
	s32 offset = scaled ? (s32)(field(word, 10, 12) << size) : signed_field(word, 12, 9);
	bool prefetch = size == 3 && operation == 2;

	if (!vector && !prefetch)
		transfer(out, operation, size == 3 && !by_register, field(word, 0, 5), base,
			 indexing == 1 ? 0 : offset);
	if (indexing & 1)
		instruction_add(out, EFFECT_MOVE, (u8)base, (u8)base, offset);
}

static void decode_memory(u32 word, struct instruction *out)
{
	u32 base = field(word, 5, 5);

	if ((word & 0x3a000000) == 0x28000000)
		decode_pair(word, out);
	else if ((word & 0x3a000000) == 0x38000000)
		decode_single(word, out);
	else if ((word & 0xbe800000) == 0x0c800000) /* ld1, st1 and the like, which move the base */
		out->clobbered = REGISTER_BIT(base);
	else if (!field(word, 26, 1) && (field(word, 22, 1) || field(word, 28, 1)))
		clobber(out, field(word, 0, 5)); /* exclusive, ordered and literal loads */
}

/* The constant put into @reg just before @addr, as the size of a large frame is; or 0. */
static s32 constant_before(const struct code_span *code, u64 addr, u32 reg)
{
	u32 high = 0;

	for (u64 back = 4; back <= CONSTANT_REACH; back += 4) {
		u32 word = word_at(code, addr - back);

		if (field(word, 0, 5) != reg)
			continue;
		if ((word & 0xffe00000) == 0xd2800000) /* movz */
			return (s32)(high << 16 | field(word, 5, 16));
		if ((word & 0xfff00000) != 0xf2a00000) /* movk, lsl #16 */
			break;
		high = field(word, 5, 16);
	}
	return 0;
}

/* What a 64-bit add or sub of an immediate or of an extended register adds. */
static bool find_addend(const struct code_span *code, u64 addr, u32 word, s32 *addend)
{
	bool is_immediate = (word & 0xbf800000) == 0x91000000;

	*addend = 0;
	if (is_immediate)
		*addend = (s32)(field(word, 10, 12) << 12 * field(word, 22, 1));
	else if ((word & 0xbfe0fc00) == 0x8b206000)
		*addend = constant_before(code, addr, field(word, 16, 5));
	if (field(word, 30, 1))
		*addend = -*addend;
	return is_immediate || *addend;
}

static void decode_data(const struct code_span *code, u64 addr, u32 word, struct instruction *out)
{
	u32 to = field(word, 0, 5);
	s32 addend;

	out->tests_result = (word & 0x7fffffff) == 0x7100001f;	/* cmp x0, #0 */
	out->sets_constant = (word & 0x7fe00000) == 0x52800000; /* movz */
	out->constant = (u16)field(word, 5, 16);
	if (find_addend(code, addr, word, &addend)) {
		instruction_add(out, EFFECT_MOVE, (u8)to, (u8)field(word, 5, 5), addend);
	} else if ((word & 0xffe0ffe0) == 0xaa0003e0 && field(word, 16, 5) != ZERO_REGISTER &&
		   to != ZERO_REGISTER) { /* mov */
		instruction_add(out, EFFECT_MOVE, (u8)to, (u8)field(word, 16, 5), 0);
	} else if ((word & 0x3fe00000) == 0x0b200000 || (word & 0x7f800000) == 0x12000000) {
		out->clobbered = REGISTER_BIT(to); /* forms of add, sub and and that can set sp */
	} else if ((word & 0x1fe00000) != 0x1a400000) { /* ccmp has no destination */
		clobber(out, to);
	}
}

/*
 * Decodes only the few encodings that shape a frame. Every version of Capstone stops at an
 * extension newer than itself, while this steps over such an instruction.
 */
static bool decode(const struct code_span *code, u64 addr, struct instruction *out)
{
	u32 word = word_at(code, addr), group = field(word, 25, 4);

	*out = (struct instruction){ .size = 4,
				     .return_register = X30,
				     .jump_register = NO_REGISTER };
	if ((group & 0xe) == 0xa)
		decode_control(code, addr, word, out);
	else if ((group & 0x5) == 0x4)
		decode_memory(word, out);
	else if ((group & 0xe) == 0x8 || (group & 0x7) == 0x5)
		decode_data(code, addr, word, out);
	else if ((word & 0xffa0f800) == 0x04205000) /* addvl, addpl */
		out->clobbered = REGISTER_BIT(field(word, 0, 5));
	return word >> 16;
}

static enum call_kind call_before(const struct code_span *code, u64 addr)
{
	struct instruction before;

	if (!decode(code, addr - 4, &before) || before.flow != FLOW_CALL)
		return CALL_NONE;
	return before.target ? CALL_DIRECT : CALL_INDIRECT;
}

static u64 call_target(const struct code_span *code, u64 addr)
{
	struct instruction before;

	return decode(code, addr - 4, &before) && before.flow == FLOW_CALL ? before.target : 0;
}

#define WORD(word) ((word)&0xff), ((word) >> 8 & 0xff), ((word) >> 16 & 0xff), ((word) >> 24)
#define AT(word) IDIOM_AT | WORD(word)
#define ANY3 IDIOM_ANY, IDIOM_ANY, IDIOM_ANY

static const struct idiom idioms[] = {
	/* mov x8, #SYS_rt_sigreturn; svc #0; and after it, where the kernel sees it */
	{ IDIOM_SIGNAL_RETURN,
	  { AT(0xd2801168), AT(0xd4000001), IDIOM_AT | IDIOM_ANY, IDIOM_END },
	  304 },
	{ IDIOM_SIGNAL_RETURN,
	  { AT(0x52801168), AT(0xd4000001), IDIOM_AT | IDIOM_ANY, IDIOM_END },
	  304 },
	/* glibc: nop or bti c; mov x0, x19; cbnz x0; b */
	{ IDIOM_FIBER_RETURN,
	  { IDIOM_AT | IDIOM_ANY, IDIOM_ANY, 0x03, 0xd5, WORD(0xaa1303e0), ANY3, 0xb5,
	    IDIOM_END } },
	{ IDIOM_NONE },
};

static const u16 signal_context[] = { 8,   16,	24,  32,  40,  48,  56,	 64,  72,  80,	88,
				      96,  104, 112, 120, 128, 136, 144, 152, 160, 168, 176,
				      184, 192, 200, 208, 216, 224, 232, 240, 248, 256, 264 };

const struct isa isa_arm64 = {
	.elf_machine = EM_AARCH64,
	.register_set = REGISTERS_ARM64,
	.word_size = 8,
	.register_count = 33,
	.sp = SP,
	.fp = X29,
	.pc = PC,
	.link = X30,
	.preserved = 0x3ff80000, /* x19-x29 */
	.signs_returns = true,
	.rules_may_lag = true,
	.signal_context = signal_context,
	.idioms = idioms,
	.system_calls = { { WORD(0xd4000001) },
			  4,
			  .number_register = 8,
			  .stack_register = 1,
			  .clone = 220 },
	.decode = decode,
	.call_before = call_before,
	.call_target = call_target,
};
