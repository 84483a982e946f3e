// SPDX-License-Identifier: GPL-2.0-only
#include "unwind/cfi.h"

#include <dwarf.h>
#include <stdlib.h>

static bool fits_offset(Dwarf_Word number)
{
	return (s64)number == (s32)number;
}

static struct recipe expression_recipe(const Dwarf_Op *ops, size_t count, enum recipe_kind kind)
{
	return (struct recipe){ .kind = kind, .ops = ops, .op_count = (u32)count };
}

static bool read_cfa(Dwarf_Frame *frame, const struct isa *isa, struct recipe *recipe)
{
	Dwarf_Op *ops;
	size_t count;

	if (dwarf_frame_cfa(frame, &ops, &count) || !count)
		return false;
	/* This form lies inside @frame; real expressions belong to the table. */
	if (count == 1 && ops->atom == DW_OP_bregx) {
		*recipe = (struct recipe){
			.kind = RECIPE_REGISTER,
			.base = (u16)ops->number,
			.offset = (s32)ops->number2,
		};
		return ops->number < isa->register_count && fits_offset(ops->number2);
	}
	*recipe = expression_recipe(ops, count, RECIPE_EXPRESSION);
	return true;
}

/* The forms that libdw makes up: a register, or the CFA with an offset, as a place or a value. */
static struct recipe simple_recipe(const struct isa *isa, const Dwarf_Op *ops, size_t count)
{
	Dwarf_Word offset = count > 1 && ops[1].atom == DW_OP_plus_uconst ? ops[1].number : 0;

	if (ops->atom == DW_OP_regx && ops->number < isa->register_count)
		return (struct recipe){ .kind = RECIPE_REGISTER, .base = (u16)ops->number };
	if (ops->atom != DW_OP_call_frame_cfa || !fits_offset(offset))
		return (struct recipe){ .kind = RECIPE_LOST };
	return (struct recipe){
		.kind = ops[count - 1].atom == DW_OP_stack_value ? RECIPE_CFA : RECIPE_SAVED,
		.offset = (s32)offset,
	};
}

static bool read_register(Dwarf_Frame *frame, const struct isa *isa, u8 reg,
			  struct frame_rule *rule)
{
	Dwarf_Op simple[3], *ops;
	struct recipe recipe;
	size_t count;

	if (dwarf_frame_register(frame, reg, simple, &ops, &count))
		return false;
	if (!count) {
		/*
		 * libdw also says "undefined" of registers that nothing mentions (in 0.188 even of
		 * rbx), so that counts only for the return address.
		 */
		if (ops && reg == rule->return_register)
			rule->kind = RULE_ROOT;
		return true;
	}
	if (ops == simple)
		recipe = simple_recipe(isa, ops, count);
	else if (ops[count - 1].atom == DW_OP_stack_value)
		recipe = expression_recipe(ops, count - 1, RECIPE_EXPRESSION);
	else
		recipe = expression_recipe(ops, count, RECIPE_AT_EXPRESSION);
	recipe.reg = reg;
	if (reg != isa->sp || recipe.kind != RECIPE_CFA || recipe.offset)
		rule_add(rule, recipe);
	return true;
}

static bool read_rule(Dwarf_Frame *frame, const struct isa *isa, struct frame_rule *rule)
{
	bool is_signal = false;
	int return_register = dwarf_frame_info(frame, NULL, NULL, &is_signal);

	if (return_register < 0 || return_register >= isa->register_count)
		return false;
	*rule = (struct frame_rule){
		.kind = is_signal ? RULE_SIGNAL : RULE_STATED,
		.return_register = (u8)return_register,
	};
	for (u8 reg = 0; reg < isa->register_count; reg++)
		if (!read_register(frame, isa, reg, rule))
			return false;
	return rule->kind == RULE_ROOT || read_cfa(frame, isa, &rule->cfa);
}

bool cfi_rule(Dwarf_CFI *cfi, const struct isa *isa, u64 elf_addr, struct frame_rule *rule)
{
	Dwarf_Frame *frame;
	bool found;

	if (!cfi || dwarf_cfi_addrframe(cfi, elf_addr, &frame))
		return false;
	found = read_rule(frame, isa, rule);
	free(frame);
	return found;
}
