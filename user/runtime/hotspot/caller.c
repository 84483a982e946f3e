// SPDX-License-Identifier: GPL-2.0-only
#include "runtime/hotspot/caller.h"

#define STACK_ALIGNMENT 16
#define RECORD_SIZE 16
#define MAX_STUB_FRAME_SIZE (4 * KIB)

bool caller_place_read(struct caller_search *search, struct place place, u64 *value)
{
	struct generated_frame *generated = search->generated;

	if (!frame_read(generated->frame, place.base, value))
		return false;
	*value += (u64)(s64)place.offset;
	return !place.is_loaded || snapshot_read(generated->snapshot, *value, sizeof(u64), value);
}

bool pc_is_return_barrier(const struct code_blob *blob, u64 pc)
{
	struct blob_piece piece;

	if (blob->kind != BLOB_STUB || !blob->pieces)
		return false;
	piece = code_blob_piece(blob, pc);
	return piece.addr == pc && (g_str_equal(piece.name, "cont_returnBarrier") ||
				    g_str_equal(piece.name, "Cont thaw return barrier"));
}

/*
 * The interpreter pushes its return addresses itself. So do the JVM's signal handler for a poll of
 * compiled code, and the handlers of exceptions, so only a stub insists on a call.
 */
static bool may_return_to(const struct caller_search *search, const struct code_blob *blob, u64 pc,
			  u64 *target)
{
	*target = 0;
	return search->machine->call_before(blob, pc, target) || blob->kind == BLOB_INTERPRETER ||
	       code_blob_is_deopt(blob, pc) || pc_is_return_barrier(blob, pc) ||
	       (blob->kind == BLOB_COMPILED && search->blob->kind >= BLOB_DEOPTIMIZER);
}

static bool has_right_target(const struct caller_search *search, u64 target, u8 traits)
{
	struct blob_piece piece = { search->blob->code_addr, search->blob->end_addr };

	if (traits & WAY_CALLS_PIECE)
		piece = code_blob_piece(search->blob, search->pc);
	return !(traits & (WAY_CALLS_BLOB | WAY_CALLS_PIECE)) ||
	       (target >= piece.addr && target < piece.end_addr);
}

static bool has_room_for_frame(const struct caller_search *search, u8 traits)
{
	const typeof(search->found) *found = &search->found;

	if (found->blob->kind == BLOB_COMPILED)
		return !(traits & WAY_LOOSE_SP) && found->sp % STACK_ALIGNMENT == 0;
	if (found->blob->kind != BLOB_INTERPRETER)
		return true;
	/* The frames that replace a compiled one are pushed first, and filled in later. */
	return search->blob->kind != BLOB_DEOPTIMIZER && found->has_fp;
}

/* Only a stub is called from outside the code cache. */
static bool may_be_native(const struct caller_search *search, u8 traits)
{
	if (search->blob->kind != BLOB_STUB)
		return false;
	if (jvm_image_holds(search->jvm, search->found.pc))
		return traits & (WAY_MAY_BE_NATIVE | WAY_MAY_BE_VM);
	return traits & WAY_MAY_BE_NATIVE && !search->has_met_unknown;
}

bool caller_try(struct caller_search *search, struct way_out way)
{
	typeof(search->found) *found = &search->found;
	struct generated_frame *generated = search->generated;
	const struct isa *isa = search->machine->isa;
	u64 sp = generated->frame->registers[isa->sp], target;

	if (!caller_place_read(search, way.pc, &found->pc) ||
	    !caller_place_read(search, way.sp, &found->sp)) {
		search->has_missed |= generated->snapshot->missed_addr != 0;
		return false;
	}

	found->pc &= ~isa_signature(isa, generated->stack);
	found->has_fp = caller_place_read(search, way.fp, &found->fp);
	found->blob = code_cache_find(search->cache, found->pc, search->time_ns);
	/* On arm64 an interpreted frame may begin in the unused end of its caller's. */
	if (search->blob->kind == BLOB_INTERPRETER && found->blob &&
	    found->blob->kind != BLOB_COMPILED)
		found->sp = MAX(found->sp, sp);
	if (found->sp < sp)
		return false;
	if (!found->blob) {
		search->has_met_unknown |= code_cache_holds(search->cache, found->pc);
		return may_be_native(search, way.traits);
	}
	return may_return_to(search, found->blob, found->pc, &target) &&
	       has_right_target(search, target, way.traits) &&
	       has_room_for_frame(search, way.traits);
}

static struct way_out way_by_record(u8 base, s64 offset, u8 traits)
{
	return (struct way_out){ place_at(base, offset + 8), place_sum(base, offset + RECORD_SIZE),
				 place_at(base, offset), traits };
}

bool caller_try_size(struct caller_search *search, u64 size, u8 traits)
{
	return size >= RECORD_SIZE &&
	       caller_try(search,
			  way_by_record(search->machine->isa->sp, (s64)size - RECORD_SIZE, traits));
}

bool caller_try_record(struct caller_search *search, u8 traits)
{
	return caller_try(search, way_by_record(search->machine->isa->fp, 0, traits));
}

u64 frame_size_by_fp(const struct caller_search *search)
{
	const struct unwind_frame *frame = search->generated->frame;
	u64 fp;

	if (!frame_read(frame, frame->isa->fp, &fp) || fp < frame->registers[frame->isa->sp])
		return UINT64_MAX;
	return fp + RECORD_SIZE - frame->registers[frame->isa->sp];
}

/* For a stub that keeps no frame pointer, or computes in it. */
static bool try_each_word(struct caller_search *search, bool sets_fp)
{
	const struct isa *isa = search->machine->isa;
	bool had_missed = search->has_missed;

	for (u64 offset = 0; offset < MAX_STUB_FRAME_SIZE; offset += sizeof(u64)) {
		struct way_out way = way_by_record(isa->sp, (s64)offset - 8, WAY_CALLS_PIECE);

		if (!sets_fp && (!offset || !search->blob->frame_size))
			way.fp = place_in(isa->fp);
		if (caller_try(search, way))
			return true;
	}
	search->has_missed = had_missed;
	return false;
}

bool caller_try_stub_frame(struct caller_search *search, bool sets_fp)
{
	u64 fixed_size = search->blob->frame_size, size = frame_size_by_fp(search);
	bool may_own_fp = size <= MAX(fixed_size, MAX_STUB_FRAME_SIZE);

	if (may_own_fp && caller_try_record(search, WAY_CALLS_BLOB))
		return true;
	/* Those that are reached by a jump have the return address of a call to something else. */
	if (!search->is_interrupted && caller_try_size(search, fixed_size, 0))
		return true;
	if (size <= fixed_size && caller_try_record(search, 0))
		return true;
	if (search->is_interrupted && !sets_fp && fixed_size <= 2 * RECORD_SIZE &&
	    caller_try_size(search, fixed_size, WAY_CALLS_BLOB))
		return true;
	if (sets_fp && may_own_fp && caller_try_record(search, WAY_MAY_BE_VM))
		return true;
	return try_each_word(search, sets_fp) ||
	       (sets_fp && may_own_fp && caller_try_record(search, WAY_MAY_BE_NATIVE));
}
