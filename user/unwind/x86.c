// SPDX-License-Identifier: GPL-2.0-only
/* The registers, instructions and library idioms of x86-64 and i386, for the unwinder. */
#include <elf.h>
#include <string.h>

#include "unwind/code/x86_encoding.h"
#include "unwind/decoder.h"
#include "unwind/isa.h"

/* A call may lead into another executable segment of its binary. */
#define SEGMENT_REACH (8 * MIB)

/* The names of each general register, in the DWARF order of x86-64. */
static const u16 register_names[][5] = {
	{ X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL, X86_REG_AH },
	{ X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL, X86_REG_DH },
	{ X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL, X86_REG_CH },
	{ X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL, X86_REG_BH },
	{ X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL },
	{ X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL },
	{ X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL },
	{ X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL },
	{ X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B },
	{ X86_REG_R9, X86_REG_R9D, X86_REG_R9W, X86_REG_R9B },
	{ X86_REG_R10, X86_REG_R10D, X86_REG_R10W, X86_REG_R10B },
	{ X86_REG_R11, X86_REG_R11D, X86_REG_R11W, X86_REG_R11B },
	{ X86_REG_R12, X86_REG_R12D, X86_REG_R12W, X86_REG_R12B },
	{ X86_REG_R13, X86_REG_R13D, X86_REG_R13W, X86_REG_R13B },
	{ X86_REG_R14, X86_REG_R14D, X86_REG_R14W, X86_REG_R14B },
	{ X86_REG_R15, X86_REG_R15D, X86_REG_R15W, X86_REG_R15B },
};

static const u8 i386_numbers[G_N_ELEMENTS(register_names)] = { 0, 2, 1, 3, 6, 7, 5, 4 };

/* From the order of registers in an instruction's encoding. */
static const u8 encoded_numbers[] = { 0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15 };

static u8 number_of(const struct isa *isa, unsigned int name)
{
	for (u8 reg = 0; name != X86_REG_INVALID && reg < G_N_ELEMENTS(register_names); reg++)
		for (size_t i = 0; i < G_N_ELEMENTS(register_names[0]); i++)
			if (register_names[reg][i] == name)
				return isa == &isa_i386 ? i386_numbers[reg] : reg;
	return NO_REGISTER;
}

static u8 whole_register(const struct isa *isa, const cs_x86_op *operand)
{
	if (operand->type != X86_OP_REG || operand->size != isa->word_size)
		return NO_REGISTER;
	return number_of(isa, operand->reg);
}

/* The register in an operand of the form offset(register). */
static u8 base_register(const struct isa *isa, const cs_x86_op *operand)
{
	if (operand->type != X86_OP_MEM || operand->mem.index || operand->mem.segment)
		return NO_REGISTER;
	return number_of(isa, operand->mem.base);
}

static bool decode_move(const struct isa *isa, const cs_insn *in, struct instruction *out)
{
	const cs_x86_op *to = &in->detail->x86.operands[0], *from = to + 1;
	u8 to_reg = whole_register(isa, to), from_reg = whole_register(isa, from);
	u8 to_base = base_register(isa, to), from_base = base_register(isa, from);

	if (to_reg != NO_REGISTER && from_reg != NO_REGISTER)
		instruction_add(out, EFFECT_MOVE, to_reg, from_reg, 0);
	else if (to_reg != NO_REGISTER && from_base != NO_REGISTER)
		instruction_add(out, in->id == X86_INS_LEA ? EFFECT_MOVE : EFFECT_LOAD, to_reg,
				from_base, (s32)from->mem.disp);
	else if (to_base != NO_REGISTER && from_reg != NO_REGISTER)
		instruction_add(out, EFFECT_STORE, from_reg, to_base, (s32)to->mem.disp);
	return out->effect_count;
}

static bool decode_sum(const struct isa *isa, const cs_insn *in, struct instruction *out)
{
	const cs_x86_op *to = &in->detail->x86.operands[0], *by = to + 1;
	u8 reg = whole_register(isa, to);
	bool down = in->id == X86_INS_SUB;

	if (reg == NO_REGISTER || by->type != X86_OP_IMM)
		return false;
	instruction_add(out, EFFECT_MOVE, reg, reg, (s32)(down ? 0 - (u64)by->imm : (u64)by->imm));
	out->may_start_function = down && reg == isa->sp;
	return true;
}

