/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "analyze/annotate/address_counts.h"
#include "analyze/annotate/annotation.h"

/* The stages of annotation_new(), in their order. */

/* Sets the frame, its module and its namesakes. */
bool subject_choose(struct annotation *annotation, const GArray *spots, GError **error);
/* Makes the pieces with their steps, frames and samples. */
bool pieces_build(struct annotation *annotation, const GArray *spots, GError **error);
/* Finds the blocks and the likely causes. @is_timer if interrupts come without a counter's delay.
 */
void piece_flow_trace(struct piece *piece, bool is_timer);
void excerpts_build(struct annotation *annotation);

void piece_clear(void *piece);
void excerpt_clear(void *excerpt);

/* The index of the step that holds @addr, or NO_INDEX. */
u32 piece_find(const struct piece *piece, u64 addr);

#define annotation_note(annotation, ...) \
	g_ptr_array_add((annotation)->notes, g_strdup_printf(__VA_ARGS__))
