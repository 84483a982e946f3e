// SPDX-License-Identifier: GPL-2.0-only
/* How HotSpot's code builds and drops its frames on arm64, as its instructions tell. */
#include "runtime/hotspot/caller.h"

enum {
	METHOD = 12,
	OLD_SENDER_SP = 13,
	SENDER_SP = 19,
	EXPRESSION_SP = 20,
	BYTECODE = 22
};
enum {
	FP = 29,
	LINK,
	SP
};

#define FIRST_VERSION_WITH_X19 20
#define MAX_FOLLOWED 64
#define MAX_PROLOGUE_SIZE 256
#define MAX_EPILOGUE_SIZE 32
#define MAX_EXIT_SIZE 96
#define MAX_SEARCHED_SIZE (4 * KIB)

/* An instruction is of a kind if it has these bits under the mask. */
struct encoding {
	u32 mask, bits;
};

static const struct encoding BL = { 0xfc000000, 0x94000000 }, BLR = { 0xfffffc1f, 0xd63f0000 };
static const struct encoding B = { 0xfc000000, 0x14000000 }, BR = { 0xfffffc1f, 0xd61f0000 };
static const struct encoding RET = { ~0U, 0xd65f03c0 }, TRAP = { 0xff000000, 0xd4000000 };
static const struct encoding B_IF = { 0xff000010, 0x54000000 }, CB_TB = { 0x7c000000, 0x34000000 };
static const struct encoding MOVZ = { 0xff800000, 0xd2800000 }, MOVK = { 0xff800000, 0xf2800000 };
static const struct encoding ADR = { 0x9f000000, 0x10000000 }, ADRP = { 0x9f000000, 0x90000000 };
static const struct encoding ADD = { 0xffc00000, 0x91000000 }, LOAD_NEXT = { ~0U, 0x58000048 };
/* stp and ldp of x29 and x30, at sp */
static const struct encoding SAVE = { 0xfe407fff, 0xa8007bfd },
			     RESTORE = { 0xfe407fff, 0xa8407bfd };
static const struct encoding SET_FP = { 0xffc003ff, 0x910003fd }; /* add x29, sp, #... */
static const struct encoding SP_FROM_FP = { ~0U, 0x910003bf };
static const struct encoding SP_STEP = { 0xbf8003ff, 0x910003ff }; /* add or sub sp, sp, #... */
static const struct encoding PAIR_AT_SP = { 0x3a0003e0, 0x280003e0 };
static const struct encoding INDEXED_AT_SP = { 0x3b2007e0, 0x380007e0 };
static const struct encoding VECTORS_AT_SP = { 0xbe8003e0, 0x0c8003e0 }; /* which moves sp */
static const struct encoding SAVE_SENDER_SP = { 0xffff83ff,
						0xa90403ff }; /* stp xzr, ..., [sp, #64] */

static bool is(u32 instruction, struct encoding kind)
{
	return (instruction & kind.mask) == kind.bits;
}

/* 0, which is no instruction, outside the blob. */
static u32 instruction_at(const struct code_blob *blob, u64 addr)
{
	struct cursor code = code_blob_at(blob, addr);

	return cursor_u32(&code);
}

static s64 signed_field(u32 instruction, u32 shift, u32 width)
{
	return (s32)(instruction << (32 - shift - width)) >> (32 - width);
}

static s64 adr_offset(u32 instruction)
{
	return signed_field(instruction, 5, 19) * 4 + (instruction >> 29 & 3);
}

static bool ends_block(u32 instruction)
{
	return !instruction || is(instruction, B) || is(instruction, BR) || is(instruction, RET) ||
	       is(instruction, TRAP);
}

/* The first in [@addr, @end_addr), or 0. */
static u64 first_find(const struct code_blob *blob, u64 addr, u64 end_addr, struct encoding kind)
{
	for (end_addr = MIN(end_addr, addr + MAX_SEARCHED_SIZE); addr < end_addr; addr += 4)
		if (is(instruction_at(blob, addr), kind))
			return addr;
	return 0;
}

