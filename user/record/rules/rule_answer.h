/* SPDX-License-Identifier: GPL-2.0-only */
/* A question about a file's code and its answer, as bytes that are checked before they are used. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "unwind/pc_lookup.h"

/* A question asks for a rule, by an enum pc_kind, or for the call before a return address. */
#define QUESTION_CALL PC_KIND_COUNT
#define QUESTION_KIND_BITS 3
#define QUESTION_BITS 44
#define ANSWER_MAX_SIZE (2 * KIB)

static inline u64 question_make(u64 file_offset, u32 kind)
{
	return file_offset << QUESTION_KIND_BITS | kind;
}

static inline u64 question_offset(u64 question)
{
	return question >> QUESTION_KIND_BITS;
}

static inline u32 question_kind(u64 question)
{
	return question & ((1 << QUESTION_KIND_BITS) - 1);
}

enum answer_state {
	ANSWER_RULE,
	ANSWER_CALL,
	ANSWER_NONE, /* only the reader can tell: it may take a debug file, or the file is bad */
	ANSWER_PENDING,
};

/* One allocation, for g_free(). */
struct rule_answer {
	u8 state; /* enum answer_state */
	u8 call;  /* enum call_kind */
	u16 size; /* of @bytes */
	u32 allocated_size;
	const struct frame_rule *rule;
	const u8 *bytes;
};

extern const struct rule_answer answer_none, answer_pending;

/* Each appends the size of an answer, and its bytes. */
void answer_put_none(struct buffer *out);
void answer_put_call(struct buffer *out, enum call_kind kind);
/* A rule that could take long to apply becomes ANSWER_NONE. */
void answer_put_rule(struct buffer *out, const struct frame_rule *rule);

/* Steps over one of those, and returns its bytes. */
static inline struct cursor answer_take(struct cursor *in)
{
	return cursor_split(in, cursor_count(in, ANSWER_MAX_SIZE));
}

/* A row of the call-frame information answers at once for many addresses, of either kind. */
struct answer_row {
	bool is_known;
	u16 before; /* in bytes, from the one that the question looks up */
	u16 after;
};

static inline void answer_put_row(struct buffer *out, struct answer_row row)
{
	buffer_varint(out, row.is_known ? (u64)row.before + 1 : 0);
	if (row.is_known)
		buffer_varint(out, row.after);
}

static inline struct answer_row answer_take_row(struct cursor *in)
{
	u32 before = cursor_count(in, UINT16_MAX + 1);

	return before ? (struct answer_row){ true, (u16)(before - 1),
					     (u16)cursor_count(in, UINT16_MAX) } :
			(struct answer_row){};
}

/* NULL unless @bytes are an answer that is safe to apply to any snapshot. */
struct rule_answer *answer_decode(struct cursor bytes);
