/* SPDX-License-Identifier: GPL-2.0-only */
/* Chooses among the rules that the code before and after an address yields. */
#pragma once

#include "unwind/rule.h"

struct code_place {
	const struct code_span *code;
	u64 pc;
	bool interrupted; /* otherwise @pc is a return address */
	/* As in struct unwind_source. Asking may leave a stack to the reader, so it comes last. */
	bool (*find_function)(void *context, u64 elf_addr, u64 *start_addr, u64 *end_addr);
	void *context;
};

static inline bool rule_is_frameless(const struct isa *isa, const struct frame_rule *rule)
{
	return rule->cfa.kind == REGISTER_IN_REGISTER && rule->cfa.base == isa->sp &&
	       rule->cfa.offset == isa_call_size(isa);
}

bool rule_derive(const struct code_place *place, struct frame_rule *rule);

/* A rule from other evidence than @stated, or than what rule_derive() took if that is NULL. */
bool rule_derive_second(const struct code_place *place, const struct frame_rule *stated,
			struct frame_rule *rule);

/* Whether it is in a struct launcher. A frame in @stated, which may be NULL, is believed. */
bool place_launches_fiber(const struct code_place *place, const struct frame_rule *stated);
