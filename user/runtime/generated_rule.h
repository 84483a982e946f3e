/* SPDX-License-Identifier: GPL-2.0-only */
/* Derives the unwind rule for an address in generated code, of which only the bytes are known. */
#pragma once

#include "unwind/pc_lookup.h"

/* The analysis is given this much code before the page of the address, and from that page on. */
#define CODE_PAGE_SIZE (4 * KIB)
#define CODE_WINDOW_BEFORE (8 * KIB)
#define CODE_WINDOW_AFTER (24 * KIB)

/* Sets @rule to RULE_DERIVED, or to RULE_JIT if the instructions do not tell. */
void generated_rule_derive(const struct code_span *code, u64 pc, enum pc_kind kind,
			   struct frame_rule *rule);
