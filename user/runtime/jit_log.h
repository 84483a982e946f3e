/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "base/table.h"
#include "capture/record.h"

/* A file in which a JIT names its code, read as it grows. Set the first four members to start. */
struct jit_log {
	int fd;
	u64 checked_ns; /* what has not been read was written after this */
	/* Gets the address, size, name, times and flags. */
	void (*emit)(void *context, struct record_jit_symbol *symbol);
	void *context;

	u64 offset; /* of what has not been read */
	u64 seen_size;
	u64 seen_unix_ns;
	bool is_broken;

	u8 tail[32];	    /* of a map: the bytes before @offset, to notice a rewrite by */
	u64 birth_ns;	    /* of a dump: its process's, before which no time in it can be */
	bool is_monotonic;  /* of a dump: its times are on blip's clock */
	struct table loads; /* of a dump: from a code index to the offset of its record */
};

/* What the file gained since the last look, and when that was written. */
struct jit_growth {
	u64 size; /* to read up to */
	bool is_all;
	u64 earliest_ns;
	u64 last_earliest_ns; /* the same for the last write alone */
	u64 latest_ns;
};

void jit_log_close(struct jit_log *log);
/* False if nothing is new. Offers a bounded amount, so that the caller's thread is not held up. */
bool jit_log_poll(struct jit_log *log, struct jit_growth *growth);

/* Where CLOCK_REALTIME's @time falls on blip's clock. */
u64 file_time_ns(struct timespec time);

/* Each reads some of what is new, and returns whether there is more. */
bool perf_map_read(struct jit_log *log);
bool jitdump_read(struct jit_log *log);