static void add_pop(const struct isa *isa, u8 reg, struct instruction *out)
{
	if (reg != NO_REGISTER)
		instruction_add(out, EFFECT_LOAD, reg, isa->sp, 0);
	if (reg != isa->sp)
		instruction_add(out, EFFECT_MOVE, isa->sp, isa->sp, isa->word_size);
}

/* False for an instruction that merely overwrites registers. */
static bool decode_effects(const struct isa *isa, const cs_insn *in, struct instruction *out)
{
	const cs_x86 *x86 = &in->detail->x86;
	u8 reg = x86->op_count ? whole_register(isa, &x86->operands[0]) : NO_REGISTER;

	switch (in->id) {
	case X86_INS_PUSH:
	case X86_INS_PUSHFD:
	case X86_INS_PUSHFQ:
		instruction_add(out, EFFECT_STORE, reg, isa->sp, -isa->word_size);
		instruction_add(out, EFFECT_MOVE, isa->sp, isa->sp, -isa->word_size);
		out->may_start_function = true;
		return true;
	case X86_INS_POP:
	case X86_INS_POPFD:
	case X86_INS_POPFQ:
		add_pop(isa, reg, out);
		return true;
	case X86_INS_LEAVE:
		instruction_add(out, EFFECT_MOVE, isa->sp, isa->fp, 0);
		add_pop(isa, isa->fp, out);
		return true;
	case X86_INS_MOV:
	case X86_INS_LEA:
		return decode_move(isa, in, out);
	case X86_INS_ADD:
	case X86_INS_SUB:
		return decode_sum(isa, in, out);
	case X86_INS_NOP:
	case X86_INS_ENDBR32:
	case X86_INS_ENDBR64:
		out->may_start_function = true;
		return true;
	default:
		return false;
	}
}

static void decode_indirect_jump(const struct code_span *code, const cs_insn *in,
				 struct instruction *out)
{
	const struct isa *isa = code->isa;
	const cs_x86_op *slot = &in->detail->x86.operands[0];
	const u8 *before = code_at(code, in->address - 6, 6);

	if (slot->type != X86_OP_MEM || slot->mem.index ||
	    (slot->mem.base && slot->mem.base != X86_REG_RIP)) {
		out->flow = FLOW_SWITCH;
		out->jump_register = whole_register(isa, slot);
		/* add %table, %offset; jmp *%offset */
		out->is_table_jump = before && slot->type == X86_OP_REG &&
				     (before[3] & 0xf8) == 0x48 && before[4] == 0x01 &&
				     before[5] >= 0xc0;
		return;
	}
	out->flow = FLOW_LEAVE;
	/* The head of a PLT pushes a word like its stubs did, and the lazy binder drops both. */
	if (before && before[0] == 0xff && before[1] == 0x35)
		instruction_add(out, EFFECT_MOVE, isa->sp, isa->sp, 2 * isa->word_size);
}

static enum branch_outcome outcome_at_zero(unsigned int id)
{
	switch (id) {
	case X86_INS_JE:
	case X86_INS_JGE:
	case X86_INS_JLE:
	case X86_INS_JNS:
		return BRANCH_TAKEN;
	case X86_INS_JNE:
	case X86_INS_JG:
	case X86_INS_JL:
	case X86_INS_JS:
		return BRANCH_NOT_TAKEN;
	default:
		return BRANCH_UNKNOWN;
	}
}

/* False for an instruction that runs on into the next. */
static bool decode_flow(const struct code_span *code, const cs_insn *in, struct instruction *out)
{
	const cs_x86 *x86 = &in->detail->x86;

	if (x86->op_count && x86->operands[0].type == X86_OP_IMM)
		out->target = (u64)x86->operands[0].imm;
	switch (in->id) {
	case X86_INS_RET:
		out->is_return = true;
		out->flow = FLOW_LEAVE;
		break;
	case X86_INS_CALL:
		out->flow = FLOW_CALL;
		break;
	case X86_INS_JMP:
		if (out->target)
			out->flow = FLOW_JUMP;
		else
			decode_indirect_jump(code, in, out);
		break;
	case X86_INS_HLT:
	case X86_INS_INT3:
	case X86_INS_UD2:
	case X86_INS_LJMP:
		out->flow = FLOW_STOP;
		break;
	default:
		if (cs_insn_group(code->decoder->handle, in, CS_GRP_JUMP))
			out->flow = FLOW_BRANCH;
		out->at_zero = outcome_at_zero(in->id);
	}
	return out->flow != FLOW_NEXT;
}

