// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "runtime/openmp/machine_code.h"

#define X86_PAUSE "\xf3\x90"
/* A loop of loads alone is a few instructions. */
#define MAX_BARE_LOOP_STEPS 8

static bool is_arm64(const struct isa *isa)
{
	return isa == &isa_arm64;
}

static u32 word_at(const struct spin_function *function, size_t offset)
{
	struct cursor code = function->code;

	cursor_take(&code, offset);
	return cursor_u32(&code);
}

static bool x86_has_memory(const cs_insn *decoded)
{
	const cs_x86 *x86 = &decoded->detail->x86;

	/* A locked instruction on the stack is only a fence. */
	for (const cs_x86_op *at = x86->operands; at < x86->operands + x86->op_count; at++)
		if (at->type == X86_OP_MEM && at->mem.base != X86_REG_RSP &&
		    at->mem.base != X86_REG_ESP)
			return true;
	return false;
}

static u8 x86_traits(const cs_insn *decoded)
{
	const cs_x86 *x86 = &decoded->detail->x86;

	if (decoded->id == X86_INS_PAUSE)
		return STEP_RELAXES;
	if (decoded->id == X86_INS_RDTSC || decoded->id == X86_INS_RDTSCP)
		return STEP_READS_CLOCK;
	if (decoded->id == X86_INS_SYSCALL || decoded->id == X86_INS_INT)
		return STEP_ACTS;
	if (decoded->id == X86_INS_XCHG || x86->prefix[0] == X86_PREFIX_LOCK)
		return x86_has_memory(decoded) ? STEP_ACTS : 0;
	if (g_str_has_prefix(decoded->mnemonic, "set"))
		return STEP_YIELDS_FLAG;
	if (g_str_has_prefix(decoded->mnemonic, "mov") && x86->operands[0].type == X86_OP_MEM)
		return STEP_STORES;
	return 0;
}

/* The size of a tpause or umwait, which Capstone 4 does not know; or 0. */
static u8 x86_timed_pause_size(const struct code_span *code, u64 addr)
{
	const u8 *bytes = code_at(code, addr, 5);
	u8 rex = bytes && bytes[1] >> 4 == 4;

	if (!bytes || (bytes[0] != 0x66 && bytes[0] != 0xf2))
		return 0;
	bytes += 1 + rex;
	return bytes[0] == 0x0f && bytes[1] == 0xae && bytes[2] >> 3 == 0x1e ? 4 + rex : 0;
}

static bool arm64_is_transfer(u32 word)
{
	return (word >> 25 & 5) == 4;
}

/* ldr, ldar or ldapr, from a register and at most a constant offset. */
static bool arm64_is_plain_load(u32 word)
{
	return (word & 0x3fc00000) == 0x39400000 || (word & 0x3ffffc00) == 0x08dffc00 ||
	       (word & 0x3ffffc00) == 0x38bfc000;
}

static u8 arm64_traits(u32 word)
{
	static const struct {
		u32 mask, bits;
		u8 traits;
	} forms[] = {
		{ 0xffffffff, 0xd503203f, STEP_RELAXES },     /* yield */
		{ 0xffffffff, 0xd503205f, STEP_RELAXES },     /* wfe */
		{ 0xfffff0ff, 0xd50330df, STEP_RELAXES },     /* isb */
		{ 0xffffff00, 0xd53be000, STEP_READS_CLOCK }, /* mrs of a counter */
		{ 0xffe0001f, 0xd4000001, STEP_ACTS },	      /* svc */
		{ 0x3ffffc00, 0x38bfc000, 0 },		      /* ldapr */
		{ 0x3f200c00, 0x38200000, STEP_ACTS },	      /* ldadd, swp and the like */
		{ 0x3f200000, 0x08200000, STEP_ACTS },	      /* cas, and exclusive pairs */
		{ 0x3fc00000, 0x08000000, STEP_ACTS },	      /* stxr */
		{ 0x7fff0fe0, 0x1a9f07e0, STEP_YIELDS_FLAG }, /* cset */
		{ 0x0ac00000, 0x08000000, STEP_STORES },
		{ 0x0ac00000, 0x08800000, STEP_STORES },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(forms); i++)
		if ((word & forms[i].mask) == forms[i].bits)
			return forms[i].traits;
	return 0;
}

