// SPDX-License-Identifier: GPL-2.0-only
/*
 * In Go's words, a "g" is a goroutine and an "m" is a thread. An m has a g0, which stands for the
 * thread's own stack, and a curg, the goroutine that it works for. The output of the walk is that
 * of unwind/crossing/task_stack.h.
 */
#include "runtime/go/goroutine_walk.h"

#include "runtime/go/goroutine_slot.h"
#include "runtime/walk_program.h"
#include "unwind/crossing/task_stack.h"
#include "unwind/isa_list.h"

/* Offsets that assembly and cgo rely on, and that no release has changed. */
#define G_STACK_LOW 0
#define G_STACK_HIGH 8
#define G_M 48
#define G_SAVED_SP 56
#define G_SAVED_PC 64
#define M_G0 0
/* Go 1.25 took a word out of the saved registers, so these are 8 less from there on. */
#define G_SAVED_LINK 96
#define G_SAVED_FP 104
#define M_CURG 192

#define ARM64_G_REGISTER 28
/* Where the frame of cgocallback() has the stack pointer that g0 had saved before. */
#define X86_CALLBACK_SLOT 0
#define ARM64_CALLBACK_SLOT 16

#define PAGE_STEP (4 * KIB)
#define GOROUTINE_COPY_SIZE (16 * KIB)
#define THREAD_COPY_SIZE (32 * KIB)
/* A function without a frame has its return address this far below its caller's record, at most. */
#define BELOW_RECORD_SIZE (2 * KIB)
/* The module copies 64 KiB of a stack whose top it does not know. */
#define SNAPSHOT_SIZE (60 * KIB)
#define MAX_LINKS_TO_GOROUTINE 64
#define MAX_LINKS 4096
#define MAX_OUTPUT                                                                    \
	(sizeof(struct saved_context) + (MAX_LINKS + 1) * sizeof(struct chain_link) + \
	 THREAD_COPY_SIZE + PAGE_STEP)

struct go_image {
	const struct isa *isa;
	bool has_slot;
	struct goroutine_slot slot;
	bool may_call_c;
};

struct assembler {
	struct walk_program program;
	const struct go_image *image;
	struct walk_register g, m, g0, curg;
	struct walk_register shift;	/* 0, or -8 from Go 1.25 on */
	struct walk_register low, high; /* of curg's stack */
	struct walk_register sp, fp;
	struct walk_register start, end; /* of the bytes to copy */
	struct walk_register link_count;
	struct walk_register scratch;
};

static void move(struct assembler *a, struct walk_register reg, struct walk_operand operand)
{
	walk_set(&a->program, reg, BLIP_WALK_MOVE, operand);
}

static void load(struct assembler *a, struct walk_register reg, struct walk_register base,
		 s64 offset, struct walk_label on_fault)
{
	walk_load(&a->program, reg, walk_plus(base, offset), sizeof(u64), on_fault);
}

/* @reg may not be @base. */
static void load_shifted(struct assembler *a, struct walk_register reg, struct walk_register base,
			 s64 offset, struct walk_label on_fault)
{
	move(a, reg, walk_value(base));
	walk_set(&a->program, reg, BLIP_WALK_ADD, walk_value(a->shift));
	load(a, reg, reg, offset, on_fault);
}

static void if_equal(struct assembler *a, struct walk_register reg, struct walk_operand operand,
		     struct walk_label to)
{
	walk_branch(&a->program, reg, BLIP_WALK_JUMP_IF_EQUAL, operand, to);
}

static void if_below(struct assembler *a, struct walk_register reg, struct walk_operand operand,
		     struct walk_label to)
{
	walk_branch(&a->program, reg, BLIP_WALK_JUMP_IF_BELOW, operand, to);
}

static void if_not_below(struct assembler *a, struct walk_register reg, struct walk_operand operand,
			 struct walk_label to)
{
	walk_branch(&a->program, reg, BLIP_WALK_JUMP_IF_NOT_BELOW, operand, to);
}

static void if_off_goroutine(struct assembler *a, struct walk_register addr, struct walk_label to)
{
	if_below(a, addr, walk_value(a->low), to);
	if_not_below(a, addr, walk_value(a->high), to);
}

