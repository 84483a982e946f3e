/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads captures one after the other, and filters, resolves and counts their samples. */
#pragma once

#include "analyze/dataset.h"
#include "analyze/resolved_sample.h"

/* Only pass.c uses an iterator. It fills in the counts and the names of the dataset as it goes. */
struct sample_iterator;

/* @needs has bits of enum sample_need. */
struct sample_iterator *sample_iterator_new(struct dataset *data, u32 needs);
/* NULL at the end. */
const struct resolved_sample *sample_iterator_next(struct sample_iterator *iterator);
/* Marks the idle threads, and frees the iterator. False if a capture could no longer be opened. */
bool sample_iterator_close(struct sample_iterator *iterator, GError **error);
