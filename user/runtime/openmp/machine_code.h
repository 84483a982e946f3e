/* SPDX-License-Identifier: GPL-2.0-only */
/* Decodes functions of x86 or arm64 as far as it takes to find loops that spin. */
#pragma once

#include "runtime/spin.h"
#include "unwind/decoder.h"

enum step_trait {
	STEP_RELAXES =
		1 << 0,	    /* pause, yield and the like, or a load that only waits for a change */
	STEP_ACTS = 1 << 1, /* an atomic update or a system call */
	STEP_READS_CLOCK = 1 << 2,
	STEP_YIELDS_FLAG = 1 << 3, /* it turns a comparison into a value */
	STEP_STORES = 1 << 4,
};

#define NO_STEP UINT32_MAX

/* An instruction. */
struct code_step {
	u64 addr;
	u64 callee_addr; /* of a call, or a jump out of the function: its target or slot; or 0 */
	u32 target;	 /* the step that it jumps to within the function, or NO_STEP */
	u8 size;
	u8 flow;   /* enum flow */
	u8 traits; /* enum step_trait */
};

/* Of struct code_step. Bytes that are no instruction become steps of FLOW_STOP. */
GArray *steps_decode(const struct isa *isa, struct decoder *decoder,
		     const struct spin_function *function);

/* What may be a call or a jump. On x86 it is found without decoding, so check where it leads. */
struct transfer {
	u64 addr;
	u64 target_addr; /* or its slot */
	bool is_call;
};

/* Finds the next one from *@offset on, and moves that past it. */
bool transfer_next(const struct isa *isa, const struct spin_function *function, size_t *offset,
		   struct transfer *transfer);

/* False if no step of @function can have STEP_RELAXES. Far quicker than decoding x86. */
bool code_may_relax(const struct isa *isa, const struct spin_function *function);

/* Whether @function clears FUTEX_PRIVATE_FLAG in a variable, as libgomp does after each futex. */
bool code_has_futex_fallback(const struct isa *isa, const struct spin_function *function);
