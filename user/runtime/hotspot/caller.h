/* SPDX-License-Identifier: GPL-2.0-only */
/* Tries the places where a frame may have its caller's registers, and checks what is there. */
#pragma once

#include "runtime/hotspot/code_cache.h"

/* A value that follows from a frame's registers. */
struct place {
	u8 base;
	bool is_loaded; /* from the stack, at @base + @offset; or else it is that sum */
	s32 offset;
};

static inline struct place place_in(u8 reg)
{
	return (struct place){ reg };
}

static inline struct place place_at(u8 base, s64 offset)
{
	return (struct place){ base, true, (s32)offset };
}

static inline struct place place_sum(u8 base, s64 offset)
{
	return (struct place){ base, false, (s32)offset };
}

enum way_trait {
	WAY_MAY_BE_NATIVE = 1 << 0, /* it is sure enough for a caller that cannot be checked */
	WAY_CALLS_BLOB = 1 << 1,    /* it counts only if the caller's call goes to this blob */
	WAY_CALLS_PIECE = 1 << 2,
	WAY_MAY_BE_VM = 1 << 3, /* the caller may be in libjvm.so */
	WAY_LOOSE_SP = 1 << 4,	/* only for a caller that is found by its frame pointer */
};

/* Where the caller's registers are. */
struct way_out {
	struct place pc, sp, fp;
	u8 traits; /* enum way_trait */
};

/* For the caller of one frame. */
struct caller_search {
	const struct jvm *jvm;
	const struct machine *machine;
	struct code_cache *cache;
	struct generated_frame *generated;
	u64 time_ns;
	const struct code_blob *blob;
	u64 pc;
	bool is_interrupted;

	bool has_missed;      /* the snapshot lacked a word */
	bool has_met_unknown; /* an address of the code cache whose code is not known */
	struct {
		u64 pc, sp, fp;
		bool has_fp;
		const struct code_blob *blob; /* NULL for native code */
	} found;
};

/* How far the interpreter is with the frame of a method. */
enum interpreter_phase {
	INTERPRETER_IN_FRAME,
	INTERPRETER_BUILDING, /* the frame pointer is set; the method is still in its register */
	INTERPRETER_ENTERING, /* not even that; the caller has been found */
	INTERPRETER_LEAVING,  /* the frame is gone; the caller has been found */
	INTERPRETER_LOST,
};

/* What differs between the instruction sets. Slots are in words from the frame pointer. */
struct machine {
	const struct isa *isa;
	u8 method_register;
	u8 bytecode_register;
	s32 pool_cache_slot;
	s32 bytecode_slot;

	/* Whether a call ends at @pc. Sets @target to where it goes, or to 0. */
	bool (*call_before)(const struct code_blob *blob, u64 pc, u64 *target);
	/* The end of the last return in [@addr, @end_addr) of compiled code, or 0. */
	u64 (*return_find)(const struct code_blob *blob, u64 addr, u64 end_addr);
	/* By enum blob_kind. Each says whether it has found the caller. */
	bool (*leave[BLOB_STUB + 1])(struct caller_search *search);
	/* In a method's entry. With INTERPRETER_BUILDING, moves @sender_sp if it is not in its
	 * slot. */
	enum interpreter_phase (*entry_phase)(struct caller_search *search,
					      struct blob_piece codelet, struct place *sender_sp);
	/* In any codelet, which may end by dropping the frame. */
	enum interpreter_phase (*exit_phase)(struct caller_search *search,
					     struct blob_piece codelet);
};

extern const struct machine hotspot_x86_64, hotspot_arm64;

bool caller_place_read(struct caller_search *search, struct place place, u64 *value);

/* Fills @search->found if @way leads to a return address, and to a frame that can be its own. */
bool caller_try(struct caller_search *search, struct way_out way);

/* The frame ends @size bytes above the stack pointer, with the frame record. */
bool caller_try_size(struct caller_search *search, u64 size, u8 traits);
/* The frame pointer points at the frame record. */
bool caller_try_record(struct caller_search *search, u8 traits);

/* What the frame would measure if the frame pointer were its own. */
u64 frame_size_by_fp(const struct caller_search *search);

/* The ways out of a stub that has its frame, or has begun it; for all instruction sets. */
bool caller_try_stub_frame(struct caller_search *search, bool sets_fp);

/* Whether @pc, which is in @blob, is where a virtual thread returns to fetch its callers. */
bool pc_is_return_barrier(const struct code_blob *blob, u64 pc);