static u64 written_registers(const struct instruction *instruction)
{
	u64 written = instruction->clobbered;

	for (u8 i = 0; i < instruction->effect_count; i++)
		if (instruction->effects[i].kind != EFFECT_STORE)
			written |= REGISTER_BIT(instruction->effects[i].reg);
	return written;
}

/*
 * Both libraries spin on arm64 without any hint. A loop that only reads the same addresses again
 * can do nothing but wait for another thread, if it keeps no more than a count.
 */
static bool arm64_loop_is_bare(const struct code_span *code, const struct spin_function *function,
			       u32 first, u32 last)
{
	u64 written = 0, computed = 0, bases = 0;

	for (size_t offset = first * sizeof(u32); offset <= last * sizeof(u32);
	     offset += sizeof(u32)) {
		u32 word = word_at(function, offset);
		struct instruction instruction;

		if (!code->isa->decode(code, code->addr + offset, &instruction) ||
		    (arm64_is_transfer(word) && !arm64_is_plain_load(word)) ||
		    (offset < last * sizeof(u32) && instruction.flow != FLOW_NEXT &&
		     instruction.flow != FLOW_BRANCH))
			return false;
		written |= written_registers(&instruction);
		if (arm64_is_transfer(word))
			bases |= REGISTER_BIT(word >> 5 & 31);
		else
			computed |= written_registers(&instruction);
	}
	return bases && !(bases & written) && __builtin_popcountll(computed) <= 1;
}

static struct code_step step_decode(const struct code_span *code,
				    const struct spin_function *function, u64 addr)
{
	struct code_step step = { addr, .target = NO_STEP, .flow = FLOW_STOP };
	u8 pause_size = is_arm64(code->isa) ? 0 : x86_timed_pause_size(code, addr);
	struct instruction instruction;

	if (pause_size)
		return (struct code_step){ addr, 0, NO_STEP, pause_size, FLOW_NEXT, STEP_RELAXES };
	step.size = is_arm64(code->isa) ? sizeof(u32) : 1;
	if (!code->isa->decode(code, addr, &instruction))
		return step;
	step.size = instruction.size;
	step.flow = instruction.flow;
	step.traits = is_arm64(code->isa) ? arm64_traits(word_at(function, addr - code->addr)) :
					    x86_traits(code->decoder->decoded);
	if (step.flow != FLOW_NEXT)
		step.callee_addr = instruction.target ?: instruction.operand_addr;
	return step;
}

static int step_compare(const void *addr, const void *step)
{
	return COMPARE(*(const u64 *)addr, ((const struct code_step *)step)->addr);
}

static void jumps_link(GArray *steps, const struct code_span *code,
		       const struct spin_function *function)
{
	struct code_step *all = (void *)steps->data;

	for (u32 i = 0; i < steps->len; i++) {
		struct code_step *step = &all[i];
		const struct code_step *target;

		if ((step->flow != FLOW_JUMP && step->flow != FLOW_BRANCH) ||
		    !code_at(code, step->callee_addr, 1))
			continue;
		target = bsearch(&step->callee_addr, all, steps->len, sizeof(*all), step_compare);
		step->callee_addr = 0;
		step->target = target ? (u32)(target - all) : NO_STEP;
		if (is_arm64(code->isa) && step->target < i &&
		    i - step->target < MAX_BARE_LOOP_STEPS &&
		    arm64_loop_is_bare(code, function, step->target, i))
			step->traits |= STEP_RELAXES;
	}
}

