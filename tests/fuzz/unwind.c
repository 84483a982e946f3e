// SPDX-License-Identifier: GPL-2.0-only
/* Fuzzes the unwinder with any registers and stack, over the programs in FUZZ_PROGRAMS. */
#include "../unit/support/memory_capture.h"
#include "base/file.h"
#include "fuzz.h"
#include "record/source/stack_copy.h"
#include "resolve/elf/elf_file.h"
#include "resolve/resolver.h"
#include "unwind/isa_list.h"
#include "unwind/prune.h"

#define MAX_PROGRAMS 3
#define JIT_ADDR 0x60000000
#define JIT_SIZE 0x10000
#define STACK_ADDR 0x70000000
#define STACKLESS_FRAMES 20
#define PROVED_FRAMES 24 /* from the code, for a precise sample */

struct program {
	const struct isa *isa;
	GElf_Phdr code;
	struct code_set all_code;
	struct capture_reader *reader;
	struct resolver *resolver;
	struct sample_context context;
};

static void program_load(struct program *program, const char *path)
{
	g_autoptr(ElfFile) file = elf_file_new(file_map(path), path);
	struct sample sample = { MEMORY_CAPTURE_START_NS + 1, .pid = 1, .tid = 1 };
	const GElf_Phdr *code = &program->code;
	struct memory_capture capture;

	for (int i = 0; code->p_type != PT_LOAD || !(code->p_flags & PF_X); i++)
		if (!file || !gelf_getphdr(file->elf, i, &program->code))
			g_error("%s has no code", path);
	const struct record records[] = {
		{ RECORD_PROCESS, .task = { MEMORY_CAPTURE_START_NS, 1, 1, "app" } },
		{ RECORD_MAPPING, .mapping = { MEMORY_CAPTURE_START_NS, 1, JIT_ADDR, JIT_SIZE } },
		{ RECORD_MAPPING,
		  .mapping = { MEMORY_CAPTURE_START_NS, 1, code->p_vaddr, code->p_filesz,
			       code->p_offset, path, file_id_of_bytes(elf_file_bytes(file)) } },
	};

	ranges_add(&program->all_code.ranges, code->p_vaddr, code->p_vaddr + code->p_filesz, 0);
	ranges_add(&program->all_code.ranges, JIT_ADDR, JIT_ADDR + JIT_SIZE, 0);
	code_set_index(&program->all_code);
	memory_capture_init(&capture, (struct capture_limit){});
	for (size_t i = 0; i < G_N_ELEMENTS(records); i++)
		capture_write(capture.writer, &records[i]);
	capture_stream_sample(capture.stream, &sample);
	memory_capture_close(&capture, sample.time_ns + 1);
	program->isa = isa_of_machine(file->header.e_machine);
	program->reader = memory_capture_open(&capture);
	program->resolver = resolver_new(&(struct resolver_options){}, NULL);
	resolver_begin(program->resolver, program->reader);
	if (!sample_next(program->reader, &program->context) || program->context.in_gap)
		g_error("the process of %s is unknown", path);
	memory_capture_deinit(&capture);
}

static struct program *program_choose(u8 choice)
{
	static struct program programs[MAX_PROGRAMS];
	static size_t count;

	if (!count) {
		g_auto(GStrv) paths = g_strsplit(g_getenv("FUZZ_PROGRAMS"), ":", MAX_PROGRAMS);

		do
			program_load(&programs[count], paths[count]);
		while (paths[++count]);
	}
	return &programs[choice % count];
}

/* Chance would hit no code and no stack, so a word's top byte can ask for an address in them. */
static u64 word_take(const struct program *program, struct cursor *input)
{
	u64 word = cursor_u64(input);

	switch (word >> 56) {
	case 1:
		return program->code.p_vaddr + (u32)word % program->code.p_filesz;
	case 2:
		return STACK_ADDR + (word & 0xfff);
	case 3:
		return JIT_ADDR + (word & 0xff);
	default:
		return word;
	}
}

