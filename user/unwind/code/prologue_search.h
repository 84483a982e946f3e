/* SPDX-License-Identifier: GPL-2.0-only */
/* Seeks the prologue of a function that has no way out, or shows that it has none. */
#pragma once

#include "unwind/instruction_analysis.h"

/* Derives a rule from the nearest code before @pc that proves to be a prologue. */
enum confidence rule_derive_from_prologue(const struct code_span *code, u64 pc, bool interrupted,
					  struct frame_rule *rule);

/* A few instructions that call a fiber's function without a frame, and give up if it returns. */
struct launcher {
	u64 addr;     /* with the padding before them; 0 if there are none */
	bool is_sure; /* they are no piece of a longer function */
};

struct launcher launcher_at(const struct code_span *code, u64 pc, bool interrupted);
