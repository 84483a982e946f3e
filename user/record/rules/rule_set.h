/* SPDX-License-Identifier: GPL-2.0-only */
/* The answers that are known for one file, and the bytes in which they are saved. */
#pragma once

#include "record/rules/rule_answer.h"

#define RULE_SET_MAX_SAVED_SIZE (8 * MIB)

struct rule_set;

/* From what rule_set_save() wrote. Any other bytes, or none, give an empty set. */
struct rule_set *rule_set_new(struct cursor saved);
void rule_set_free(struct rule_set *set);

/* NULL if it is not known. An answer lives as long as the set. */
const struct rule_answer *rule_set_find(const struct rule_set *set, u64 question);
/* False if @answer is not valid, or the set has too many different ones. */
bool rule_set_add(struct rule_set *set, u64 question, struct answer_row row, struct cursor answer);

/* The memory that it takes. */
size_t rule_set_size(const struct rule_set *set);
/* False if it has learnt nothing, or too much to save. */
bool rule_set_save(const struct rule_set *set, struct buffer *out);
