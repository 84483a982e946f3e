// SPDX-License-Identifier: GPL-2.0-only
#include "record/rules/rule_answer.h"

#include <dwarf.h>

/* In all of a rule. A signal frame of glibc's has about 40. */
#define MAX_OPS 128

G_STATIC_ASSERT(QUESTION_CALL < 1 << QUESTION_KIND_BITS);

const struct rule_answer answer_none = { ANSWER_NONE }, answer_pending = { ANSWER_PENDING };

static bool has_ops(const struct register_rule *how)
{
	return how->kind == REGISTER_IS_EXPRESSION || how->kind == REGISTER_AT_EXPRESSION;
}

void answer_put_none(struct buffer *out)
{
	buffer_append(out, (u8[]){ 1, ANSWER_NONE }, 2);
}

void answer_put_call(struct buffer *out, enum call_kind kind)
{
	buffer_append(out, (u8[]){ 2, ANSWER_CALL, (u8)kind }, 3);
}

/* Without branches, the number of operations bounds the time that an expression takes. */
static bool is_branch(u8 atom)
{
	return atom == DW_OP_bra || atom == DW_OP_skip;
}

static bool register_put(struct buffer *out, const struct register_rule *how, u32 *ops_left)
{
	buffer_append(out, (u8[]){ how->kind, how->reg }, 2);
	buffer_varint(out, how->base);
	if (!has_ops(how)) {
		buffer_varint(out, zigzag((u64)how->offset));
		return true;
	}
	if (how->op_count > *ops_left)
		return false;
	*ops_left -= how->op_count;
	buffer_varint(out, how->op_count);
	for (u32 i = 0; i < how->op_count; i++) {
		if (is_branch(how->ops[i].atom))
			return false;
		buffer_byte(out, how->ops[i].atom);
		buffer_varint(out, zigzag(how->ops[i].number));
		buffer_varint(out, zigzag(how->ops[i].number2));
	}
	return true;
}

void answer_put_rule(struct buffer *out, const struct frame_rule *rule)
{
	struct buffer bytes = {};
	u32 ops_left = MAX_OPS;
	bool is_fit;

	buffer_append(
		&bytes,
		(u8[]){ ANSWER_RULE, rule->kind, rule->return_register, rule->count, rule->flags },
		5);
	buffer_varint(&bytes, zigzag((u64)rule->cfa_addend));
	is_fit = register_put(&bytes, &rule->cfa, &ops_left);
	for (u8 i = 0; is_fit && i < rule->count; i++)
		is_fit = register_put(&bytes, &rule->registers[i], &ops_left);
	if (is_fit && buffer_size(&bytes) <= ANSWER_MAX_SIZE) {
		buffer_varint(out, buffer_size(&bytes));
		buffer_append(out, bytes.bytes, buffer_size(&bytes));
	} else {
		answer_put_none(out);
	}
	buffer_deinit(&bytes);
}

/* A rule as it is read. Its operations are in the order of the registers that use them. */
struct loose_rule {
	struct frame_rule rule;
	u32 op_count;
	Dwarf_Op ops[MAX_OPS];
};

static void register_read(struct cursor *in, struct register_rule *how, struct loose_rule *loose)
{
	*how = (struct register_rule){ .kind = (u8)cursor_count(in, REGISTER_LOST) };
	how->reg = (u8)cursor_count(in, ISA_MAX_REGISTERS - 1);
	how->base = (u16)cursor_count(in, UINT16_MAX);
	if (!has_ops(how)) {
		how->offset = (s32)unzigzag(cursor_count(in, UINT32_MAX));
		return;
	}
	how->op_count = cursor_count(in, MAX_OPS - loose->op_count);
	for (u32 i = 0; i < how->op_count; i++) {
		Dwarf_Op *op = &loose->ops[loose->op_count++];

		*op = (Dwarf_Op){ .atom = cursor_u8(in) };
		op->number = unzigzag(cursor_varint(in));
		op->number2 = unzigzag(cursor_varint(in));
		if (is_branch(op->atom))
			cursor_fail(in);
	}
}

static void rule_read(struct cursor *in, struct loose_rule *loose)
{
	struct frame_rule *rule = &loose->rule;

	rule->kind = (u8)cursor_count(in, RULE_NONE);
	rule->return_register = (u8)cursor_count(in, ISA_MAX_REGISTERS - 1);
	rule->count = (u8)cursor_count(in, ISA_MAX_REGISTERS);
	rule->flags = cursor_u8(in);
	rule->cfa_addend = (s32)unzigzag(cursor_count(in, UINT32_MAX));
	register_read(in, &rule->cfa, loose);
	for (u8 i = 0; i < rule->count; i++)
		register_read(in, &rule->registers[i], loose);
	/* A plain rule is applied with fewer checks, so it has to prove that it is one. */
	if (rule->flags & RULE_IS_PLAIN) {
		rule->flags &= ~RULE_IS_PLAIN;
		rule_mark_plain(rule);
	}
}

static const Dwarf_Op *ops_attach(struct register_rule *how, const Dwarf_Op *ops)
{
	if (!has_ops(how))
		return ops;
	how->ops = ops;
	return ops + how->op_count;
}

static struct rule_answer *answer_pack(struct rule_answer head, struct loose_rule *loose)
{
	size_t rule_size = head.state == ANSWER_RULE ? rule_stored_size(&loose->rule) : 0;
	size_t ops_size = loose->op_count * sizeof(Dwarf_Op);
	size_t size = sizeof(head) + rule_size + ops_size + head.size;
	struct rule_answer *answer = g_malloc(size);
	u8 *rule_at = (u8 *)(answer + 1), *ops_at = rule_at + rule_size;

	if (rule_size) {
		const Dwarf_Op *ops =
			ops_attach(&loose->rule.cfa, memcpy(ops_at, loose->ops, ops_size));

		for (u8 i = 0; i < loose->rule.count; i++)
			ops = ops_attach(&loose->rule.registers[i], ops);
		head.rule = memcpy(rule_at, &loose->rule, rule_size);
	}
	head.bytes = memcpy(ops_at + ops_size, head.bytes, head.size);
	head.allocated_size = (u32)size;
	*answer = head;
	return answer;
}

struct rule_answer *answer_decode(struct cursor bytes)
{
	struct rule_answer head = { .size = (u16)cursor_left(&bytes), .bytes = bytes.at };
	struct loose_rule loose;

	if (cursor_left(&bytes) > ANSWER_MAX_SIZE)
		return NULL;
	loose.op_count = 0;
	head.state = (u8)cursor_count(&bytes, ANSWER_NONE);
	if (head.state == ANSWER_CALL)
		head.call = (u8)cursor_count(&bytes, CALL_UNSEEN);
	else if (head.state == ANSWER_RULE)
		rule_read(&bytes, &loose);
	return bytes.failed || cursor_left(&bytes) ? NULL : answer_pack(head, &loose);
}
