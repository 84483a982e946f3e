// SPDX-License-Identifier: GPL-2.0-only
#include "record/rules/rule_set.h"

#include <xxhash.h>

#include "base/table.h"

#define PAGE_BITS 12
#define PAGE_MASK ((1U << PAGE_BITS) - 1)
/* Beside the kinds of question: the rows, by the byte that is looked up. */
#define KIND_ROW (1U << QUESTION_KIND_BITS)
#define KIND_BITS (QUESTION_KIND_BITS + 1)
#define MAX_ANSWERS (1U << 20)

/* Bytes of a page that have one answer. */
struct rule_span {
	u16 first;
	u16 last;
	u32 number;
};

struct rule_page {
	u32 count;
	u32 capacity;
	struct rule_span spans[]; /* ascending, and none overlap */
};

struct rule_set {
	GPtrArray *answers;   /* all different */
	struct table numbers; /* + 1, by the hash of an answer's bytes */
	struct table pages;   /* by page and kind, salted */
	u64 salt;	      /* the profiled program chooses the questions */
	size_t size;	      /* of the answers and pages */
	bool has_learnt;
};

/* Returns the answer's number + 1, or 0. */
static u64 answer_intern(struct rule_set *set, struct cursor bytes)
{
	u64 hash = XXH3_64bits_withSeed(bytes.at, cursor_left(&bytes), set->salt);
	struct rule_answer *answer;

	for (u64 number; (number = table_get(&set->numbers, hash)); hash++) {
		answer = set->answers->pdata[number - 1];
		if (answer->size == cursor_left(&bytes) &&
		    !memcmp(answer->bytes, bytes.at, answer->size))
			return number;
	}
	answer = set->answers->len < MAX_ANSWERS ? answer_decode(bytes) : NULL;
	if (!answer)
		return 0;
	set->size += answer->allocated_size;
	g_ptr_array_add(set->answers, answer);
	table_put(&set->numbers, hash, set->answers->len);
	return set->answers->len;
}

static u64 key_of(const struct rule_set *set, u64 offset, u32 kind)
{
	return (offset >> PAGE_BITS << KIND_BITS | kind) ^ set->salt;
}

static struct rule_page *page_get(const struct rule_set *set, u64 key)
{
	return (struct rule_page *)(uintptr_t)table_get(&set->pages, key);
}

static struct rule_page *page_grow(struct rule_set *set, u64 key, u32 more)
{
	struct rule_page *old = page_get(set, key), *page;
	struct rule_page head = old ? *old : (struct rule_page){};

	head.capacity += more;
	page = g_realloc(old, sizeof(head) + head.capacity * sizeof(struct rule_span));
	*page = head;
	set->size += (more + 4 * !old) * sizeof(struct rule_span);
	table_put(&set->pages, key, (uintptr_t)page);
	return page;
}

static bool page_read(struct rule_set *set, struct cursor *in)
{
	u64 key = cursor_varint(in) ^ set->salt;
	u32 count = cursor_count(in, PAGE_MASK + 1), free_from = 0;
	const u8 *spans = cursor_take(in, count * sizeof(struct rule_span));
	struct rule_page *page;

	if (!count || in->failed || page_get(set, key))
		return false;
	page = page_grow(set, key, count);
	page->count = count;
	memcpy(page->spans, spans, count * sizeof(struct rule_span));
	for (const struct rule_span *span = page->spans; span < page->spans + count; span++) {
		if (span->first < free_from || span->last < span->first || span->last > PAGE_MASK ||
		    span->number >= set->answers->len)
			return false;
		free_from = span->last + 1U;
	}
	return true;
}

static bool saved_read(struct rule_set *set, struct cursor in)
{
	u32 answer_count = cursor_count(&in, MAX_ANSWERS);

	for (u32 i = 0; i < answer_count; i++)
		if (answer_intern(set, answer_take(&in)) != i + 1)
			return false;
	while (cursor_left(&in))
		if (!page_read(set, &in))
			return false;
	return true;
}

static struct rule_set *set_new(void)
{
	struct rule_set *set = g_new0(struct rule_set, 1);

	set->answers = g_ptr_array_new_with_free_func(g_free);
	set->salt = (u64)g_random_int() << 32 | g_random_int();
	return set;
}

struct rule_set *rule_set_new(struct cursor saved)
{
	struct rule_set *set = set_new();

