/* SPDX-License-Identifier: GPL-2.0-only */
/* Holds timeline records from many sources until no earlier one can come. */
#pragma once

#include "capture/types/record.h"

struct record_sorter {
	GPtrArray *records;
	u64 gap_end_ns;
};

void record_sorter_init(struct record_sorter *sorter);
void record_sorter_deinit(struct record_sorter *sorter);

void record_sorter_add(struct record_sorter *sorter, const struct record *record);
/*
 * Emits the records up to @settled_ns by time, and those of one time as they were added. Drops the
 * task and mapping records inside a gap: without the lost ones they would mislead.
 */
void record_sorter_release(struct record_sorter *sorter, u64 settled_ns, record_emitter *emit,
			   void *context);
