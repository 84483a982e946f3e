/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "capture/record.h"

/* The stored form of records. That of samples is in columns.h. */

/* Steps over one stored record and returns its fields. */
struct cursor record_take(struct cursor *records, u64 *type);

void record_encode(const struct record *record, struct buffer *out);
/* False for a type that this version does not know. Strings and blobs point into @fields. */
bool record_decode(u64 type, struct cursor *fields, struct record *record);

/* Moves the strings and blobs of @record into @storage. */
void record_keep(struct record *record, GStringChunk *storage);
