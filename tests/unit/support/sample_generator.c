// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "base/table.h"
#include "memory_capture.h"
#include "sample_generator.h"

#define THREADS 5
#define MEMORY_SIZE (40 * KIB)
#define MAX_CHAIN 1200
#define MAX_EXTENTS 4

#define PROGRAM_THREADS 200
#define PROGRAM_DEPTH 80
#define PROGRAM_FUNCTIONS 300
#define FUNCTION_SIZE 0x400
#define FRAME_WORDS 6
#define USER_CODE 0x55d000001000
#define KERNEL_CODE 0xffffffff81000000

/* A call chain, which fills its array from the end. */
struct calls {
	u64 chain[PROGRAM_DEPTH];
	u32 depth;
};

struct generator {
	GRand *random;
	u8 memory[THREADS][MEMORY_SIZE];
	u64 chain[MAX_CHAIN];
	u64 registers[SAMPLE_MAX_REGISTERS];
	struct stack_extent extents[MAX_EXTENTS];
	struct sample_stack stack;
	struct sample sample;
	struct calls user_calls[PROGRAM_THREADS];
	struct calls kernel_calls;
	u64 frames[PROGRAM_DEPTH * FRAME_WORDS];
};

static u32 below(struct generator *generator, u64 limit)
{
	return (u32)g_rand_int_range(generator->random, 0, (gint32)limit);
}

static u64 any_u64(struct generator *generator)
{
	u64 high = g_rand_int(generator->random);

	return high << 32 | g_rand_int(generator->random);
}

static u64 stack_base(u32 thread)
{
	static const u64 bases[THREADS] = { 0x7ffc12340000, 0x7f0000001003, 0, 0xffe00ffc,
					    UINT64_MAX - MEMORY_SIZE };

	return bases[thread];
}

/* A word of any of the kinds that the packer tells apart. */
static u64 any_word(struct generator *generator, u64 addr)
{
	switch (below(generator, 5)) {
	case 0:
		return below(generator, 300);
	case 1:
		return addr + below(generator, 80000) - 40000;
	case 2:
		return 0x55d000001000 + (u64)below(generator, 50) * 37;
	default:
		return any_u64(generator) >> below(generator, 64);
	}
}

/* An array whose words all change, in their low bytes or in all of them. */
static void array_rewrite(struct generator *generator, u8 *memory)
{
	size_t length = below(generator, 200), width = 1 + below(generator, 8);
	size_t at = below(generator, MEMORY_SIZE - 8 * length) & ~7U;

	for (size_t i = 0; i < length; i++) {
		u64 word = any_u64(generator);

		memcpy(memory + at + 8 * i, &word, width);
	}
}

static void extents_generate(struct generator *generator, u32 thread)
{
	u8 *memory = generator->memory[thread];
	size_t offset = below(generator, MEMORY_SIZE);

	if (!below(generator, 3))
		array_rewrite(generator, memory);
	for (u32 changes = below(generator, 60); changes; changes--) {
		size_t at = below(generator, MEMORY_SIZE - 8) & (below(generator, 8) ? ~7U : ~0U);
		u64 word = any_word(generator, stack_base(thread) + at);

		memcpy(memory + at, &word, sizeof(word));
	}
	for (u32 count = below(generator, MAX_EXTENTS + 1); count && offset < MEMORY_SIZE;
	     count--) {
		u32 size = below(generator, MEMORY_SIZE - offset + 1);

		generator->extents[generator->stack.extent_count++] =
			(struct stack_extent){ stack_base(thread) + offset, memory + offset, size };
		offset += size + below(generator, 5000);
	}
}

