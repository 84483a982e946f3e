// SPDX-License-Identifier: GPL-2.0-only
/* How HotSpot's code builds and drops its frames on x86-64, as its instructions tell. */
#include "runtime/hotspot/caller.h"
#include "runtime/hotspot/x86_stack.h"

enum {
	RAX,
	RDX,
	RCX,
	RBX,
	RSI,
	RDI,
	RBP,
	RSP,
	R13 = 13
};

#define MAX_PROLOGUE_SIZE 256
#define MAX_EXIT_SIZE 128
#define FIXED_FRAME_SIZE 72

#define ENTER "\x55\x48\x8b\xec" /* push rbp; mov rbp, rsp */
#define LEAVE 0xc9
#define PUSH_RDX 0x52
#define PUSH_RBP 0x55

#define LOAD_R10 "\x49\xba"
#define CALL_R10 "\x41\xff\xd2"

#define LENGTH(bytes) (sizeof(bytes) - 1)
#define is_at(blob, addr, bytes) bytes_are_at(blob, addr, bytes, LENGTH(bytes))
#define find(blob, addr, end_addr, bytes) bytes_find(blob, addr, end_addr, bytes, LENGTH(bytes))

static u64 number_at(const struct code_blob *blob, u64 addr, size_t size)
{
	struct cursor code = code_blob_at(blob, addr);

	return cursor_uint(&code, size);
}

static u8 byte_at(const struct code_blob *blob, u64 addr)
{
	return (u8)number_at(blob, addr, 1);
}

static bool bytes_are_at(const struct code_blob *blob, u64 addr, const char *bytes, size_t size)
{
	struct cursor code = code_blob_at(blob, addr);

	return cursor_left(&code) >= size && !memcmp(code.at, bytes, size);
}

/* The first place in [@addr, @end_addr), or 0. */
static u64 bytes_find(const struct code_blob *blob, u64 addr, u64 end_addr, const char *bytes,
		      size_t size)
{
	struct cursor code = code_blob_at(blob, addr);
	const u8 *found =
		addr < end_addr && !code.failed ?
			memmem(code.at, MIN(cursor_left(&code), end_addr - addr), bytes, size) :
			NULL;

	return found ? addr + (u64)(found - code.at) : 0;
}

/* The DWARF number of a register, from its number in an instruction. */
static u8 register_decode(u8 number)
{
	static const u8 low[] = { RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI };

	return number < G_N_ELEMENTS(low) ? low[number] : number;
}

static bool call_before(const struct code_blob *blob, u64 pc, u64 *target)
{
	if (is_at(blob, pc - 3, CALL_R10) && is_at(blob, pc - 13, LOAD_R10)) {
		*target = number_at(blob, pc - 11, 8);
		return true;
	}
	if (byte_at(blob, pc - 5) == CALL) {
		*target = pc + (u64)(s32)number_at(blob, pc - 4, 4);
		return true;
	}
	return byte_at(blob, pc - 2) == 0xff && (byte_at(blob, pc - 1) & 0xf8) == 0xd0;
}

/* A return polls first: ja, to the stub that stops for a safepoint. */
static u64 return_find(const struct code_blob *blob, u64 addr, u64 end_addr)
{
	u64 last = 0;

	for (; (addr = find(blob, addr, end_addr, "\x0f\x87")); addr++)
		if (byte_at(blob, addr + 6) == RET)
			last = addr + 7;
	return last;
}

static struct stack_change stack_follow(const struct caller_search *search, bool crosses_calls)
{
	return x86_stack_follow(code_blob_at(search->blob, search->pc), crosses_calls);
}

/* The return address is @depth bytes above the stack pointer, and the frame pointer is unsaved. */
static bool try_depth(struct caller_search *search, s64 depth, u8 traits)
{
	return depth >= 0 &&
	       caller_try(search, (struct way_out){ place_at(RSP, depth), place_sum(RSP, depth + 8),
						    place_in(RBP), traits });
}

static bool try_epilogue(struct caller_search *search, struct stack_change change, u8 traits)
{
	return change.pops_fp ? caller_try_size(search, (u64)change.released + 8, traits) :
				try_depth(search, change.released, traits);
}

/* The size of `sub rsp, @amount` or `add rsp, @amount`, if that is at @addr. */
static u32 rsp_change_size(const struct code_blob *blob, u64 addr, u8 modrm, u64 amount)
{
	if (byte_at(blob, addr) != 0x48 || byte_at(blob, addr + 2) != modrm)
		return 0;
	if (byte_at(blob, addr + 1) == 0x83)
		return byte_at(blob, addr + 3) == amount ? 4 : 0;
	return byte_at(blob, addr + 1) == 0x81 && number_at(blob, addr + 3, 4) == amount ? 7 : 0;
}