static void limit(struct assembler *a, struct walk_register reg, struct walk_operand most)
{
	struct walk_label fits = walk_label_new(&a->program);

	if_below(a, reg, most, fits);
	move(a, reg, most);
	walk_place(&a->program, fits);
}

/* Jumps to @found if @a->g belongs to a thread. A read of address 0 would cost a fault. */
static void thread_try(struct assembler *a, struct walk_label found)
{
	struct walk_label other = walk_label_new(&a->program);

	if_equal(a, a->g, walk_constant(0), other);
	load(a, a->m, a->g, G_M, other);
	load(a, a->g0, a->m, M_G0, other);
	load(a, a->scratch, a->g0, G_M, other);
	if_equal(a, a->scratch, walk_value(a->m), found);
	walk_place(&a->program, other);
}

/* On arm64 Go code has its g in a register, and only a program with C keeps it elsewhere too. */
static void thread_find(struct assembler *a, u64 bias)
{
	const struct goroutine_slot *slot = &a->image->slot;
	struct walk_program *program = &a->program;
	struct walk_label found = walk_label_new(program);

	if (isa_has_link(a->image->isa)) {
		walk_set(program, a->g, BLIP_WALK_USER_REGISTER, walk_constant(ARM64_G_REGISTER));
		thread_try(a, found);
	}
	if (a->image->has_slot) {
		if (slot->offset_addr)
			walk_load(program, a->scratch, walk_constant(bias + slot->offset_addr),
				  sizeof(u64), WALK_OR_END);
		else
			move(a, a->scratch, walk_constant((u64)slot->offset));
		walk_set(program, a->g, BLIP_WALK_THREAD_POINTER, walk_constant(0));
		walk_set(program, a->g, BLIP_WALK_ADD, walk_value(a->scratch));
		load(a, a->g, a->g, 0, WALK_OR_END);
		thread_try(a, found);
	}
	walk_stop(program);
	walk_place(program, found);
}

/* Tells the release by where a g of this thread is. Without one, the bounds stay empty. */
static void goroutine_find(struct assembler *a)
{
	struct walk_program *program = &a->program;
	struct walk_label found = walk_label_new(program), done = walk_label_new(program);

	for (s64 shift = -(s64)sizeof(u64); shift <= 0; shift += (s64)sizeof(u64)) {
		struct walk_label other = walk_label_new(program);

		move(a, a->shift, walk_constant((u64)shift));
		load(a, a->curg, a->m, M_CURG + shift, other);
		if_equal(a, a->curg, walk_constant(0), other);
		load(a, a->scratch, a->curg, G_M, other);
		if_equal(a, a->scratch, walk_value(a->m), found);
		walk_place(program, other);
	}
	walk_jump(program, done);
	walk_place(program, found);
	load(a, a->low, a->curg, G_STACK_LOW, WALK_OR_END);
	load(a, a->high, a->curg, G_STACK_HIGH, WALK_OR_END);
	walk_place(program, done);
}

static void no_context_emit(struct assembler *a)
{
	for (size_t i = 0; i < sizeof(struct saved_context) / sizeof(u64); i++)
		walk_emit(&a->program, walk_constant(0));
}

/* Leaves the stack pointer in @a->start, or 0 if the goroutine has saved none. */
static void context_emit(struct assembler *a)
{
	struct walk_program *program = &a->program;
	struct walk_label none = walk_label_new(program), done = walk_label_new(program);

	if_equal(a, a->high, walk_constant(0), none);
	load(a, a->start, a->curg, G_SAVED_SP, WALK_OR_END);
	if_off_goroutine(a, a->start, none);
	walk_emit(program, walk_value(a->start));
	load_shifted(a, a->end, a->curg, G_SAVED_FP, WALK_OR_END);
	walk_emit(program, walk_value(a->end));
	load(a, a->scratch, a->curg, G_SAVED_PC, WALK_OR_END);
	walk_emit(program, walk_value(a->scratch));
	load_shifted(a, a->scratch, a->curg, G_SAVED_LINK, WALK_OR_END);
	walk_emit(program, walk_value(a->scratch));
	walk_jump(program, done);
	walk_place(program, none);
	move(a, a->start, walk_constant(0));
	no_context_emit(a);
	walk_place(program, done);
}

