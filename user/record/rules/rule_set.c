// SPDX-License-Identifier: GPL-2.0-only
#include "record/rules/rule_set.h"

#include <stdlib.h>
#include <xxhash.h>

#include "base/table.h"
#include "base/word.h"

/* An entry is a question, and below it the number of its answer. */
#define NUMBER_BITS (64 - QUESTION_BITS)
#define MAX_ANSWERS ((1U << NUMBER_BITS) - 1)

struct rule_set {
	GPtrArray *answers; /* all different */
	size_t answers_size;
	struct table numbers; /* + 1, by the hash of an answer's bytes */
	/* Sorted, so that loading builds nothing and saving only merges. */
	u64 *saved;
	size_t saved_count;
	struct table learnt; /* numbers + 1, by the salted question */
	u64 salt;	     /* the profiled program chooses the questions */
};

static u32 number_of(u64 entry)
{
	return entry & MAX_ANSWERS;
}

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
	set->answers_size += answer->allocated_size;
	g_ptr_array_add(set->answers, answer);
	table_put(&set->numbers, hash, set->answers->len);
	return set->answers->len;
}

static bool saved_read(struct rule_set *set, struct cursor in)
{
	u32 answer_count = cursor_count(&in, MAX_ANSWERS);
	size_t count;

	for (u32 i = 0; i < answer_count; i++)
		if (answer_intern(set, answer_take(&in)) != i + 1)
			return false;
	count = cursor_left(&in) / sizeof(u64);
	for (size_t i = 0; i < count; i++)
		if (number_of(word_at(in.at, i)) >= answer_count ||
		    (i && word_at(in.at, i) >> NUMBER_BITS <= word_at(in.at, i - 1) >> NUMBER_BITS))
			return false;
	set->saved = g_memdup2(in.at, count * sizeof(u64));
	set->saved_count = count;
	return true;
}

struct rule_set *rule_set_new(struct cursor saved)
{
	struct rule_set *set = g_new0(struct rule_set, 1);

	set->answers = g_ptr_array_new_with_free_func(g_free);
	set->salt = (u64)g_random_int() << 32 | g_random_int();
	if (!saved_read(set, saved)) {
		g_ptr_array_set_size(set->answers, 0);
		table_clear(&set->numbers);
		set->answers_size = 0;
	}
	return set;
}

void rule_set_free(struct rule_set *set)
{
	g_ptr_array_unref(set->answers);
	table_deinit(&set->numbers);
	table_deinit(&set->learnt);
	g_free(set->saved);
	g_free(set);
}

static const struct rule_answer *saved_find(const struct rule_set *set, u64 question)
{
	const u64 *entry = set->saved;

	if (!set->saved_count)
		return NULL;
	for (size_t count = set->saved_count; count > 1; count -= count / 2)
		entry += entry[count / 2] >> NUMBER_BITS <= question ? count / 2 : 0;
	return *entry >> NUMBER_BITS == question ? set->answers->pdata[number_of(*entry)] : NULL;
}

const struct rule_answer *rule_set_find(const struct rule_set *set, u64 question)
{
	u64 number = table_get(&set->learnt, question ^ set->salt);

	return number ? set->answers->pdata[number - 1] : saved_find(set, question);
}

bool rule_set_add(struct rule_set *set, u64 question, struct cursor answer)
{
	u64 number = question >> QUESTION_BITS ? 0 : answer_intern(set, answer);

	if (number && !saved_find(set, question))
		table_put(&set->learnt, question ^ set->salt, number);
	return number;
}

size_t rule_set_size(const struct rule_set *set)
{
	return sizeof(*set) + set->answers_size + set->saved_count * sizeof(u64) +
	       (set->numbers.capacity + set->learnt.capacity) * sizeof(struct table_slot);
}

static int entry_compare(const void *a, const void *b)
{
	return (*(const u64 *)a > *(const u64 *)b) - (*(const u64 *)a < *(const u64 *)b);
}

static u64 *learnt_sort(const struct rule_set *set)
{
	u64 *entries = g_new(u64, set->learnt.count), *at = entries;

	for (size_t i = 0; i < set->learnt.capacity; i++) {
		const struct table_slot *slot = &set->learnt.slots[i];

		if (slot->value)
			*at++ = (slot->key ^ set->salt) << NUMBER_BITS | (slot->value - 1);
	}
	qsort(entries, set->learnt.count, sizeof(u64), entry_compare);
	return entries;
}

bool rule_set_save(const struct rule_set *set, struct buffer *out)
{
	size_t start = buffer_size(out), count = set->learnt.count + set->saved_count;
	g_autofree u64 *learnt = NULL;

	if (!set->learnt.count)
		return false;
	buffer_varint(out, set->answers->len);
	for (guint i = 0; i < set->answers->len; i++) {
		const struct rule_answer *answer = set->answers->pdata[i];

		buffer_varint(out, answer->size);
		buffer_append(out, answer->bytes, answer->size);
	}
	if (buffer_size(out) - start + count * sizeof(u64) > RULE_SET_MAX_SAVED_SIZE)
		return false;
	learnt = learnt_sort(set);
	buffer_reserve(out, count * sizeof(u64));
	for (size_t old = 0, new = 0; old + new < count; out->at += sizeof(u64)) {
		bool is_old = new == set->learnt.count ||
			      (old < set->saved_count && set->saved[old] < learnt[new]);

		memcpy(out->at, is_old ? &set->saved[old++] : &learnt[new ++], sizeof(u64));
	}
	return true;
}
