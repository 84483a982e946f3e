// SPDX-License-Identifier: GPL-2.0-only
#include "runtime/hotspot/java_frames.h"

/* In words from an interpreted frame's frame pointer, on all machines. */
#define SENDER_SP_SLOT (-1)
#define METHOD_SLOT (-3)

#define MAX_INTERPRETED_FRAME_SIZE MIB
/* A ContinuationEntry, and the arguments of the method that was thawed last. */
#define LEAST_ENTRY_SIZE 64
#define MAX_ENTRY_SIZE (4 * KIB)

static struct place slot_place(const struct caller_search *search, s64 slot)
{
	return place_at(search->machine->isa->fp, slot * (s64)sizeof(u64));
}

static void caller_enter(struct caller_search *search)
{
	struct unwind_frame *frame = search->generated->frame;

	frame->known = 0;
	frame->interrupted = frame->sp_is_floor = false;
	frame_set(frame, frame->isa->pc, search->found.pc);
	frame_set(frame, frame->isa->sp, search->found.sp);
	if (search->found.has_fp)
		frame_set(frame, frame->isa->fp, search->found.fp);
}

static enum java_step step_of(struct caller_search *search, bool is_found, bool is_named)
{
	if (!is_found && search->has_met_unknown)
		return JAVA_NO_CODE;
	if (!is_found)
		return search->has_missed ? JAVA_NOT_COPIED : JAVA_HALF_BUILT;
	caller_enter(search);
	return is_named ? JAVA_LEFT : JAVA_LEFT_UNNAMED;
}

static void interpreted_add(const struct code_namer *namer, struct backtrace *backtrace,
			    const struct java_method *method, u32 bci)
{
	const struct runtime_host *host = namer->jvm->host;
	struct method_line *line = method_line_at(method, bci);

	if (!line->frame_id)
		line->frame_id = host->frame_id(host, (struct record_runtime_frame){
							      .function = method->name,
							      .file = method->file,
							      .line = line->line,
							      .tier = "interpreted",
						      });
	backtrace_add_runtime(backtrace, line->frame_id);
}

static const struct java_method *method_in(const struct code_namer *namer,
					   struct caller_search *search, struct place place)
{
	u64 addr;

	return caller_place_read(search, place, &addr) ?
		       method_find(namer->methods, addr, search->time_ns) :
		       NULL;
}

/* Adds the method that the interpreter is about to run, if its register is known. */
static bool entered_method_add(const struct code_namer *namer, struct caller_search *search)
{
	const struct java_method *method =
		search->is_interrupted ?
			method_in(namer, search, place_in(search->machine->method_register)) :
			NULL;

	if (method)
		interpreted_add(namer, search->generated->backtrace, method, 0);
	return method;
}

static bool bci_read(struct caller_search *search, struct place place,
		     const struct java_method *method, u32 *bci)
{
	u64 addr;

	if (!caller_place_read(search, place, &addr) ||
	    addr - method->bytecode_addr >= method->bytecode_size)
		return false;
	*bci = (u32)(addr - method->bytecode_addr);
	return true;
}

/* The frame must agree with its method. The bytecode in it is that of its last call. */
static bool framed_method_add(const struct code_namer *namer, struct caller_search *search)
{
	const struct machine *machine = search->machine;
	const struct java_method *method =
		method_in(namer, search, slot_place(search, METHOD_SLOT));
	u64 pool_cache_addr;
	u32 bci = 0;

	if (!method ||
	    !caller_place_read(search, slot_place(search, machine->pool_cache_slot),
			       &pool_cache_addr) ||
	    pool_cache_addr != method->pool_cache_addr ||
	    (!bci_read(search, slot_place(search, machine->bytecode_slot), method, &bci) &&
	     method->bytecode_size))
		return false;
	if (search->is_interrupted)
		bci_read(search, place_in(machine->bytecode_register), method, &bci);
	interpreted_add(namer, search->generated->backtrace, method, bci);
	return true;
}

static enum java_step framed_leave(const struct code_namer *namer, struct caller_search *search,
				   struct place sender_sp, bool is_built)
{
	const struct unwind_frame *frame = search->generated->frame;
	struct way_out way = { slot_place(search, 1), sender_sp, slot_place(search, 0) };
	bool is_named;
	u64 fp;

	if (!frame_read(frame, frame->isa->fp, &fp) ||
	    fp - frame->registers[frame->isa->sp] > MAX_INTERPRETED_FRAME_SIZE)
		return JAVA_HALF_BUILT;
	is_named = (is_built ? framed_method_add : entered_method_add)(namer, search);
	if (!caller_try(search, way))
		return step_of(search, false, false);
	if (search->found.blob->kind != BLOB_COMPILED)
		search->found.sp = MAX(search->found.sp, fp + 2 * sizeof(u64));
	return step_of(search, search->found.sp > fp, is_named);
}

