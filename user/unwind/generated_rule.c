// SPDX-License-Identifier: GPL-2.0-only
#include "unwind/generated_rule.h"

#include "unwind/instruction_analysis.h"

void generated_rule_derive(const struct code_span *code, u64 pc, enum pc_kind kind,
			   struct frame_rule *rule)
{
	/* What follows an indirect jump may be another function, or no code at all. */
	if (rule_derive_to_return(code, pc, kind != PC_RETURN, rule) <= CONFIDENCE_GUESSED)
		*rule = (struct frame_rule){ .kind = RULE_JIT };
}
