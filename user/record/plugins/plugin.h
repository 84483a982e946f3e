/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "base/account.h"
#include "base/notice.h"
#include "capture/timeline/timeline.h"
#include "record/settings.h"

/*
 * How something joins a recording: a file with one struct recorder_plugin, and a row in parts.c.
 * Every call in either direction is made on the recording's thread, which drains no samples: it may
 * read files, but while it is busy mappings and signals wait.
 */
struct recording;

#define RECORDING_TICK_NS (300 * NS_PER_MS)

/* Any of these may be NULL. They are listed in the order of a recording. */
struct recorder_plugin {
	/*
	 * Before the command is forked, the source is opened or any file is touched. A failure
	 * refuses the recording. A part that leaves @*part NULL gets no further call.
	 */
	bool (*open)(struct recording *recording, void **part, GError **error);
	/* Edits a launched command's environment, with g_environ_setenv(). */
	void (*environment)(void *part, char ***environment);
	/* The capture exists; sampling and the command have not begun. May still refuse. */
	bool (*start)(void *part, GError **error);

	/*
	 * At least every RECORDING_TICK_NS, and once after sampling has stopped. Timeline records
	 * from before the call must be submitted by its end, or they may be moved to a later time.
	 */
	void (*tick)(void *part, u64 now_ns);
	/*
	 * As soon as a mapping of a file with an identity is known. @fd is that very file, to
	 * duplicate if it is needed later, or -1 if it could not be reached.
	 */
	void (*file_mapped)(void *part, const struct record_mapping *mapping, int fd);
	/* As soon as a PROCESS, an EXEC or the FORK of a process is known; in no strict order. */
	void (*process_begun)(void *part, const struct record *record);
	/* Each timeline record, in the order of time, just before it is written. */
	void (*observe)(void *part, const struct record *record);
	/*
	 * @pid has had samples since the last flush, at most a second ago. recording_timeline() has
	 * the mappings they hit, but for those of the last few milliseconds. It may have exited.
	 */
	void (*process_sampled)(void *part, u32 pid);
	/* After those calls: the struct page_count of the same samples, in no order. */
	void (*pages_sampled)(void *part, const GArray *hits);

	/* Sampling has stopped or goes on; not for the first start. */
	void (*paused)(void *part, bool is_paused);

	/* After the last of the above. Facts can still be written. */
	void (*finish)(void *part);
	/* Always follows a successful open(), after the source is closed. */
	void (*close)(void *part);
};

const struct record_settings *recording_settings(const struct recording *recording);
const struct notices *recording_notices(const struct recording *recording);
/* Whom the capture belongs to: under sudo, the invoking user. */
const struct account *recording_owner(const struct recording *recording);
/* Who runs a launched command. */
const struct account *recording_command_user(const struct recording *recording);

/* Calls @ready whenever @fd is readable or hung up, until it is unwatched, which @ready may do. */
void recording_watch(struct recording *recording, int fd, void (*ready)(void *context),
		     void *context);
/* Before @fd is closed. */
void recording_unwatch(struct recording *recording, int fd);

/* The rest is for start() and later. */

const char *recording_source_name(const struct recording *recording);
/* The capture, for fstat(). */
int recording_output_fd(const struct recording *recording);
const struct timeline *recording_timeline(const struct recording *recording);
/* Reads what the kernel has told of tasks and mappings so far, and calls the parts for it. */
void recording_catch_up(struct recording *recording);
/* Writes a fact at once, or queues a copy of a timeline record until its time has settled. */
void recording_submit(struct recording *recording, const struct record *record);
/* Tells the user, and keeps the text in the capture for its readers. */
void recording_warn(struct recording *recording, const char *format, ...) G_GNUC_PRINTF(2, 3);

/*
 * Stops or restarts the counters, which has taken effect on return; mappings are still followed.
 * It writes no RECORD_PAUSE, except that start_paused writes the first one.
 */
void recording_set_paused(struct recording *recording, bool paused);
/* Whether they run through a process's own pause, from @time_ns on. */
void recording_set_overrun(struct recording *recording, bool overruns, u64 time_ns);
/* Stops the counters now, and closes the capture when the caller has returned to the loop. */
void recording_stop(struct recording *recording, enum end_reason reason);
/* Takes @fd over, and closes it once the capture's last byte is written. */
void recording_close_when_done(struct recording *recording, int fd);