/* One form pushes the frame pointer, and the other stores it once the frame is there. */
struct prologue {
	u64 push_addr; /* of the first instruction that moves the stack pointer */
	u64 sub_addr;
	u64 store_addr; /* or 0 */
	bool sets_fp;
};

static struct prologue prologue_find(const struct code_blob *blob)
{
	u64 entry = blob->entry_addr;

	for (u64 addr = entry; addr < entry + MAX_PROLOGUE_SIZE; addr++) {
		u32 size = rsp_change_size(blob, addr, 0xec, blob->frame_size - 8);
		bool sets_fp = is_at(blob, addr, ENTER);
		u64 next = addr + (sets_fp ? LENGTH(ENTER) : 1);

		if (size)
			return (struct prologue){ addr, addr, addr + size };
		if (byte_at(blob, addr) != PUSH_RBP)
			continue;
		if (rsp_change_size(blob, next, 0xec, blob->frame_size - 16))
			return (struct prologue){ addr, next, 0, sets_fp };
		if (sets_fp || (blob->frame_size == 16 && addr - entry <= 7))
			return (struct prologue){ addr, next - 1, 0, sets_fp };
	}
	/* The jump that keeps new calls out of old code has replaced the instruction. */
	return (struct prologue){ entry, entry, entry + 7 };
}

/* After the frame has gone: in the stub of a return's poll, or about to pass an exception on. */
static bool is_past_epilogue(const struct code_blob *blob, u64 pc)
{
	static const u8 stub_offsets[] = { 0, 7, 10, 14, 17 };
	u64 amount = blob->frame_size - 16;

	if (byte_at(blob, pc - 1) == POP_RBP && (rsp_change_size(blob, pc - 5, 0xc4, amount) == 4 ||
						 rsp_change_size(blob, pc - 8, 0xc4, amount) == 7))
		return true;
	for (size_t i = 0; i < sizeof(stub_offsets); i++) {
		u64 stub = pc - stub_offsets[i], poll = 0;

		if (is_at(blob, stub, LOAD_R10))
			poll = number_at(blob, stub + 2, 8);
		else if (is_at(blob, stub, "\x4c\x8d\x15")) /* lea r10, [rip + ...] */
			poll = stub + 7 + (u64)(s32)number_at(blob, stub + 3, 4);
		if (is_at(blob, poll - 1, "\x5d\x49\x3b"))
			return true;
	}
	return false;
}

static bool interrupted_method_leave(struct caller_search *search)
{
	const struct code_blob *blob = search->blob;
	struct prologue prologue = prologue_find(blob);
	u64 pc = search->pc, size = blob->frame_size;
	struct stack_change change;

	if (pc <= prologue.sub_addr && (!blob->is_osr || pc >= blob->entry_addr))
		return pc <= prologue.push_addr ? try_depth(search, 0, 0) :
						  caller_try_size(search, 16, 0);
	if (pc == prologue.store_addr)
		return try_depth(search, (s64)size - 8, 0);
	/* A wrapper does much after its `leave`. */
	if (!blob->level && prologue.sets_fp && frame_size_by_fp(search) != size)
		return try_depth(search, 0, 0) || caller_try_record(search, 0);
	if (is_past_epilogue(blob, pc))
		return try_depth(search, 0, 0);
	change = stack_follow(search, true);
	if (change.is_all && change.released < (s64)size)
		return try_epilogue(search, change, 0);
	if (!change.is_all && change.released > 0)
		size += (u64)change.released;
	/* A value is moved from one slot to another by a push and a pop. */
	size += (search->generated->frame->registers[RSP] + size) % 16;
	return caller_try_size(search, size, 0) ||
	       (prologue.sets_fp && caller_try_record(search, 0));
}

/* The slow paths of barriers and of type checks save registers below the frame. */
static bool compiled_leave(struct caller_search *search)
{
	struct stack_change change;

	if (search->is_interrupted)
		return interrupted_method_leave(search);
	change = stack_follow(search, false);
	if (change.is_all || change.released < 0)
		change.released = 0;
	return caller_try_size(search, search->blob->frame_size + (u64)change.released, 0) ||
	       (prologue_find(search->blob).sets_fp && caller_try_record(search, 0));
}