static void stack_generate(struct generator *generator, u32 thread)
{
	for (int i = 0; i < 8; i++) {
		u64 word = any_word(generator, stack_base(thread));

		generator->registers[below(generator, SAMPLE_MAX_REGISTERS)] = word;
		generator->chain[below(generator, MAX_CHAIN)] = word + 1;
	}
	generator->stack = (struct sample_stack){
		.registers = generator->registers,
		.kernel_chain = generator->chain + 3,
		.user_chain = generator->chain,
		.extents = generator->extents,
	};
	generator->stack.register_set = (u8)below(generator, 5);
	generator->stack.cut = (u8)below(generator, 6);
	generator->stack.traits = (u8)below(generator, 32);
	generator->stack.register_count = below(generator, SAMPLE_MAX_REGISTERS + 1);
	generator->stack.kernel_chain_length = below(generator, SAMPLE_MAX_KERNEL_CHAIN + 1);
	generator->stack.user_chain_length = below(generator, 4) ? 0 : below(generator, MAX_CHAIN);
	generator->stack.form = (u8)below(generator, 3);
	if (generator->stack.form != STACK_UNWOUND) {
		extents_generate(generator, thread);
		return;
	}
	generator->stack.register_count = 0;
	generator->stack.chain_end = (u8)below(generator, CHAIN_END_COUNT);
	if (generator->stack.register_set)
		generator->stack.user_pc =
			below(generator, 2) ? generator->sample.ip : any_u64(generator);
}

const struct sample *sample_generate(struct generator *generator, u32 stack_percent)
{
	struct sample *sample = &generator->sample;

	if (!below(generator, 4)) {
		sample->tid = below(generator, THREADS);
		sample->pid = below(generator, 9) ? 7 : (u32)any_u64(generator);
		sample->cpu = (u16)(below(generator, 2) * below(generator, 65536));
		sample->event = (u8)below(generator, 2);
		sample->exact = below(generator, 2);
	}
	sample->mode = (u8)below(generator, 5);
	sample->time_ns += below(generator, 20) ? 250000 + below(generator, 3000) :
						  below(generator, 40000000) - (u64)5000000;
	sample->weight = below(generator, 9) ? 1000 + below(generator, 20) : any_word(generator, 0);
	sample->ip = any_word(generator, 0x400000);
	sample->stack = NULL;
	if (below(generator, 100) < stack_percent) {
		stack_generate(generator, sample->tid % THREADS);
		sample->stack = &generator->stack;
	}
	return sample;
}

/* Each call site calls one function, and a few call any, as an interpreter's do. */
static u64 callee_choose(struct generator *generator, const struct calls *calls, u64 code)
{
	u64 site = calls->depth ? calls->chain[PROGRAM_DEPTH - calls->depth] : 0;
	u64 function = site % 7 == 1 ? below(generator, PROGRAM_FUNCTIONS) :
				       (hash_u64(site) >> 32) % PROGRAM_FUNCTIONS;

	return code + function * FUNCTION_SIZE;
}

/* Returns from some calls and makes others. Returns an address in the innermost function. */
static u64 calls_advance(struct generator *generator, struct calls *calls, u64 code)
{
	u32 reach = below(generator, 30) ? 4 : PROGRAM_DEPTH;
	u32 returns = below(generator, reach), more = below(generator, reach);

	calls->depth -= MIN(calls->depth, returns);
	for (; more && calls->depth < PROGRAM_DEPTH; more--) {
		u64 addr = callee_choose(generator, calls, code) + 5 * (u64)below(generator, 3);

		calls->chain[PROGRAM_DEPTH - ++calls->depth] =
			addr | (code == USER_CODE && !below(generator, 200) ? CHAIN_NOT_A_CALL : 0);
	}
	return callee_choose(generator, calls, code) + 4 * (u64)below(generator, 30);
}

