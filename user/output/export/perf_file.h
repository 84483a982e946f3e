/* SPDX-License-Identifier: GPL-2.0-only */
/* Writes what surrounds the records of a perf.data: its header, events and features. */
#pragma once

#include <stdio.h>

#include "analyze/dataset.h"
#include "base/buffer.h"
#include "perf/data.h"

/* The longest call chain that fits into a record beside the other fields. */
#define PERF_FILE_MAX_CHAIN 8000

/* Where the output cannot be rewound, the file has the form that perf writes to a pipe. */
struct perf_file {
	FILE *out;
	const struct dataset *data;
	bool is_stream;
	bool has_chains;
	struct perf_data_header header;
	struct buffer body; /* of the next record */
};

/* Ends every record but a sample. */
struct perf_file_trailer {
	u32 pid;
	u32 tid;
	u64 time_ns;
	u64 cpu;
	u64 id;
};

void perf_file_begin(struct perf_file *file, FILE *out, const struct dataset *data);
void perf_file_end(struct perf_file *file);

/* Appends to the body, with a NUL and padding. */
void perf_file_add_text(struct perf_file *file, const char *text);
/* Writes the body as a record, and empties it. */
void perf_file_record(struct perf_file *file, u32 type, u16 misc);

static inline void perf_file_add(struct perf_file *file, u64 word)
{
	buffer_append(&file->body, &word, sizeof(word));
}

static inline void perf_file_add_pair(struct perf_file *file, u32 first, u32 second)
{
	perf_file_add(file, (u64)second << 32 | first);
}

static inline u64 perf_file_event_id(u32 event)
{
	return event + 1;
}

/* The path of @module as perf spells it, by which other tools too recognize the kernel. */
static inline const char *module_perf_path(const struct module *module)
{
	return g_str_equal(module->path, "[kernel]") ? PERF_DATA_KERNEL : module->path;
}
