/* SPDX-License-Identifier: GPL-2.0-only */
/* Streams the records of a capture, which may be unfinished, cut or damaged, in bounded memory. */
#pragma once

#include "capture/facts.h"
#include "capture/unwinder_maker.h"

#define CAPTURE_DEFAULT_PATH "capture.blip"

struct capture_reader;

/* How the reading has gone so far. Final once capture_next() has returned NULL. */
struct capture_state {
	u32 version;
	u64 file_size;
	bool closed;	 /* the recording finished the file */
	bool is_running; /* it is not closed, and the recording is still at work */
	bool wrapped;	 /* --keep-last has dropped older data */
	u64 first_ns;	 /* the span that the capture covers */
	u64 last_ns;
	u64 damaged_blocks;  /* unreadable, with no good copy */
	u64 damaged_samples; /* in the damaged blocks, as far as is known */
	u64 paused_samples;  /* left out, because their process was paused */
	u64 settled_ns;	     /* no sample or interval that is still to come is earlier */
	u64 bytes_to_read;
	u64 bytes_read;
};

/* Reads the header, the index and the facts. */
struct capture_reader *capture_open(const char *path, GError **error);
/* The same for a capture that is @size bytes at @offset of @fd, which is duplicated. */
struct capture_reader *capture_open_fd(int fd, u64 offset, u64 size, const char *name,
				       GError **error);

/* A capture in a temporary file, made from something else or read from a pipe. */
struct imported_capture {
	int fd;
	u64 offset;
	u64 size;
	u64 original_size;
	bool is_running;
};

struct capture_reader *capture_open_imported(const struct imported_capture *imported,
					     const char *name, GError **error);
void capture_close(struct capture_reader *reader);

typedef struct capture_reader CaptureReader;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CaptureReader, capture_close)

const struct capture_facts *capture_facts(const struct capture_reader *reader);
const struct capture_state *capture_state(const struct capture_reader *reader);

/* Reads the whole file: whether all its blocks are there, and have their checksums. */
bool capture_is_intact(struct capture_reader *reader);

/* Before the first capture_next(): return only samples and losses of [@from_ns, @until_ns). */
void capture_select_time(struct capture_reader *reader, u64 from_ns, u64 until_ns);

enum capture_content {
	CONTENT_SAMPLES, /* the default */
	CONTENT_SCHED_INTERVALS,
	CONTENT_BOTH,
};

/*
 * Before the first capture_next(). Intervals are split where their context changes, and cut to the
 * selected time; those of one thread come in order. An interval's sample is also the record's.
 */
void capture_select_content(struct capture_reader *reader, enum capture_content content);
/* Before the first capture_next(): snapshots may come back unwound, if that saves time. */
void capture_select_unwinders(struct capture_reader *reader, struct unwinder_maker maker);
/* For the context of other threads than that of the sample at hand. */
const struct timeline *capture_timeline(const struct capture_reader *reader);

/*
 * The next sample, loss, throttle or timeline record, or NULL at the end; valid until the next
 * call. Samples come in no strict order of time, and after the timeline records that they depend
 * on. A sample's event is always one of the facts'. For a sample, @context is filled too.
 */
const struct record *capture_next(struct capture_reader *reader, struct sample_context *context);
