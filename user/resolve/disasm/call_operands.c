// SPDX-License-Identifier: GPL-2.0-only
#include "resolve/disasm/call_operands.h"
#include "unwind/decoder.h"
#include "unwind/isa_list.h"

#define MAX_FUNCTION_SIZE MIB

/* The registers while a function is read from top to bottom. */
struct constants {
	u64 values[ISA_MAX_REGISTERS];
	u64 formed;	  /* the registers that have been given an address */
	u64 formed_again; /* and then another */
};

/* The register that @instruction gives the fixed address in @value, or NO_REGISTER. */
static u8 address_formed(const struct code_span *code, u64 addr,
			 const struct instruction *instruction, u64 *value)
{
	struct cursor bytes =
		cursor_over(code_at(code, addr, instruction->size), instruction->size);
	u32 word = cursor_u32(&bytes);

	*value = instruction->operand_addr;
	if (code->isa == &isa_arm64 && (word & 0x9f000000) == 0x90000000) { /* adrp */
		s64 pages = (s32)(word << 8) >> 13;

		*value = (addr & ~(u64)0xfff) + ((u64)pages << 14) + ((word >> 29 & 3) << 12);
	} else if (code->isa == &isa_x86_64 && code->decoder->decoded->id == X86_INS_MOV) {
		const cs_x86_op *from = &code->decoder->decoded->detail->x86.operands[1];

		*value = from->type == X86_OP_IMM ? (u64)from->imm : 0;
	}
	if (!*value || instruction->flow != FLOW_NEXT ||
	    __builtin_popcountll(instruction->clobbered) != 1)
		return NO_REGISTER;
	return (u8)__builtin_ctzll(instruction->clobbered);
}

static void constants_step(struct constants *known, const struct code_span *code, u64 addr,
			   const struct instruction *instruction)
{
	u64 value, lost = instruction->clobbered;
	u8 formed = address_formed(code, addr, instruction, &value);

	for (u8 i = 0; i < instruction->effect_count; i++) {
		const struct register_effect *effect = &instruction->effects[i];

		if (effect->kind == EFFECT_MOVE && known->values[effect->base])
			known->values[effect->reg] =
				known->values[effect->base] + (u64)effect->offset;
		else if (effect->kind != EFFECT_STORE)
			lost |= REGISTER_BIT(effect->reg);
	}
	if (instruction->flow != FLOW_NEXT)
		lost |= ~code->isa->preserved | known->formed_again;
	for (u8 reg = 0; reg < ISA_MAX_REGISTERS; reg++)
		if (lost & REGISTER_BIT(reg))
			known->values[reg] = 0;
	if (formed >= ISA_MAX_REGISTERS)
		return;
	known->values[formed] = value;
	known->formed_again |= known->formed & REGISTER_BIT(formed);
	known->formed |= REGISTER_BIT(formed);
}

static struct call_operands function_read(struct constants *known, const struct code_span *code,
					  u64 call_addr)
{
	static const u8 x86_arguments[CALL_ARGUMENTS] = { 5, 4, 1 }; /* rdi, rsi, rdx */
	struct call_operands site = {};
	struct instruction instruction;

	for (u64 addr = code->addr; code->isa->decode(code, addr, &instruction);
	     addr += instruction.size) {
		if (instruction.flow == FLOW_CALL && call_addr - addr < instruction.size) {
			site.callee_addr = instruction.target;
			for (u8 i = 0; i < CALL_ARGUMENTS && code->isa != &isa_i386; i++)
				site.arguments[i] =
					known->values[code->isa == &isa_arm64 ? i :
										x86_arguments[i]];
		}
		constants_step(known, code, addr, &instruction);
	}
	return site;
}

/*
 * Control does not flow from top to bottom, so only a register that is given a single address keeps
 * it across a jump. The first reading finds which those are.
 */
struct call_operands call_operands_read(struct binary *binary, u64 elf_addr)
{
	const struct elf_file *file = binary_file(binary);
	struct decoder decoder = {};
	struct code_span code = { isa_of_machine(file->header.e_machine), &decoder };
	struct constants known = {};
	struct call_operands site;
	struct cursor bytes;
	u64 end_addr;

	if (!code.isa || elf_file_is_outline(file) ||
	    !binary_function_extent(binary, elf_addr, &code.addr, &end_addr))
		return (struct call_operands){};
	bytes = elf_file_bytes_at(file, code.addr);
	code.bytes = bytes.at;
	code.size = MIN(MIN(end_addr - code.addr, cursor_left(&bytes)), MAX_FUNCTION_SIZE);
	function_read(&known, &code, elf_addr);
	known = (struct constants){ .formed_again = known.formed_again };
	site = function_read(&known, &code, elf_addr);
	decoder_close(&decoder);
	return site;
}