/* The adapters of method handles, too, hold the return address in rax for a moment. */
static bool frameless_leave(struct caller_search *search)
{
	struct way_out popped = { place_in(RAX), place_in(RSP), place_in(RBP), WAY_LOOSE_SP };

	return try_depth(search, 0, 0) || caller_try(search, popped);
}

static bool is_return_in_rax(const struct code_blob *blob, u64 pc)
{
	return byte_at(blob, pc) == 0x50 || is_at(blob, pc, "\x48\x83\xe4\xf0") ||
	       is_at(blob, pc, "\x48\x83\xec") || is_at(blob, pc, "\x48\x81\xec") ||
	       is_at(blob, pc, "\x48\x89\x04\x24") || is_at(blob, pc - 1, "\x58\x4c\x8b\xec");
}

/*
 * The first part leads from the interpreter to compiled code, and ends in `jmp r11`. The second
 * leads back: it notes the caller's stack pointer in r13, and makes room for the arguments.
 */
static bool adapter_leave(struct caller_search *search)
{
	const struct code_blob *blob = search->blob;
	u64 pc = search->pc, start = blob->code_addr;
	struct way_out way = { place_at(RSP, 0), place_sum(RSP, 8), place_in(RBP) };
	struct stack_change change;

	if (search->is_interrupted && is_return_in_rax(blob, pc))
		way = (struct way_out){ place_in(RAX), place_in(RSP), place_in(RBP) };
	if (!find(blob, start, pc, "\x41\xff\xe3")) {
		way.traits = WAY_LOOSE_SP;
		return caller_try(search, way);
	}
	if (find(blob, start, pc, "\x58\x4c\x8b\xec") ||
	    find(blob, start, pc, "\x4c\x8d\x6c\x24\x08")) {
		way.sp = place_in(R13);
		return caller_try(search, way);
	}
	/* It may first have the VM mend the call, with all registers saved on an aligned stack. */
	if (!find(blob, start, pc, "\x4c\x8b\xec\x48\x8b\x04\x24"))
		return caller_try(search, way);
	change = stack_follow(search, true);
	return try_depth(search, change.released ? change.released + 8 : 0, 0);
}

/* C2's stubs for exceptions pop the return address into rdx, and go on to the handler. */
static u64 thrower_pop_find(const struct code_blob *blob)
{
	u64 addr;

	if (!blob->frame_size || blob->frame_size > 32)
		return 0;
	addr = find(blob, blob->code_addr, blob->end_addr, "\x5d\x5a\x41\xff") ?:
		       find(blob, blob->code_addr, blob->end_addr, "\x08\x5a\x4c\x8b\xc0");
	return addr ? addr + 1 : 0;
}

static bool thrower_leave(struct caller_search *search, u64 pop_addr)
{
	const struct code_blob *blob = search->blob;
	struct way_out popped = { place_in(RDX), place_in(RSP), place_in(RBP) };
	u64 pc = search->pc;

	if (pc > pop_addr || byte_at(blob, pc) == PUSH_RDX)
		return caller_try(search, popped);
	if (pc == pop_addr || pc <= blob->code_addr + 1)
		return try_depth(search, 0, 0);
	if (byte_at(blob, pc) == POP_RBP)
		return caller_try_size(search, 16, 0);
	/* The first store to the thread comes when the frame is whole. */
	return pc >= find(blob, blob->code_addr, pop_addr, "\x49\x89") &&
	       caller_try_size(search, blob->frame_size, 0);
}

/* At its ends, where a stub has no frame or has begun to drop it. */
static bool stub_end_leave(struct caller_search *search, u64 start, u64 enter)
{
	const struct code_blob *blob = search->blob;
	struct stack_change change = stack_follow(search, false);
	u64 pc = search->pc;

	if (pc == start || pc <= enter || is_at(blob, pc, ENTER) ||
	    g_str_has_prefix(blob->name, "jni_fast_"))
		return try_depth(search, 0, WAY_MAY_BE_NATIVE);
	if (is_at(blob, pc - 1, ENTER))
		return caller_try_size(search, 16, WAY_MAY_BE_NATIVE);
	return change.is_all && try_epilogue(search, change, WAY_MAY_BE_NATIVE);
}

static bool stub_leave(struct caller_search *search)
{
	const struct code_blob *blob = search->blob;
	u64 start = code_blob_piece(blob, search->pc).addr;
	u64 enter = find(blob, start, start + 16, ENTER);

	if (search->is_interrupted) {
		u64 pop_addr = thrower_pop_find(blob);

		if (pop_addr)
			return thrower_leave(search, pop_addr);
		if (stub_end_leave(search, start, enter))
			return true;
		if (search->pc <= MAX(start, enter + 1))
			return false;
	}
	return caller_try_stub_frame(search, enter) ||
	       (!enter && !blob->frame_size &&
		try_depth(search, stack_follow(search, false).released, WAY_MAY_BE_VM));
}

