/* SPDX-License-Identifier: GPL-2.0-only */
/* Writes JSON objects one at a time, as the array that ends a document or as lines of CSV. */
#pragma once

#include "output/json/json.h"
#include "output/printer.h"

struct row_writer {
	const struct printer *out;
	u32 count;
	struct buffer line; /* the members of the present row, each after a separator */
};

/*
 * For JSON, @head has the members that come before the array @rows_key. For CSV it is any row, and
 * its keys become the header. rows_begin() frees @head, and rows_add() frees @row.
 */
struct row_writer rows_begin(const struct printer *out, json_t *head, const char *rows_key);
void rows_add(struct row_writer *rows, json_t *row);
void rows_end(struct row_writer *rows);

/*
 * A quicker way to add a row, from parts that are spelled once for many rows. rows_spell() frees
 * the object @members.
 */
GBytes *rows_spell(const struct row_writer *rows, json_t *members);
void rows_put(struct row_writer *rows, GBytes *spelled);
void rows_put_count_if(struct row_writer *rows, const char *key, bool is_known, u64 count);
void rows_end_row(struct row_writer *rows);
