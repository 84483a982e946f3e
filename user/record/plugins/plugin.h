/* SPDX-License-Identifier: GPL-2.0-only */
/* Defines how something joins a recording: as a struct recorder_plugin, in plugin_table.c. */
#pragma once

#include "record/command.h"
#include "record/runtimes/process_set.h"
#include "record/sampler.h"

#define RECORDING_TICK_NS (300 * NS_PER_MS)

/* What a plugin may use. The source, the side-band and the output are open from start() on. */
struct plugin_host {
	const struct record_settings *settings;
	const struct notices *notices;
	const struct account *owner; /* of the capture: under sudo, the invoking user */
	const struct command *command;
	struct loop *loop;
	struct sampler *sampler;
	struct capture_output *output;
	struct process_set *processes;
};

/*
 * In the order of a recording; all but open() may be NULL. They run on the recording's thread,
 * which drains no samples: it may read files, but while it is busy mappings and signals wait.
 */
struct recorder_plugin {
	/*
	 * Before the command is forked, the source is opened or any file is touched. A failure
	 * refuses the recording. A plugin that leaves @*state NULL gets no further call.
	 */
	bool (*open)(const struct plugin_host *host, void **state, GError **error);
	/* Edits a launched command's environment, with g_environ_setenv(). */
	void (*environment)(void *state, char ***environment);
	/* The capture exists; sampling and the command have not begun. May still refuse. */
	bool (*start)(void *state, GError **error);

	/*
	 * At least every RECORDING_TICK_NS, and once after sampling has stopped. Timeline records
	 * from before the call must be added by its end, or they may be moved to a later time.
	 */
	void (*tick)(void *state, u64 now_ns);
	/*
	 * As soon as a mapping of a file with an identity is known. @fd is that very file, to
	 * duplicate if it is needed later, or -1 if it could not be reached.
	 */
	void (*file_mapped)(void *state, const struct record_mapping *mapping, int fd);
	/* As soon as a PROCESS, an EXEC or the FORK of a process is known; in no strict order. */
	void (*process_begun)(void *state, const struct record *record);
	/* Each timeline record, in the order of time, just before it is written. */
	void (*observe)(void *state, const struct record *record);
	/*
	 * The u32 @pids have had samples since the last flush, at most a second ago, and may have
	 * exited; @pages has their struct page_count, in no order. The writer's timeline has the
	 * mappings of those samples, but for the ones of the last few milliseconds.
	 */
	void (*sampled)(void *state, const GArray *pids, const GArray *pages);

	/* The counters are about to stop or restart; not for their first start. */
	void (*paused)(void *state, bool is_paused);

	/* After the last of the above. Facts can still be written. */
	void (*finish)(void *state);
	/* Called after the source is closed, if open() has set @*state, even if it failed. */
	void (*close)(void *state);
};