/* The last within @size bytes from which the code runs straight on to @pc, or 0. */
static u64 last_find(const struct code_blob *blob, u64 pc, u64 size, struct encoding kind)
{
	for (u64 addr = pc - 4; pc - addr <= size && !ends_block(instruction_at(blob, addr));
	     addr -= 4)
		if (is(instruction_at(blob, addr), kind))
			return addr;
	return 0;
}

/* What the instructions before @addr have put in a register, to call it. */
static u64 far_target(const struct code_blob *blob, u64 addr)
{
	u32 first = instruction_at(blob, addr - 12), second = instruction_at(blob, addr - 8);
	u32 third = instruction_at(blob, addr - 4);

	if (is(second, ADRP) && is(third, ADD))
		return ((addr - 8) & ~(u64)0xfff) + (u64)(adr_offset(second) * 4096) +
		       (third >> 10 & 0xfff);
	if (is(first, MOVZ) && is(second, MOVK) && is(third, MOVK))
		return (first >> 5 & 0xffff) | (second >> 5 & 0xffff) << 16 |
		       (u64)(third >> 5 & 0xffff) << 32;
	return 0;
}

static bool call_before(const struct code_blob *blob, u64 pc, u64 *target)
{
	u32 call = instruction_at(blob, pc - 4);

	if (is(call, BLR)) {
		*target = far_target(blob, pc - 4);
		return true;
	}
	if (!is(call, BL))
		return false;
	*target = pc - 4 + (u64)(signed_field(call, 0, 26) * 4);
	/* A trampoline loads the address that follows it. */
	if (is(instruction_at(blob, *target), LOAD_NEXT))
		*target = member_read(code_blob_at(blob, *target), 8, 8);
	return true;
}

static u64 return_find(const struct code_blob *blob, u64 addr, u64 end_addr)
{
	u64 last = 0;

	for (; addr < end_addr; addr += 4)
		if (is(instruction_at(blob, addr), RET))
			last = addr + 4;
	return last;
}

/* Where the instructions from some address on lead. */
struct stack_course {
	enum {
		COURSE_UNKNOWN,
		COURSE_SAVES,
		COURSE_RESTORES,
		COURSE_LEAVES,
		COURSE_RETURNS
	} kind;
	s64 size;     /* up to the caller's stack pointer, unless it leaves by the frame pointer */
	s64 released; /* up to the last branch that was passed */
};

static s64 pair_offset(u32 instruction)
{
	u32 size_bits = instruction >> 30, is_vector = instruction >> 26 & 1;

	return signed_field(instruction, 15, 7) * (4 << (is_vector ? size_bits : size_bits >> 1));
}

/* False if the instruction sets the stack pointer to something unknown. */
static bool sp_follow(u32 instruction, s64 *released)
{
	if (is(instruction, SP_STEP)) {
		s64 amount = (s64)(instruction >> 10 & 0xfff) << (instruction >> 22 & 1) * 12;

		*released += instruction >> 30 & 1 ? -amount : amount;
	} else if (is(instruction, PAIR_AT_SP)) {
		*released += instruction >> 23 & 1 ? pair_offset(instruction) : 0;
	} else if (is(instruction, INDEXED_AT_SP)) {
		*released += signed_field(instruction, 12, 9);
	} else {
		/* add, sub and and; with an immediate or an extended register */
		return !is(instruction, VECTORS_AT_SP) &&
		       (instruction & 0xbf00001f) != 0x9100001f &&
		       (instruction & 0xff80001f) != 0x9200001f &&
		       (instruction & 0xbfe0001f) != 0x8b20001f;
	}
	return true;
}

static struct stack_course course_follow(const struct code_blob *blob, u64 pc)
{
	struct stack_course course = {};
	bool has_called = false;

