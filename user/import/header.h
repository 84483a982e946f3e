/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "base/cursor.h"
#include "base/table.h"
#include "capture/record.h"
#include "perf/data.h"

#define HEADER_MAX_IDS (1U << 22)
#define HEADER_MAX_SECTION_SIZE (64 * MIB)

/* One of perf's records, without its header. */
struct perf_record {
	u32 type;
	u16 misc;
	struct cursor body;
};

struct perf_event {
	struct perf_event_attr attr;
	const char *name; /* NULL if perf gave none */
	int index;	  /* in the capture; -1 for a dummy, which only tracks tasks */
	u64 stored;
	u64 lost;     /* to a full ring, as perf read it from the counters at the end */
	u64 dropped;  /* by the hardware */
	u64 filtered; /* by perf's --filter */
};

/* What a perf.data says about its recording as a whole. */
struct perf_header {
	GPtrArray *events;
	u32 counted_events; /* all but the dummies */
	struct table events_by_id;
	struct record_machine machine;
	const char *arch;
	const char *command_line;
	u64 unix_offset_ns; /* from its times to CLOCK_REALTIME; 0 if unknown */
	bool is_of_directory;
	GHashTable *build_ids; /* by path; of kind FILE_ID_NONE where a path had several */
	GStringChunk *storage;
};

void header_init(struct perf_header *header);
void header_deinit(struct perf_header *header);

/* Each failure's message completes "cannot read NAME: ...". */

/* Reads the events and features of a file, and says where its records are. */
bool header_read_file(struct perf_header *header, int fd, struct perf_data_section *data,
		      GError **error);
/* Takes an event, a feature, a name or a build ID that comes as a record; ignores all others. */
bool header_take(struct perf_header *header, struct perf_record record, GError **error);

/* NULL if no event has @id. */
struct perf_event *header_event(const struct perf_header *header, u64 id);
struct file_id header_build_id(const struct perf_header *header, const char *path);
bool header_is_of_this_host(const struct perf_header *header);

static inline struct perf_record perf_record_take(struct cursor *bytes)
{
	struct perf_record record;
	u16 size;

	record.type = cursor_u32(bytes);
	record.misc = cursor_u16(bytes);
	size = cursor_u16(bytes);
	record.body = cursor_part(bytes, (u64)size - sizeof(struct perf_event_header));
	return record;
}

static inline u8 perf_record_mode(struct perf_record record)
{
	return record.misc & PERF_RECORD_MISC_CPUMODE_MASK;
}