/* The second walk uses the rules that the first has cached, and must come to the same. */
static void walks_compare(struct program *program, const struct sample *sample, size_t size)
{
	struct call_stack first = resolver_stack(program->resolver, sample, &program->context);
	g_autofree u32 *kept = g_memdup2(first.locations, first.depth * sizeof(u32));
	struct call_stack second = resolver_stack(program->resolver, sample, &program->context);
	bool is_precise = sample->exact || sample->ip != sample->stack->registers[program->isa->pc];

	g_assert_cmpuint(first.depth, <=,
			 size / program->isa->word_size + STACKLESS_FRAMES +
				 (is_precise ? PROVED_FRAMES : 0));
	g_assert_cmpuint(first.end, ==, second.end);
	g_assert_cmpmem(kept, first.depth * sizeof(u32), second.locations,
			second.depth * sizeof(u32));
}

/* A stack's copy may have been cut, so this allows for some of it above the end. */
static void word_check(const struct program *program, const struct sample_stack *stack, u64 word)
{
	const struct stack_extent *last = &stack->extents[stack->extent_count - 1];

	g_assert(!word || word - program->code.p_vaddr <= program->code.p_filesz ||
		 word - JIT_ADDR <= JIT_SIZE ||
		 word - stack->extents->addr <=
			 last->addr + last->size - stack->extents->addr + MIB);
}

/* Only addresses are left of a pruned stack. */
static void pruned_check(const struct program *program, const struct sample_stack *stack)
{
	const struct isa *isa = program->isa;

	for (u32 i = 0; i < stack->register_count; i++)
		if (i != isa->pc && i != isa->sp)
			word_check(program, stack, stack->registers[i]);
	for (u32 i = 0; i < stack->user_chain_length; i++)
		word_check(program, stack, stack->user_chain[i]);
	for (u32 i = 0; i < stack->extent_count; i++) {
		const struct stack_extent *extent = &stack->extents[i];
		struct cursor in = cursor_over(extent->bytes, extent->size);

		for (u64 addr = extent->addr; cursor_left(&in) && addr % isa->word_size; addr++)
			g_assert_cmpuint(cursor_u8(&in), ==, 0);
		while (cursor_left(&in) >= isa->word_size)
			word_check(program, stack, cursor_uint(&in, isa->word_size));
		while (cursor_left(&in))
			g_assert_cmpuint(cursor_u8(&in), ==, 0);
	}
}

/* An input has 8 bytes of settings, the registers, and then the stack. */
void fuzz_unwind(struct cursor input)
{
	struct program *program = program_choose(cursor_u8(&input));
	const struct isa *isa = program->isa;
	u64 registers[SAMPLE_MAX_REGISTERS];
	struct stack_extent extents[2];
	struct sample_stack stack = { registers, .extents = extents, .extent_count = 1,
				      .register_set = isa->register_set, .cut = cursor_u8(&input) };
	struct sample sample = { MEMORY_CAPTURE_START_NS + 1, .pid = 1, .stack = &stack };
	u8 flags = cursor_u8(&input), gap = cursor_u8(&input);
	u32 first_size = cursor_u32(&input), size;
	g_autofree u8 *bytes = NULL;

	stack.register_count = isa->register_count + (flags & 1);
	for (u32 i = 0; i < stack.register_count; i++)
		registers[i] = word_take(program, &input);
	size = (u32)(cursor_left(&input) / sizeof(u64) * isa->word_size);
	bytes = g_malloc(size);
	for (u32 at = 0; at < size; at += isa->word_size)
		memcpy(bytes + at, &(u64){ word_take(program, &input) }, isa->word_size);
	extents[0] = (struct stack_extent){ flags & 2 ? STACK_ADDR : registers[isa->sp], bytes,
					    MIN(first_size, size) };
	if (first_size < size)
		extents[stack.extent_count++] =
			(struct stack_extent){ extents[0].addr + first_size + gap,
					       bytes + first_size, size - first_size };
	if (flags & 4) {
		stack.user_chain = (const u64 *)(void *)bytes;
		stack.user_chain_length = size / sizeof(u64);
	}
	sample.ip = registers[flags & 8 ? 0 : isa->pc];
	sample.exact = flags & 16;
	stack.traits = sample.exact ? gap : 0;
	walks_compare(program, &sample, size);
	if (flags & 32) {
		g_autofree struct sample_stack *pruned =
			stack_copy(g_malloc(stack_copy_size(&stack)), &stack);

		stack_prune(pruned, isa, &program->all_code);
		pruned_check(program, pruned);
		sample.stack = pruned;
		walks_compare(program, &sample, size);
	}
}
