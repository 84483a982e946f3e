/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads a file in which a JIT names its code, in any of the known formats, as the file grows. */
#pragma once

#include "base/table.h"
#include "capture/types/record.h"

/* Set the first five members to start. */
struct jit_log {
	const struct jit_format *format;
	int fd;
	u64 checked_ns; /* what has not been read was written after this */
	/* Is given each symbol, with its address, size, name, times and flags. */
	void (*emit)(void *context, struct record_jit_symbol *symbol);
	void *context;

	u64 offset; /* of what has not been read */
	u64 seen_size;
	u64 seen_unix_ns;
	bool is_broken;

	u8 tail[32];	    /* of a map: the bytes before @offset, to notice a rewrite by */
	u64 birth_ns;	    /* of a dump: its process's start; earlier times are false */
	bool is_monotonic;  /* of a dump: its times are on blip's clock */
	struct table loads; /* of a dump: from a code index to the offset of its record */
	u64 lines_offset;   /* of a dump: its last record of lines, which is for the next load */
	u64 lines_size;	    /* of a dump: how much of such records has been parsed */
	struct table lines; /* of a dump: from a code index to the offset of such a record */
};

/* What the file gained since the last look, and when that was written. */
struct jit_growth {
	u64 size;    /* to read up to */
	bool is_all; /* or else more is left for the next step */
	u64 earliest_ns;
	u64 last_earliest_ns; /* as @earliest_ns, for the last write alone */
	u64 latest_ns;
};

struct jit_format {
	const char *name_prefix; /* with the PID and the suffix, the name of the file */
	const char *name_suffix;
	/* Emits the names in @growth. Returns whether there is more to read. */
	bool (*read)(struct jit_log *log, const struct jit_growth *growth);
};

extern const struct jit_format perf_map_format, jitdump_format;

/* The file name, without a directory, of @pid's log in @format. */
char *jit_log_name(const struct jit_format *format, u32 pid);
/* Reads a bounded amount, so as not to hold up the thread. Returns whether there is more. */
bool jit_log_read(struct jit_log *log);
void jit_log_close(struct jit_log *log);

/* Where CLOCK_REALTIME's @time falls on blip's clock. */
u64 file_time_ns(struct timespec time);
