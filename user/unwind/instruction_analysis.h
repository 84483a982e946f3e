/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "unwind/rule.h"

/*
 * Rules for code that states none, worked out by following its instructions and what they do to
 * the stack. Each call decodes a bounded number of them.
 */

enum trace_grade {
	TRACE_FAILED,
	TRACE_GUESSED, /* the way crosses an indirect jump */
	TRACE_LIKELY,  /* it crosses a call that might never return */
	TRACE_SURE,
};

/* From the way that leads from @pc out of its function. */
enum trace_grade trace_to_return(const struct code *code, u64 pc, bool interrupted,
				 struct frame_rule *rule);

/* From the way that leads to @pc through the function in [@start_addr, @end_addr). */
enum trace_grade trace_from_start(const struct code *code, u64 start_addr, u64 end_addr, u64 pc,
				  struct frame_rule *rule);

/* Whether @pc may be in a prologue or an epilogue. For instructions of one size. */
bool trace_is_near_frame_change(const struct code *code, u64 pc);

/* The end of the start-up code at a program's entry point; @entry_addr if it is none. */
u64 trace_entry_code(const struct code *code, u64 entry_addr);