	for (u32 i = 0; i < MAX_FOLLOWED; i++, pc += 4) {
		u32 instruction = instruction_at(blob, pc);
		bool is_call = is(instruction, BL) || is(instruction, BLR);

		if (is(instruction, RESTORE) || (is(instruction, SAVE) && !has_called)) {
			bool is_post_indexed = (instruction >> 23 & 3) == 1;

			course.size += (is_post_indexed ? 0 : pair_offset(instruction)) + 16;
			course.kind = is(instruction, SAVE) ? COURSE_SAVES : COURSE_RESTORES;
			break;
		}
		if (is(instruction, SP_FROM_FP))
			course.kind = COURSE_LEAVES;
		else if (is(instruction, RET) && !has_called)
			course.kind = COURSE_RETURNS;
		if (is(instruction, B_IF) || is(instruction, CB_TB) || ends_block(instruction))
			course.released = course.size;
		if (ends_block(instruction) || !sp_follow(instruction, &course.size))
			break;
		has_called |= is_call;
	}
	return course;
}

/* The return address is in the link register, and the frame pointer is the caller's. */
static bool try_link(struct caller_search *search, s64 size, u8 traits)
{
	return search->is_interrupted &&
	       caller_try(search, (struct way_out){ place_in(LINK), place_sum(SP, size),
						    place_in(FP), traits });
}

/* The stub of a return's poll begins by taking the address of that poll. */
static bool is_in_poll_stub(const struct code_blob *blob, u64 pc)
{
	u64 addr = last_find(blob, pc + 4, 20, ADR) ?: last_find(blob, pc, 20, ADR);

	return addr &&
	       last_find(blob, addr + (u64)adr_offset(instruction_at(blob, addr)), 12, RESTORE);
}

static bool is_in_prologue(const struct code_blob *blob, u64 pc)
{
	return (!blob->is_osr || pc >= blob->entry_addr) &&
	       pc <= first_find(blob, blob->entry_addr, blob->entry_addr + MAX_PROLOGUE_SIZE, SAVE);
}

static bool compiled_leave(struct caller_search *search)
{
	const struct code_blob *blob = search->blob;
	struct stack_course course = course_follow(blob, search->pc);
	u64 pc = search->pc, save;

	if (search->is_interrupted) {
		if (is_in_prologue(blob, pc))
			return try_link(search, course.kind == COURSE_SAVES ? course.size : 0, 0);
		if (last_find(blob, pc, MAX_EPILOGUE_SIZE, RESTORE) || is_in_poll_stub(blob, pc))
			return try_link(search, course.released, 0);
		/* A wrapper does much after it has dropped its frame. */
		if (!blob->level && course.kind != COURSE_RESTORES && !course.released &&
		    course.kind != COURSE_LEAVES && frame_size_by_fp(search) > blob->frame_size)
			return try_link(search, 0, 0);
		/* A large frame gets its record first, and the rest of its size then. */
		save = last_find(blob, pc, 12, SAVE);
		if (save && instruction_at(blob, save) >> 23 & 1 && course.released < 0)
			return caller_try_size(search, 16, 0);
	}
	if (course.kind == COURSE_RESTORES)
		return caller_try_size(search, (u64)course.size, 0);
	return caller_try_size(search, blob->frame_size + (u64)MAX(course.released, 0), 0) ||
	       (!blob->level && !search->is_interrupted && caller_try_record(search, 0));
}

static bool frameless_leave(struct caller_search *search)
{
	return try_link(search, 0, 0);
}

static u8 sender_sp_register(const struct caller_search *search)
{
	return search->jvm->layout.version >= FIRST_VERSION_WITH_X19 ? SENDER_SP : OLD_SENDER_SP;
}

/* The first part leads from the interpreter to compiled code, and the second back. */
static bool adapter_leave(struct caller_search *search)
{
	const struct code_blob *blob = search->blob;
	u8 sender_sp = sender_sp_register(search);
	u64 pc = search->pc, start = blob->code_addr;

	if (!first_find(blob, start, pc, BR))
		return try_link(search, 0, WAY_LOOSE_SP);
	if (first_find(blob, start, pc, (struct encoding){ ~0U, 0x910003e0 | sender_sp }))
		return caller_try(search, (struct way_out){ place_in(LINK), place_in(sender_sp),
							    place_in(FP) });
	/* It may first have the VM mend the call. */
	if (last_find(blob, pc, MAX_SEARCHED_SIZE, SET_FP) >
	    last_find(blob, pc, MAX_SEARCHED_SIZE, RESTORE))
		return caller_try_record(search, 0);
	return try_link(search, is(instruction_at(blob, pc), SET_FP) ? 16 : 0, 0);
}

