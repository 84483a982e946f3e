// SPDX-License-Identifier: GPL-2.0-only
#include "unwind/cfi.h"

#include <dwarf.h>

#define MAX_ROWS_SKIPPED 12

static bool fits_offset(Dwarf_Word number)
{
	return (s64)number == (s32)number;
}

static bool read_cfa(Dwarf_Frame *frame, const struct isa *isa, struct register_rule *how)
{
	Dwarf_Op *ops;
	size_t count;

	if (dwarf_frame_cfa(frame, &ops, &count) || !count)
		return false;
	/* Copy this form, which is freed with @frame. Real expressions live as long as the CFI. */
	if (count == 1 && ops->atom == DW_OP_bregx) {
		*how = (struct register_rule){ REGISTER_IN_REGISTER, .base = (u16)ops->number,
					       .offset = (s32)ops->number2 };
		return ops->number < isa->register_count && fits_offset(ops->number2);
	}
	*how = (struct register_rule){ REGISTER_IS_EXPRESSION, .op_count = (u32)count, ops };
	return true;
}

/* The forms that libdw makes up: a register, or CFA + offset as an address or as a value. */
static struct register_rule rule_from_simple(const struct isa *isa, const Dwarf_Op *ops,
					     size_t count)
{
	Dwarf_Word offset = count > 1 && ops[1].atom == DW_OP_plus_uconst ? ops[1].number : 0;

	if (ops->atom == DW_OP_regx && ops->number < isa->register_count)
		return (struct register_rule){ REGISTER_IN_REGISTER, .base = (u16)ops->number };
	if (ops->atom != DW_OP_call_frame_cfa || !fits_offset(offset))
		return (struct register_rule){ .kind = REGISTER_LOST };
	return (struct register_rule){
		.kind = ops[count - 1].atom == DW_OP_stack_value ? REGISTER_IS_CFA : REGISTER_SAVED,
		.offset = (s32)offset,
	};
}

static bool read_register(Dwarf_Frame *frame, const struct isa *isa, u8 reg,
			  struct frame_rule *rule)
{
	Dwarf_Op simple[3], *ops;
	struct register_rule how;
	size_t count;

	if (dwarf_frame_register(frame, reg, simple, &ops, &count))
		return false;
	if (!count) {
		/*
		 * Every libdw also says "undefined" of registers that nothing mentions, even of
		 * rbx, so that counts only for the return address.
		 */
		if (ops && reg == rule->return_register)
			rule->kind = RULE_ROOT;
		return true;
	}
	if (ops == simple)
		how = rule_from_simple(isa, ops, count);
	else if (ops[count - 1].atom == DW_OP_stack_value)
		how = (struct register_rule){ REGISTER_IS_EXPRESSION, .op_count = (u32)count - 1,
					      ops };
	else
		how = (struct register_rule){ REGISTER_AT_EXPRESSION, .op_count = (u32)count, ops };
	how.reg = reg;
	if (reg != isa->sp || how.kind != REGISTER_IS_CFA || how.offset)
		rule_add(rule, how);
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
	g_autofree Dwarf_Frame *frame = NULL;

	return cfi && !dwarf_cfi_addrframe(cfi, elf_addr, &frame) && read_rule(frame, isa, rule);
}

static bool row_read(Dwarf_CFI *cfi, u64 elf_addr, u64 *start_addr, u64 *end_addr)
{
	g_autofree Dwarf_Frame *frame = NULL;

	return cfi && !dwarf_cfi_addrframe(cfi, elf_addr, &frame) &&
	       dwarf_frame_info(frame, start_addr, end_addr, NULL) >= 0 &&
	       *start_addr <= elf_addr && elf_addr < *end_addr;
}

/* After DW_CFA_restore_state, libdw gives the start of the remembered row. Its ends are right. */
bool cfi_row(Dwarf_CFI *cfi, u64 elf_addr, u64 *start_addr, u64 *end_addr)
{
	u64 unused, end;

	if (!row_read(cfi, elf_addr, start_addr, end_addr))
		return false;
	for (u32 i = 0; i < MAX_ROWS_SKIPPED && *start_addr < elf_addr &&
			row_read(cfi, *start_addr, &unused, &end);
	     i++) {
		if (end == *end_addr)
			return true;
		*start_addr = end;
	}
	*start_addr = elf_addr;
	return true;
}