	if (saved_read(set, saved))
		return set;
	rule_set_free(set);
	return set_new();
}

void rule_set_free(struct rule_set *set)
{
	for (size_t i = 0; i < set->pages.capacity; i++)
		g_free((void *)(uintptr_t)set->pages.slots[i].value);
	g_ptr_array_unref(set->answers);
	table_deinit(&set->numbers);
	table_deinit(&set->pages);
	g_free(set);
}

/* The index of the first span that ends at @at or later. */
static u32 span_rank(const struct rule_page *page, u32 at)
{
	const struct rule_span *span = page->spans;

	for (u32 count = page->count; count > 1; count -= count / 2)
		span += span[count / 2].last < at ? count / 2 : 0;
	return (u32)(span - page->spans) + (page->count && span->last < at);
}

static const struct rule_answer *span_find(const struct rule_set *set, u64 offset, u32 kind)
{
	const struct rule_page *page = page_get(set, key_of(set, offset, kind));
	u32 at = offset & PAGE_MASK, rank = page ? span_rank(page, at) : 0;

	return page && rank < page->count && page->spans[rank].first <= at ?
		       set->answers->pdata[page->spans[rank].number] :
		       NULL;
}

/* Adds what is still free of the span around @offset. */
static void span_add(struct rule_set *set, u64 offset, u32 kind, struct answer_row row, u32 number)
{
	u64 key = key_of(set, offset, kind);
	struct rule_page *page = page_get(set, key);
	u32 at = offset & PAGE_MASK, rank;
	u32 first = at - MIN(at, row.before), last = MIN(at + row.after, PAGE_MASK);

	if (!page || page->count == page->capacity)
		page = page_grow(set, key, page ? page->count / 2 + 2 : 3);
	rank = span_rank(page, at);
	if (rank)
		first = MAX(first, page->spans[rank - 1].last + 1U);
	if (rank < page->count)
		last = MIN(last, page->spans[rank].first - 1U);
	memmove(&page->spans[rank + 1], &page->spans[rank],
		(page->count++ - rank) * sizeof(struct rule_span));
	page->spans[rank] = (struct rule_span){ (u16)first, (u16)last, number };
}

static bool may_be_in_row(u64 question)
{
	return question_kind(question) == PC_RETURN || question_kind(question) == PC_INTERRUPTED;
}

static u64 looked_up_offset(u64 question)
{
	return question_offset(question) - pc_bias(question_kind(question));
}

const struct rule_answer *rule_set_find(const struct rule_set *set, u64 question)
{
	const struct rule_answer *answer =
		may_be_in_row(question) ? span_find(set, looked_up_offset(question), KIND_ROW) :
					  NULL;

	return answer ?: span_find(set, question_offset(question), question_kind(question));
}

bool rule_set_add(struct rule_set *set, u64 question, struct answer_row row, struct cursor answer)
{
	u32 number = question >> QUESTION_BITS ? 0 : (u32)answer_intern(set, answer);

	if (!number || rule_set_find(set, question))
		return number;
	if (row.is_known && may_be_in_row(question))
		span_add(set, looked_up_offset(question), KIND_ROW, row, number - 1);
	else
		span_add(set, question_offset(question), question_kind(question),
			 (struct answer_row){}, number - 1);
	set->has_learnt = true;
	return true;
}

size_t rule_set_size(const struct rule_set *set)
{
	return sizeof(*set) + set->size +
	       (set->numbers.capacity + set->pages.capacity) * sizeof(struct table_slot);
}

bool rule_set_save(const struct rule_set *set, struct buffer *out)
{
	size_t start = buffer_size(out);

	if (!set->has_learnt)
		return false;
	buffer_varint(out, set->answers->len);
	pointers_for_each(const struct rule_answer, answer, set->answers) {
		buffer_varint(out, answer->size);
		buffer_append(out, answer->bytes, answer->size);
	}
	for (size_t i = 0; i < set->pages.capacity; i++) {
		const struct rule_page *page = (const void *)(uintptr_t)set->pages.slots[i].value;

		if (!page)
			continue;
		buffer_varint(out, set->pages.slots[i].key ^ set->salt);
		buffer_varint(out, page->count);
		buffer_append(out, page->spans, page->count * sizeof(struct rule_span));
	}
	return buffer_size(out) - start <= RULE_SET_MAX_SAVED_SIZE;
}