/* Emits the record at @a->fp and steps to the next; or jumps to @stuck. */
static void link_emit(struct assembler *a, u64 most, struct walk_label stuck)
{
	if_equal(a, a->fp, walk_constant(0), stuck);
	if_not_below(a, a->link_count, walk_constant(most), stuck);
	walk_set(&a->program, a->link_count, BLIP_WALK_ADD, walk_constant(1));
	load(a, a->scratch, a->fp, sizeof(u64), stuck);
	walk_emit(&a->program, walk_value(a->fp));
	walk_emit(&a->program, walk_value(a->scratch));
	load(a, a->fp, a->fp, 0, WALK_OR_END);
}

/* Emits the chain through the goroutine's stack, if that goes on for @size above @from. */
static void deep_chain_emit(struct assembler *a, struct walk_register from, s64 size)
{
	struct walk_label next = walk_label_new(&a->program), done = walk_label_new(&a->program);

	if_below(a, a->high, walk_plus(from, size), done);
	walk_place(&a->program, next);
	if_off_goroutine(a, a->fp, done);
	link_emit(a, MAX_LINKS, done);
	walk_jump(&a->program, next);
	walk_place(&a->program, done);
}

/* Ends the chain, and copies from @a->start up to @a->end or a page that is absent. */
static void bytes_emit(struct assembler *a)
{
	struct walk_program *program = &a->program;
	struct walk_label next = walk_label_new(program), done = walk_label_new(program);

	walk_emit(program, walk_constant(0));
	walk_emit(program, walk_value(a->start));
	walk_place(program, next);
	if_not_below(a, a->start, walk_value(a->end), done);
	move(a, a->scratch, walk_plus(a->start, PAGE_STEP));
	walk_set(program, a->scratch, BLIP_WALK_AND, walk_constant(~(PAGE_STEP - 1)));
	limit(a, a->scratch, walk_value(a->end));
	walk_set(program, a->scratch, BLIP_WALK_SUBTRACT, walk_value(a->start));
	walk_copy(program, walk_value(a->start), a->scratch, done);
	walk_set(program, a->start, BLIP_WALK_ADD, walk_value(a->scratch));
	walk_jump(program, next);
	walk_place(program, done);
	walk_stop(program);
}

/* Passes over the records that the snapshot has, if the stack is larger than that. */
static void snapshot_skip(struct assembler *a)
{
	struct walk_label next = walk_label_new(&a->program), done = walk_label_new(&a->program);

	if_below(a, a->high, walk_plus(a->sp, SNAPSHOT_SIZE), done);
	walk_place(&a->program, next);
	if_off_goroutine(a, a->fp, done);
	if_not_below(a, a->fp, walk_plus(a->sp, SNAPSHOT_SIZE), done);
	load(a, a->fp, a->fp, 0, done);
	walk_jump(&a->program, next);
	walk_place(&a->program, done);
}

/* If C has called Go, its frames lie where g0 has left its stack. */
static void on_goroutine_emit(struct assembler *a)
{
	struct walk_label done = walk_label_new(&a->program);

	no_context_emit(a);
	snapshot_skip(a);
	deep_chain_emit(a, a->sp, SNAPSHOT_SIZE);
	if (a->image->may_call_c) {
		load(a, a->start, a->g0, G_SAVED_SP, done);
		load(a, a->scratch, a->start,
		     isa_has_link(a->image->isa) ? ARM64_CALLBACK_SLOT : X86_CALLBACK_SLOT, done);
		walk_set(&a->program, a->scratch, BLIP_WALK_SUBTRACT, walk_value(a->start));
		if_not_below(a, a->scratch, walk_constant(MAX_FRAME_SIZE), done);
		/* On arm64 a frame's record begins below it. */
		move(a, a->start, walk_plus(a->start, -(s64)sizeof(u64)));
		move(a, a->end, walk_plus(a->start, THREAD_COPY_SIZE));
		bytes_emit(a);
	}
	walk_place(&a->program, done);
	walk_stop(&a->program);
}

/* The vDSO and signal handlers leave nothing in the g, but frame pointers lead back to
 * its stack. */