GArray *steps_decode(const struct isa *isa, struct decoder *decoder,
		     const struct spin_function *function)
{
	const struct code_span code = { isa, decoder, function->code.at, function->addr,
					cursor_left(&function->code) };
	GArray *steps = g_array_new(FALSE, FALSE, sizeof(struct code_step));

	for (u64 offset = 0; offset < code.size;) {
		struct code_step step = step_decode(&code, function, code.addr + offset);

		g_array_append_val(steps, step);
		offset += step.size;
	}
	jumps_link(steps, &code, function);
	return steps;
}

/* The bytes before the 32-bit distance of a call or a jump, directly or through a slot; or 0. */
static size_t x86_opcode_size(const u8 *bytes)
{
	if (bytes[0] == 0xe8 || bytes[0] == 0xe9)
		return 1;
	if (bytes[0] == 0xff)
		return bytes[1] == 0x15 || bytes[1] == 0x25 ? 2 : 0;
	return bytes[0] == 0x0f && bytes[1] >> 4 == 8 ? 2 : 0;
}

static bool x86_transfer_next(const struct spin_function *function, size_t *offset,
			      struct transfer *transfer)
{
	size_t size = cursor_left(&function->code);

	for (size_t at = *offset; at + 1 + sizeof(s32) <= size; at++) {
		const u8 *bytes = function->code.at + at;
		size_t opcode_size = x86_opcode_size(bytes), end = at + opcode_size + sizeof(s32);

		if (!opcode_size || end > size)
			continue;
		*transfer = (struct transfer){
			function->addr + at,
			function->addr + end + (u64)(s64)(s32)word_at(function, at + opcode_size),
			bytes[0] == 0xe8 || (bytes[0] == 0xff && bytes[1] == 0x15),
		};
		*offset = at + 1;
		return true;
	}
	/* Anywhere but at the end, a byte would too often look like a short jump. */
	if (size < 2 || *offset >= size || function->code.at[size - 2] != 0xeb)
		return false;
	*transfer = (struct transfer){ function->addr + size - 2,
				       function->addr + size +
					       (u64)(int8_t)function->code.at[size - 1] };
	*offset = size;
	return true;
}

static bool arm64_transfer_next(const struct spin_function *function, size_t *offset,
				struct transfer *transfer)
{
	for (size_t at = *offset; at + sizeof(u32) <= cursor_left(&function->code);
	     at += sizeof(u32)) {
		u32 word = word_at(function, at);

		if ((word & 0x7c000000) != 0x14000000) /* b, bl */
			continue;
		*transfer = (struct transfer){
			function->addr + at,
			function->addr + at + (u64)(s64)((s32)(word << 6) >> 4),
			word >> 31,
		};
		*offset = at + sizeof(u32);
		return true;
	}
	return false;
}

bool transfer_next(const struct isa *isa, const struct spin_function *function, size_t *offset,
		   struct transfer *transfer)
{
	return (is_arm64(isa) ? arm64_transfer_next : x86_transfer_next)(function, offset,
									 transfer);
}

bool code_may_relax(const struct isa *isa, const struct spin_function *function)
{
	return is_arm64(isa) || memmem(function->code.at, cursor_left(&function->code), X86_PAUSE,
				       strlen(X86_PAUSE));
}

bool code_has_futex_fallback(const struct isa *isa, const struct spin_function *function)
{
	size_t size = cursor_left(&function->code);
	u32 count = 0;

	for (size_t at = 0; at + sizeof(u32) <= size; at += is_arm64(isa) ? sizeof(u32) : 1) {
		/* and w, w, #0xffffff7f, for each of two variables; andl $0xffffff7f, X(%rip) */
		if (is_arm64(isa))
			count += (word_at(function, at) & 0xfffffc00) == 0x12187800;
		else if (function->code.at[at] == 0x81 && function->code.at[at + 1] == 0x25)
			count += word_at(function, at + 6) == 0xffffff7f ? 2 : 0;
	}
	return count >= 2;
}
