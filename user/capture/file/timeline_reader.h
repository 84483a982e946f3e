/* SPDX-License-Identifier: GPL-2.0-only */
/* Builds the timeline from its blocks, as far as each block of samples needs it. */
#pragma once

#include "capture/file/read_plan.h"
#include "capture/timeline/timeline.h"

/* Two readers that are led past the same blocks of samples hold the same timeline. */
struct timeline_reader {
	struct timeline *timeline;
	struct history damage; /* 1 from a damaged block on, and 0 from the next checkpoint */
	u64 damaged_blocks;
	u64 bytes_read;

	struct container *container;
	const GArray *blocks;
	struct block_decompressor decompressor;
	struct cursor records; /* the rest of the block */
	guint next_block;
	u32 next_number;
	bool is_in_sync; /* the timeline has had every record so far */
	u64 to_skip;	 /* records of a checkpoint that tell the timeline nothing new */
	u64 to_hide;	 /* records of a checkpoint that the caller is not given */
	u64 latest_ns;
	u64 forgotten_ns;
	u64 forget_debt; /* records to read before timeline_forget() pays for its walk again */
};

/* The timeline is empty until the first call of timeline_reader_next(). */
void timeline_reader_init(struct timeline_reader *reader, struct container *container);
void timeline_reader_deinit(struct timeline_reader *reader);
/* Before that call, with a plan that is selected from @from_ns. */
void timeline_reader_start(struct timeline_reader *reader, const struct read_plan *plan,
			   u64 from_ns);

/*
 * Applies records up to the next that tells something new, and leaves it in @record. False once the
 * timeline is ready for the samples of @ahead, or if that is NULL at its end.
 */
bool timeline_reader_next(struct timeline_reader *reader, const struct planned_block *ahead,
			  struct record *record);
