// SPDX-License-Identifier: GPL-2.0-only
#include "runtime/hotspot/x86_stack.h"

#include "runtime/hotspot/layout.h"

#define MAX_FOLLOWED 96

static void operand_skip(struct cursor *code)
{
	u8 modrm = cursor_u8(code), mode = modrm >> 6, base = modrm & 7;

	if (mode == 3)
		return;
	if (base == 4)
		base = cursor_u8(code) & 7;
	cursor_take(code, mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0);
}

/* A move of a vector or mask register, after the bytes that select the map of opcodes. */
static bool vector_move_skip(struct cursor *code)
{
	static const u8 moves[] = { 0x10, 0x11, 0x28, 0x29, 0x6f, 0x7f, 0x90, 0x91, 0xae };
	u8 opcode = cursor_u8(code);

	if (opcode == 0x77) /* vzeroupper */
		return true;
	operand_skip(code);
	return memchr(moves, opcode, sizeof(moves));
}

static bool names_rsp(struct cursor code, u8 rex, bool is_in_reg)
{
	u8 modrm = cursor_u8(&code);

	return is_in_reg ? (modrm >> 3 & 7) == 4 && !(rex & 4) :
			   (modrm & 0xc7) == 0xc4 && !(rex & 1);
}

static bool immediate_follow(struct cursor *code, u8 rex, bool is_short, s64 *released)
{
	u8 modrm = cursor_u8(code);
	s64 amount = is_short ? (int8_t)cursor_u8(code) : (s32)cursor_u32(code);

	if (rex != 0x48 || (modrm != 0xc4 && modrm != 0xec))
		return false;
	*released += modrm == 0xc4 ? amount : -amount;
	return true;
}

static bool instruction_follow(struct cursor *code, bool crosses_calls, struct stack_change *change)
{
	u8 opcode = cursor_u8(code), rex = 0;

	if (opcode == 0x66 || opcode == 0xf2 || opcode == 0xf3)
		opcode = cursor_u8(code);
	if ((opcode & 0xf0) == 0x40) {
		rex = opcode;
		opcode = cursor_u8(code);
	}
	switch (opcode) {
	case 0x50 ... 0x57:
	case 0x9c:
		change->released -= 8;
		return true;
	case 0x58 ... 0x5f:
	case 0x9d:
		change->released += 8;
		change->is_all = change->pops_fp = opcode == POP_RBP && !rex;
		return !change->is_all;
	case 0x81:
	case 0x83:
		return immediate_follow(code, rex, opcode == 0x83, &change->released);
	case 0x33: /* xor, mov, mov, lea */
	case 0x89:
	case 0x8b:
	case 0x8d:
		if (names_rsp(*code, rex, opcode != 0x89))
			return false;
		operand_skip(code);
		return true;
	case 0x3b: /* cmp */
		operand_skip(code);
		return true;
	case 0xb8 ... 0xbf:
		return cursor_take(code, rex & 8 ? 8 : 4);
	case 0x0f:
		/* The ja of a return's poll. */
		if (member_read(*code, 0, 1) == 0x87)
			return member_read(*code, 5, 1) == RET && cursor_take(code, 5);
		return vector_move_skip(code);
	case 0xc5:
	case 0xc4:
	case 0x62:
		return cursor_take(code, opcode == 0xc5 ? 1 :
					 opcode == 0xc4 ? 2 :
							  3) &&
		       vector_move_skip(code);
	case CALL:
		return crosses_calls && cursor_take(code, 4);
	case 0xff:
		return crosses_calls && (cursor_u8(code) & 0xf8) == 0xd0;
	case RET:
		change->is_all = true;
		return false;
	default:
		return false;
	}
}

struct stack_change x86_stack_follow(struct cursor code, bool crosses_calls)
{
	struct stack_change change = {};

	for (u32 i = 0; i < MAX_FOLLOWED && instruction_follow(&code, crosses_calls, &change);)
		i++;
	return change;
}