static u64 written_registers(const struct code_span *code, const cs_insn *in)
{
	cs_regs read, written;
	u8 read_count, written_count;
	u64 mask = 0;

	if (cs_regs_access(code->decoder->handle, in, read, &read_count, written, &written_count))
		return UINT64_MAX;
	for (u8 i = 0; i < written_count; i++) {
		u8 reg = number_of(code->isa, written[i]);

		if (reg != NO_REGISTER)
			mask |= REGISTER_BIT(reg);
	}
	return mask;
}

static u64 fixed_operand_addr(const cs_insn *in)
{
	const cs_x86 *x86 = &in->detail->x86;
	const cs_x86_op *operand = &x86->operands[in->id == X86_INS_LEA];

	if ((in->id != X86_INS_LEA && in->id != X86_INS_CALL && in->id != X86_INS_JMP) ||
	    operand->type != X86_OP_MEM || operand->mem.index)
		return 0;
	if (operand->mem.base == X86_REG_RIP)
		return in->address + in->size + (u64)operand->mem.disp;
	return operand->mem.base ? 0 : (u64)operand->mem.disp;
}

/* Small constants, and comparisons with zero, as they surround a system call. */
static void decode_constants(const struct isa *isa, const cs_insn *in, struct instruction *out)
{
	const cs_x86_op *first = &in->detail->x86.operands[0], *second = first + 1;
	bool is_twice, is_small;

	if (in->detail->x86.op_count != 2 || first->type != X86_OP_REG)
		return;
	is_twice = second->type == X86_OP_REG && second->reg == first->reg;
	is_small = second->type == X86_OP_IMM && (u64)second->imm <= UINT16_MAX;
	out->constant = is_small ? (u16)second->imm : 0;
	out->sets_constant =
		(in->id == X86_INS_MOV && is_small) || (in->id == X86_INS_XOR && is_twice);
	out->tests_result = number_of(isa, first->reg) == isa->syscall_result &&
			    (in->id == X86_INS_CMP ?
				     is_small && !out->constant :
				     is_twice && (in->id == X86_INS_TEST || in->id == X86_INS_OR ||
						  in->id == X86_INS_AND));
}

/* What Capstone does not know moves no stack pointer and runs on, so its size is nearly enough. */
static bool decode_unknown(const struct isa *isa, const u8 *bytes, size_t size,
			   struct instruction *out)
{
	struct x86_encoding encoding = x86_encoding_of(bytes, size);

	*out = (struct instruction){ .size = encoding.size };
	if (encoding.writes_general)
		out->clobbered = REGISTER_BIT(isa == &isa_i386 ? encoding.written & 7 :
								 encoded_numbers[encoding.written]);
	return encoding.size;
}

static bool decode(const struct code_span *code, u64 addr, struct instruction *out)
{
	struct decoder *decoder = code->decoder;
	cs_mode mode = code->isa == &isa_i386 ? CS_MODE_32 : CS_MODE_64;
	const u8 *bytes = code_at(code, addr, 1);
	size_t size = MIN(code->addr + code->size - addr, LONGEST_INSTRUCTION);

	if (!bytes || (!decoder->decoded && !decoder_open(decoder, CS_ARCH_X86, mode)))
		return false;
	/* Capstone 4 also gets the size of some AVX-512 instructions wrong. */
	if ((mode == CS_MODE_64 && *bytes == X86_EVEX_PREFIX) ||
	    !cs_disasm_iter(decoder->handle, &bytes, &size, &addr, decoder->decoded))
		return decode_unknown(code->isa, bytes, size, out);
	*out = (struct instruction){ .size = (u8)decoder->decoded->size,
				     .operand_addr = fixed_operand_addr(decoder->decoded),
				     .jump_register = NO_REGISTER };
	decode_constants(code->isa, decoder->decoded, out);
	if (!decode_flow(code, decoder->decoded, out) &&
	    !decode_effects(code->isa, decoder->decoded, out))
		out->clobbered = written_registers(code, decoder->decoded);
	return true;
}

/* The size of the call through a register or memory at @bytes, or 0. May read @left bytes. */
static size_t indirect_call_size(const u8 *bytes, size_t left)
{
	unsigned int mode = bytes[1] >> 6, base = bytes[1] & 7;
	size_t size = 2;

	if (bytes[0] != 0xff || (bytes[1] >> 3 & 7) != 2)
		return 0;
	if (mode == 3)
		return size;
	if (base == 4) {
		if (left < 3)
			return 0;
		base = bytes[size++] & 7;
	}
	if (mode == 2 || (mode == 0 && base == 5))
		return size + 4;
	return size + mode;
}