/* The registers and frames of an x86-64 thread with the stack's user chain. */
static void frames_generate(struct generator *generator, u64 top_addr)
{
	struct sample_stack *stack = &generator->stack;
	size_t count = (size_t)stack->user_chain_length * FRAME_WORDS;
	u64 sp = top_addr - 8 * count;

	for (size_t i = 0; i < count; i++) {
		u64 call = stack->user_chain[i / FRAME_WORDS] & ~CHAIN_NOT_A_CALL;
		u64 data = stack->form == STACK_PRUNED ? 0 :
			   i < 9		       ? any_word(generator, sp) :
							 call / 3;

		generator->frames[i] = i % FRAME_WORDS == 5 ? call :
				       i % FRAME_WORDS == 4 ? sp + 8 * (i + FRAME_WORDS) :
							      data;
	}
	generator->registers[7] = sp;
	generator->registers[16] = stack->user_pc;
	generator->extents[0] =
		(struct stack_extent){ sp, (u8 *)generator->frames, 8 * (u32)count };
	stack->register_count = 17;
	stack->extent_count = !!count;
	stack->user_chain_length = 0;
	stack->user_pc = 0;
}

const struct sample *program_sample_generate(struct generator *generator, enum stack_form form,
					     u32 thread_count)
{
	u32 thread = below(generator, MIN(thread_count, PROGRAM_THREADS));
	struct calls *user = &generator->user_calls[thread], *kernel = &generator->kernel_calls;
	struct sample_stack *stack = &generator->stack;
	struct sample *sample = &generator->sample;

	*sample = (struct sample){
		.time_ns = sample->time_ns + 200000 + below(generator, 100),
		.ip = calls_advance(generator, user, USER_CODE),
		.weight = 200000,
		.pid = 1000,
		.tid = 1000 + thread,
		.stack = stack,
	};
	*stack = (struct sample_stack){
		.registers = generator->registers,
		.user_chain = user->chain + PROGRAM_DEPTH - user->depth,
		.extents = generator->extents,
		.user_pc = sample->ip,
		.user_chain_length = user->depth,
		.register_set = REGISTERS_X86_64,
		.form = form,
	};
	if (!below(generator, 10)) {
		sample->mode = MODE_KERNEL;
		sample->ip = calls_advance(generator, kernel, KERNEL_CODE);
		stack->kernel_chain = kernel->chain + PROGRAM_DEPTH - kernel->depth;
		stack->kernel_chain_length = kernel->depth;
	}
	if (form != STACK_UNWOUND)
		frames_generate(generator, 0x7f0000000000 + 8 * MIB * thread);
	return sample;
}

struct generator *generator_new(u32 seed)
{
	struct generator *generator = g_new0(struct generator, 1);

	generator->random = g_rand_new_with_seed(seed);
	generator->sample.time_ns = MEMORY_CAPTURE_START_NS;
	return generator;
}

void generator_free(struct generator *generator)
{
	g_rand_free(generator->random);
	g_free(generator);
}

#define SAME(field)               \
	if (a->field != b->field) \
	return #field
#define SAME_ITEMS(field, count)                                                       \
	SAME(count);                                                                   \
	if (a->count && memcmp(a->field, b->field, a->count * sizeof(*a->field)) != 0) \
	return #field

static const char *extent_difference(const struct stack_extent *a, const struct stack_extent *b)
{
	SAME(addr);
	SAME_ITEMS(bytes, size);
	return "";
}

static const char *stack_difference(const struct sample_stack *a, const struct sample_stack *b)
{
	const char *difference = "";

	SAME(register_set);
	SAME(cut);
	SAME(traits);
	SAME(form);
	SAME(chain_end);
	SAME(user_pc);
	SAME_ITEMS(registers, register_count);
	SAME_ITEMS(kernel_chain, kernel_chain_length);
	SAME_ITEMS(user_chain, user_chain_length);
	SAME(extent_count);
	for (u32 i = 0; i < a->extent_count && !*difference; i++)
		difference = extent_difference(&a->extents[i], &b->extents[i]);
	return difference;
}

const char *sample_difference(const struct sample *a, const struct sample *b)
{
	if (!a || !b)
		return "sample";
	SAME(time_ns);
	SAME(ip);
	SAME(weight);
	SAME(pid);
	SAME(tid);
	SAME(cpu);
	SAME(event);
	SAME(mode);
	SAME(exact);
	if (a->stack && b->stack)
		return stack_difference(a->stack, b->stack);
	SAME(stack);
	return "";
}