/* A method's entry pops the return address, pushes the local variables, and pushes it again. */
static enum interpreter_phase entry_phase(struct caller_search *search, struct blob_piece codelet,
					  struct place *sender_sp)
{
	const struct code_blob *blob = search->blob;
	const struct unwind_frame *frame = search->generated->frame;
	u64 pc = search->pc, push = find(blob, codelet.addr, codelet.end_addr, "\x50" ENTER);
	u64 pop = find(blob, codelet.addr, push, "\x58\x4c\x8d\x74\xcc\xf8");
	struct way_out way = { place_at(RSP, 0), place_in(R13), place_in(RBP) };

	if (push && pc > push + LENGTH(ENTER)) {
		if (!search->is_interrupted ||
		    frame->registers[RBP] - frame->registers[RSP] >= FIXED_FRAME_SIZE)
			return INTERPRETER_IN_FRAME;
		if (frame->registers[RBP] == frame->registers[RSP])
			*sender_sp = place_in(R13);
		return INTERPRETER_BUILDING;
	}
	if (push && pc == push + 2)
		way.pc = place_at(RSP, 8);
	else if (push ? pc > pop && pc <= push :
			is_at(blob, pc - 1, "\x58\x49\x8b\xe5") || is_at(blob, pc, "\xff\xe0"))
		way.pc = place_in(RAX);
	if (caller_try(search, way))
		return INTERPRETER_ENTERING;
	/* The entry of Math.sin() and the like has no frame, and has called a stub. */
	return !push && (try_depth(search, 0, WAY_LOOSE_SP) || try_depth(search, 8, WAY_LOOSE_SP)) ?
		       INTERPRETER_ENTERING :
		       INTERPRETER_LOST;
}

/* leave; pop A; mov rsp, B. Returns the address of the pop, or 0. */
static u64 exit_parse(const struct code_blob *blob, u64 addr, struct way_out *way)
{
	u64 pop = addr + (is_at(blob, addr + 1, "\x41\xc6\x87") ? 9 : 1);
	u8 is_high = byte_at(blob, pop) == 0x41, popped = byte_at(blob, pop + is_high);
	u32 move = (u32)number_at(blob, pop + is_high + 1, 3);

	if (byte_at(blob, addr) != LEAVE || (popped & 0xf8) != 0x58 ||
	    (move & 0xf8fffe) != 0xe08b48)
		return 0;
	*way = (struct way_out){
		place_in(register_decode((u8)(is_high << 3 | (popped & 7)))),
		place_in(register_decode((u8)((move & 1) << 3 | (move >> 16 & 7)))), place_in(RBP)
	};
	return pop;
}

static bool has_jump_through_register(const struct code_blob *blob, u64 addr, u64 end_addr)
{
	for (; (addr = find(blob, addr, end_addr - 1, "\xff")); addr++)
		if ((byte_at(blob, addr + 1) & 0xf8) == 0xe0 || byte_at(blob, addr + 1) == 0xa3)
			return true;
	return false;
}

static enum interpreter_phase exit_phase(struct caller_search *search, struct blob_piece codelet)
{
	const struct code_blob *blob = search->blob;
	u64 pc = search->pc, addr = MAX(codelet.addr, pc - MAX_EXIT_SIZE), pop = 0;
	struct way_out way;

	for (; (addr = find(blob, addr, pc, "\xc9")); addr++)
		pop = exit_parse(blob, addr, &way) ?: pop;
	if (!pop || has_jump_through_register(blob, pop, pc))
		return INTERPRETER_IN_FRAME;
	if (pc <= pop)
		way.pc = place_at(RSP, 0);
	if (caller_try(search, way))
		return INTERPRETER_LEAVING;
	/* It asks the VM where the caller handles an exception, which it has pushed first. */
	for (s32 depth = 0; depth <= 8; depth += 8)
		if (caller_try(search,
			       (struct way_out){ place_at(RSP, depth), place_sum(RSP, depth + 16),
						 place_in(RBP) }))
			return INTERPRETER_LEAVING;
	return INTERPRETER_LOST;
}

const struct machine hotspot_x86_64 = {
	.isa = &isa_x86_64,
	.method_register = RBX,
	.bytecode_register = R13,
	.pool_cache_slot = -6,
	.bytecode_slot = -8,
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
