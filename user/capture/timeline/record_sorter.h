/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "capture/timeline/process.h"

/* Holds timeline records from many places until no earlier one can come. */
struct sorter {
	GPtrArray *records;
	u64 gap_end_ns;
};

void sorter_init(struct sorter *sorter);
void sorter_deinit(struct sorter *sorter);

void sorter_add(struct sorter *sorter, const struct record *record);
/*
 * Emits the records up to @settled_ns by time, and those of one time as they were added. What is
 * left of a gap's tasks and mappings is dropped: without the rest it would mislead.
 */
void sorter_release(struct sorter *sorter, u64 settled_ns, record_emitter *emit, void *context);
