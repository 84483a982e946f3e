/* SPDX-License-Identifier: GPL-2.0-only */
/* Derives unwind rules for code that states none, by following what it does to the stack. */
#pragma once

#include "unwind/rule.h"

enum confidence {
	CONFIDENCE_NONE,
	CONFIDENCE_GUESSED, /* the path crosses an indirect jump */
	CONFIDENCE_LIKELY,  /* it crosses a call that might never return */
	CONFIDENCE_SURE,
};

/*
 * Derives a rule from a path that leads from @pc out of its function. The work is bounded.
 * Where there is none, @rule may say RULE_NEVER_RETURNS.
 */
enum confidence rule_derive_to_return(const struct code_span *code, u64 pc, bool interrupted,
				      struct frame_rule *rule);

/* The same, from a path that leads to @pc within the function at [@start_addr, @end_addr). */
enum confidence rule_derive_from_start(const struct code_span *code, u64 start_addr, u64 end_addr,
				       u64 pc, struct frame_rule *rule);

/* False unless @pc is in a switch of contexts. Its caller is that of the stack which it is on. */
bool rule_derive_in_switch(const struct code_span *code, u64 pc, struct frame_rule *rule);

/* Whether @pc may be in a prologue or an epilogue. For instructions of one size. */
bool code_is_near_frame_change(const struct code_span *code, u64 pc);

/* The end of the start-up code at a program's entry point; @entry_addr if it is none. */
u64 entry_code_end(const struct code_span *code, u64 entry_addr);