static enum interpreter_phase phase_find(struct caller_search *search, struct place *sender_sp)
{
	struct blob_piece codelet = code_blob_piece(search->blob, search->pc);
	enum interpreter_phase phase = INTERPRETER_IN_FRAME;

	if (strstr(codelet.name, "method entry point"))
		phase = search->machine->entry_phase(search, codelet, sender_sp);
	/* Once its frame has gone, it calls only for an exception. */
	if (phase == INTERPRETER_IN_FRAME &&
	    (search->is_interrupted || g_str_equal(codelet.name, "exception handling")))
		phase = search->machine->exit_phase(search, codelet);
	return phase;
}

static enum java_step interpreted_leave(const struct code_namer *namer,
					struct caller_search *search)
{
	struct place sender_sp = slot_place(search, SENDER_SP_SLOT);

	switch (phase_find(search, &sender_sp)) {
	case INTERPRETER_IN_FRAME:
		return framed_leave(namer, search, sender_sp, true);
	case INTERPRETER_BUILDING:
		return framed_leave(namer, search, sender_sp, false);
	case INTERPRETER_ENTERING:
		return step_of(search, true,
			       entered_method_add(namer, search) || !search->is_interrupted);
	case INTERPRETER_LEAVING:
		/* The last steps of a return are the caller's, as are the first after it. */
		caller_enter(search);
		if (search->found.blob->kind != BLOB_INTERPRETER)
			return JAVA_LEFT;
		search->is_interrupted = false;
		return framed_leave(namer, search, sender_sp, true);
	default:
		return step_of(search, false, false);
	}
}

/* A frame that awaits deoptimization returns to a handler, and keeps the address that it had. */
static void original_pc_restore(struct caller_search *search)
{
	const struct code_blob *blob = search->blob;
	struct backtrace *backtrace = search->generated->backtrace;
	u64 pc;

	if (!search->is_interrupted && code_blob_is_deopt(blob, search->pc) &&
	    caller_place_read(search, place_at(search->machine->isa->sp, blob->original_pc_offset),
			      &pc) &&
	    pc > blob->code_addr && pc < blob->end_addr)
		backtrace->addrs[backtrace->depth - 1] = pc;
}

/* Above the thawed frames is that of Continuation.enterSpecial, to which nothing points. */
static enum java_step barrier_leave(const struct code_namer *namer, struct caller_search *search)
{
	const struct runtime_host *host = namer->jvm->host;
	const struct unwind_frame *frame = search->generated->frame;
	u64 misalignment = frame->registers[frame->isa->sp] % 16;
	struct record_runtime_frame stand_in = { .function = "[frames on the heap]",
						 .file = "",
						 .tier = "" };

	backtrace_add_runtime(search->generated->backtrace, host->frame_id(host, stand_in));
	for (u64 size = LEAST_ENTRY_SIZE + misalignment; size < MAX_ENTRY_SIZE; size += 16) {
		if (caller_try_size(search, size, 0)) {
			caller_enter(search);
			return JAVA_LEFT_HEAP_FRAMES;
		}
	}
	return step_of(search, false, false);
}

enum java_step java_frame_leave(const struct code_namer *namer, struct code_cache *cache,
				struct generated_frame *generated, u64 time_ns)
{
	const struct unwind_frame *frame = generated->frame;
	u64 pc = frame->registers[frame->isa->pc];
	struct code_blob *blob = code_cache_find(cache, pc, time_ns);
	struct caller_search search = { namer->jvm, namer->machine, cache, generated,
					time_ns,    blob,	    pc,	   frame->interrupted };
	bool is_named;
	u64 fp;

	if (!blob)
		return JAVA_NO_CODE;
	generated->snapshot->missed_addr = 0;
	is_named = code_blob_name(namer, blob);
	if (blob->kind == BLOB_INTERPRETER)
		return interpreted_leave(namer, &search);
	if (!frame->interrupted && pc_is_return_barrier(blob, pc))
		return barrier_leave(namer, &search);
	/* On arm64, a callee that was left by its frame pointer does not tell where this frame
	 * ends. */
	if (frame->sp_is_floor && blob->kind == BLOB_COMPILED && blob->level)
		return JAVA_HALF_BUILT;
	/* It moves the stack pointer about, and is at rest only while it calls the VM. */
	if (blob->kind == BLOB_DEOPTIMIZER)
		return step_of(&search,
			       !frame->interrupted && caller_try_size(&search, blob->frame_size, 0),
			       is_named);
	original_pc_restore(&search);
	if (!namer->machine->leave[blob->kind](&search))
		return step_of(&search, false, false);
	namer->jvm->keeps_fp |= blob->level && !frame->interrupted &&
				frame_read(frame, frame->isa->fp, &fp) &&
				fp + 2 * sizeof(u64) == search.found.sp;
	return step_of(&search, true, is_named);
}