static bool stub_leave(struct caller_search *search)
{
	const struct code_blob *blob = search->blob;
	u64 pc = search->pc, start = code_blob_piece(blob, pc).addr;
	u64 save = first_find(blob, start, pc, SAVE);
	struct stack_course course = course_follow(blob, pc);

	if (search->is_interrupted) {
		if (course.kind == COURSE_RETURNS || (course.kind == COURSE_SAVES && !save))
			return try_link(search, course.size, WAY_MAY_BE_NATIVE);
		if (!save || last_find(blob, pc, MAX_EPILOGUE_SIZE, RESTORE))
			return try_link(search, MAX(course.released, 0), WAY_MAY_BE_VM);
		if (is(instruction_at(blob, pc), SET_FP) && pc == save + 4)
			return caller_try_size(search, 16, WAY_MAY_BE_NATIVE);
	}
	if (course.kind == COURSE_RESTORES &&
	    caller_try_size(search, (u64)course.size, WAY_MAY_BE_VM))
		return true;
	return caller_try_stub_frame(search, save && is(instruction_at(blob, save + 4), SET_FP));
}

static enum interpreter_phase entry_phase(struct caller_search *search, struct blob_piece codelet,
					  struct place *sender_sp)
{
	const struct code_blob *blob = search->blob;
	u64 pc = search->pc,
	    save = first_find(blob, codelet.addr, codelet.end_addr, SAVE_SENDER_SP);
	struct way_out way = { place_in(LINK), place_in(sender_sp_register(search)), place_in(FP) };

	/* The entry of Math.sin() and the like has no frame, and is taken for a part of
	 * its caller. */
	if (pc > save)
		return INTERPRETER_IN_FRAME;
	if (first_find(blob, codelet.addr, pc, SET_FP)) {
		*sender_sp = way.sp;
		return INTERPRETER_BUILDING;
	}
	return caller_try(search, way) ? INTERPRETER_ENTERING : INTERPRETER_LOST;
}

/* An exit has the caller's stack pointer in x20, from where it goes to sp after the record. */
static bool is_exit(const struct code_blob *blob, u64 restore)
{
	return restore &&
	       first_find(blob, restore, restore + 20, (struct encoding){ 0xfc0003ff, 0x9000029f });
}

static enum interpreter_phase exit_phase(struct caller_search *search, struct blob_piece codelet)
{
	const struct code_blob *blob = search->blob;
	struct way_out way = { place_in(LINK), place_in(EXPRESSION_SP), place_in(FP) };
	u64 pc = search->pc,
	    restore = last_find(blob, pc, MIN(MAX_EXIT_SIZE, pc - codelet.addr), RESTORE);

	if (is(instruction_at(blob, pc), RESTORE) && is_exit(blob, pc)) {
		way.pc = place_at(SP, 8);
		way.fp = place_at(SP, 0);
	} else if (!is_exit(blob, restore)) {
		return INTERPRETER_IN_FRAME;
	} else if (first_find(blob, restore, pc, BLR)) {
		/* It asks the VM where the caller handles an exception, and has saved
		 * the address. */
		s64 size = course_follow(blob, pc).released;

		way.pc = place_at(SP, size - 8);
		way.sp = place_sum(SP, size);
	}
	return caller_try(search, way) ? INTERPRETER_LEAVING : INTERPRETER_LOST;
}

const struct machine hotspot_arm64 = {
	.isa = &isa_arm64,
	.method_register = METHOD,
	.bytecode_register = BYTECODE,
	.pool_cache_slot = -7,
	.bytecode_slot = -9,
	.call_before = call_before,
	.return_find = return_find,
	.leave = {
		[BLOB_COMPILED] = compiled_leave,
		[BLOB_ADAPTER] = adapter_leave,
		[BLOB_FRAMELESS] = frameless_leave,
		[BLOB_STUB] = stub_leave,
	},
	.entry_phase = entry_phase,
	.exit_phase = exit_phase,
};