static bool find_direct_call(const struct code_span *code, u64 addr, u64 *target)
{
	const u8 *bytes = code_at(code, addr - 5, 5);
	s32 distance;

	if (!bytes || bytes[0] != 0xe8)
		return false;
	memcpy(&distance, bytes + 1, sizeof(distance));
	*target = addr + (u64)distance;
	return *target - code->addr + SEGMENT_REACH < code->size + 2 * SEGMENT_REACH;
}

static u64 call_target(const struct code_span *code, u64 addr)
{
	u64 target;

	return find_direct_call(code, addr, &target) ? target : 0;
}

static enum call_kind call_before(const struct code_span *code, u64 addr)
{
	u64 target;

	if (find_direct_call(code, addr, &target))
		return CALL_DIRECT;
	for (size_t size = 2; size <= 7; size++) {
		const u8 *bytes = code_at(code, addr - size, size);

		if (bytes && indirect_call_size(bytes, size) == size)
			return CALL_INDIRECT;
	}
	return CALL_NONE;
}

#define AT(byte) (IDIOM_AT | (byte))

static const struct idiom idioms_x86_64[] = {
	/* mov $SYS_rt_sigreturn, %rax; syscall; and after it, where the kernel sees it */
	{ IDIOM_SIGNAL_RETURN,
	  { AT(0x48), 0xc7, 0xc0, 15, 0, 0, 0, AT(0x0f), 0x05, AT(IDIOM_ANY), IDIOM_END },
	  40 },
	{ IDIOM_SIGNAL_RETURN,
	  { AT(0xb8), 15, 0, 0, 0, AT(0x0f), 0x05, AT(IDIOM_ANY), IDIOM_END },
	  40 },
	/* glibc: mov %rbx, %rsp; mov (%rsp), %rdi; test %rdi, %rdi */
	{ IDIOM_FIBER_RETURN,
	  { AT(0x48), 0x89, 0xdc, 0x48, 0x8b, 0x3c, 0x24, 0x48, 0x85, 0xff, IDIOM_END } },
	{ IDIOM_NONE },
};

static const struct idiom idioms_i386[] = {
	/* mov $SYS_rt_sigreturn, %eax; int $0x80 */
	{ IDIOM_SIGNAL_RETURN,
	  { AT(0xb8), 173, 0, 0, 0, AT(0xcd), 0x80, AT(IDIOM_ANY), IDIOM_END },
	  160 },
	/* pop %eax; mov $SYS_sigreturn, %eax; int $0x80 */
	{ IDIOM_SIGNAL_RETURN, { AT(0x58), 0xb8, 119, 0, 0, 0, 0xcd, 0x80, IDIOM_END }, 4 },
	{ IDIOM_SIGNAL_RETURN,
	  { AT(0xb8), 119, 0, 0, 0, AT(0xcd), 0x80, AT(IDIOM_ANY), IDIOM_END },
	  0 },
	{ IDIOM_NONE },
};

static const u16 signal_context_x86_64[] = { 104, 96, 112, 88, 72, 64, 80, 120, 0,
					     8,	  16, 24,  32, 40, 48, 56, 128 };
static const u16 signal_context_i386[] = { 44, 40, 36, 32, 28, 24, 20, 16, 56 };

const struct isa isa_x86_64 = {
	.elf_machine = EM_X86_64,
	.register_set = REGISTERS_X86_64,
	.word_size = 8,
	.register_count = 17,
	.sp = 7,
	.fp = 6,
	.pc = 16,
	.link = 16,
	.preserved = 0xf048, /* rbx, rbp, r12-r15 */
	.signal_context = signal_context_x86_64,
	.idioms = idioms_x86_64,
	.system_calls = { { 0x0f, 0x05 }, 2, .stack_register = 4, .clone = 56 },
	.decode = decode,
	.call_before = call_before,
	.call_target = call_target,
};

const struct isa isa_i386 = {
	.elf_machine = EM_386,
	.register_set = REGISTERS_I386,
	.word_size = 4,
	.register_count = 9,
	.sp = 4,
	.fp = 5,
	.pc = 8,
	.link = 8,
	.preserved = 0xe8, /* ebx, ebp, esi, edi */
	.signal_context = signal_context_i386,
	.idioms = idioms_i386,
	.system_calls = { { 0xcd, 0x80 }, 2, .stack_register = 1, .clone = 120 },
	.decode = decode,
	.call_before = call_before,
	.call_target = call_target,
};