static void way_back_emit(struct assembler *a, struct walk_label lost)
{
	struct walk_program *program = &a->program;
	struct walk_label next = walk_label_new(program), outside = walk_label_new(program);
	struct walk_label absent = walk_label_new(program), done = walk_label_new(program);

	walk_place(program, next);
	if_off_goroutine(a, a->fp, outside);
	move(a, a->start, walk_plus(a->fp, -(s64)BELOW_RECORD_SIZE));
	load(a, a->scratch, a->start, 0, absent);
	walk_jump(program, done);
	walk_place(program, outside);
	link_emit(a, MAX_LINKS_TO_GOROUTINE, lost);
	walk_jump(program, next);
	walk_place(program, absent);
	move(a, a->start, walk_value(a->fp));
	walk_set(program, a->start, BLIP_WALK_AND, walk_constant(~(PAGE_STEP - 1)));
	walk_place(program, done);
}

static void off_goroutine_emit(struct assembler *a)
{
	struct walk_program *program = &a->program;
	struct walk_label on_g0 = walk_label_new(program), chain = walk_label_new(program);
	struct walk_label saved = walk_label_new(program), done = walk_label_new(program);

	context_emit(a);
	if_equal(a, a->g, walk_value(a->g0), on_g0);
	way_back_emit(a, saved);
	walk_jump(program, chain);
	walk_place(program, saved);
	move(a, a->end, walk_constant(0));
	walk_place(program, on_g0);
	if_equal(a, a->start, walk_constant(0), done);
	move(a, a->fp, walk_value(a->end));
	move(a, a->start, walk_plus(a->start, -(s64)sizeof(u64)));
	walk_place(program, chain);
	deep_chain_emit(a, a->start, GOROUTINE_COPY_SIZE);
	move(a, a->end, walk_plus(a->start, GOROUTINE_COPY_SIZE));
	limit(a, a->end, walk_value(a->high));
	bytes_emit(a);
	walk_place(program, done);
}

static void walk_assemble(struct assembler *a, u64 bias)
{
	struct walk_register *registers[] = { &a->g,	  &a->m,     &a->g0,   &a->curg,
					      &a->shift,  &a->low,   &a->high, &a->sp,
					      &a->fp,	  &a->start, &a->end,  &a->link_count,
					      &a->scratch };
	struct walk_program *program = &a->program;
	struct walk_label off_goroutine;

	walk_begin(program, TASK_STACK_TAG | RUNTIME_GO, MAX_OUTPUT);
	for (size_t i = 0; i < G_N_ELEMENTS(registers); i++)
		*registers[i] = walk_register_new(program);
	off_goroutine = walk_label_new(program);
	thread_find(a, bias);
	goroutine_find(a);
	walk_set(program, a->sp, BLIP_WALK_USER_REGISTER, walk_constant(a->image->isa->sp));
	walk_set(program, a->fp, BLIP_WALK_USER_REGISTER, walk_constant(a->image->isa->fp));
	if_off_goroutine(a, a->sp, off_goroutine);
	on_goroutine_emit(a);
	walk_place(program, off_goroutine);
	off_goroutine_emit(a);
	walk_finish(program);
}

static void *image_new(const char *path, struct elf_input file, const struct elf_headers *headers)
{
	struct go_image image = { isa_of_machine(headers->header.e_machine) };
	struct go_module module;

	if (!go_module_find(&module, file, headers, NULL))
		return NULL;
	image.has_slot = goroutine_slot_find(&image.slot, file, headers->header.e_machine, &module);
	array_for_each(const GElf_Phdr, segment, headers->segments)
		image.may_call_c |= segment->p_type == PT_TLS;
	return g_memdup2(&image, sizeof(image));
}

/* There is no state: the unwinder reads what the walk appends. */
static void *attach(const void *image, const struct runtime_host *host)
{
	g_autofree struct assembler *assembler = NULL;

	if (!host->unwinds || !host->has_module)
		return NULL;
	assembler = g_new0(struct assembler, 1);
	assembler->image = image;
	walk_assemble(assembler, host->bias);
	host->describe(host, &assembler->program);
	return NULL;
}

const struct live_runtime_ops go_live = { image_new, g_free, attach, g_free };
