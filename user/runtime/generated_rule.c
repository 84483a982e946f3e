// SPDX-License-Identifier: GPL-2.0-only
#include "runtime/generated_rule.h"

#include "runtime/runtime.h"
#include "unwind/instruction_analysis.h"

static bool is_before_prologue(const struct code_span *code, u64 pc)
{
	for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++)
		if (runtimes[id]->is_before_prologue && runtimes[id]->is_before_prologue(code, pc))
			return true;
	return false;
}

static void entry_rule_make(const struct isa *isa, struct frame_rule *rule)
{
	*rule = (struct frame_rule){
		.kind = RULE_DERIVED,
		.return_register = isa->link,
		.cfa = { REGISTER_IN_REGISTER, .base = isa->sp, .offset = isa_call_size(isa) },
	};
	if (!isa_has_link(isa))
		rule_add(rule, (struct register_rule){ REGISTER_SAVED, isa->pc,
						       .offset = -isa->word_size });
}

void generated_rule_derive(const struct code_span *code, u64 pc, enum pc_kind kind,
			   struct frame_rule *rule)
{
	if (kind == PC_INTERRUPTED && is_before_prologue(code, pc))
		entry_rule_make(code->isa, rule);
	/* What follows an indirect jump may be another function, or no code at all. */
	else if (rule_derive_to_return(code, pc, kind != PC_RETURN, rule) <= CONFIDENCE_GUESSED)
		*rule = (struct frame_rule){ .kind = RULE_JIT };
}
